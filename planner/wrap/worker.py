"""Plans, emits and verifies one input of a build, and reports how that went."""

from __future__ import annotations

import json
import pickle
from pathlib import Path
from typing import Any

from planner.errors import (
    DeviceFaultError,
    MismatchError,
    NotCheckedError,
    Notice,
    PlannerError,
)
from planner.ir import Kernel
from planner.limits import Limits
from planner.pipeline.checking import verify
from planner.pipeline.loading import load, loads
from planner.pipeline.planning import plan
from planner.signals import serve
from planner.targets.ascend.read.vmi import is_vmi
from planner.wrap import folder as shared


def main(parent: str, folder: str, original: str, ours: str, report: str, may_alias: str) -> None:
    serve(int(parent))  # The parent holds the timeout, and a build may kill it outright.
    keywords, limits = pickle.loads(Path(folder, shared.OPTIONS).read_bytes())
    keywords["may_alias"] = keywords.get("may_alias", False) or may_alias == "1"
    try:
        result = _compile(original, Path(ours), keywords | {"keep_refused": True}, limits)
    except (MismatchError, DeviceFaultError) as error:
        result = {"outcome": shared.FELL_BACK, "reason": f"verify failed: {_located(error)}"}
    except PlannerError as error:
        result = {"outcome": shared.FELL_BACK, "reason": f"refused: {_located(error)}"}
    Path(report).write_text(json.dumps(result))


def _compile(original: str, ours: Path, keywords: dict[str, Any], limits: Limits) -> dict[str, Any]:
    kernel = load(original, target="ascend", limits=limits)
    with_vmi = _with_vmi(kernel)
    if not with_vmi:
        return {"outcome": shared.PASSED_THROUGH, "reason": "no VMI"}
    planned = plan(kernel, **keywords)
    text = planned.emit()
    emitted = loads(text, name="<emitted>", target="ascend", limits=limits)
    left, warnings = _with_vmi(emitted), list(planned.warnings)
    if len(left) == len(with_vmi):
        reasons = "; ".join(map(_located, warnings))
        return {"outcome": shared.FELL_BACK, "reason": f"refused: {reasons}"}
    outcome, reason = shared.PLANNED, None
    try:
        warnings += verify(planned, emitted=emitted).warnings
    except NotCheckedError as error:
        outcome, reason = shared.NOT_CHECKED, _located(error)
    ours.write_bytes(text.encode())
    return {
        "outcome": outcome,
        "reason": reason,
        "left_as_vmi": left,
        "cost": planned.cost,
        "may_alias": keywords["may_alias"],
        "warnings": list(dict.fromkeys(map(_located, warnings))),
    }


def _with_vmi(kernel: Kernel) -> list[str]:
    return [function.name for function in kernel.functions if any(map(is_vmi, function.walk()))]


def _located(problem: PlannerError | Notice) -> str:
    return (
        f"line {problem.location.line}: {problem.message}" if problem.location else problem.message
    )
