"""What a study says of all its kernels together, as rich tables."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import groupby, takewhile
from pathlib import PurePath

from planner.report.terminal import Parts, line, table
from planner.report.wording import UNPROVED
from planner.studies.sensitivity import UNIT
from planner.studies.suite import Extreme, Lever
from planner.studies.whatif import Study

_MOST_LEVERS = 20
_MOST_SKIPPED = 3


def suite_tables(study: Study) -> Parts:
    root = _common_folder([finding.kernel for finding in study.findings])
    if len(study.findings) > 1 and study.summary:
        yield from _summary(study, root)
    for target, own in groupby(study.sensitivity or (), key=lambda lever: lever.target):
        yield from _levers(target, list(own), root, len(study.findings) > 1)
    if study.sensitivity == ():
        yield line("no entry would save anything at half its price")
    if skipped := study.skipped:
        more = f", and {len(skipped) - _MOST_SKIPPED} more" if skipped[_MOST_SKIPPED:] else ""
        yield line(f"skipped, with nothing to plan: {', '.join(skipped[:_MOST_SKIPPED])}{more}")


def _summary(study: Study, root: str) -> Parts:
    weighted = ", weighted" if any(finding.weight != 1 for finding in study.findings) else ""
    failed = f"; {len(study.failures)} more failed" if study.failures else ""
    yield line(f"{len(study.findings)} kernels{weighted}, against today's cost{failed}", "bold")
    yield table(
        ("", "mean", "total", "keeping today's", "plans change", "no plan", "best", "worst"),
        (
            (
                each.name,
                *map(_ratio, (each.ratio, each.total)),
                _ratio(each.keeping) or "illegal",
                each.changed,
                each.infeasible or None,
                *(_extreme(extreme, root) for extreme in (each.best, each.worst)),
            )
            for each in study.summary
        ),
    )
    yield ""


def _levers(target: str, levers: Sequence[Lever], root: str, has_several: bool) -> Parts:
    entries = [lever for lever in levers if not lever.key.startswith(UNIT)]
    units = [lever for lever in levers if lever.key.startswith(UNIT)]
    for heading, own in (("entry at half its price", entries), ("unit at twice its size", units)):
        if not own:
            continue
        yield table(
            (f"{target} {heading}", "saves", "of all", "keeping today's", "kernels", "best", ""),
            (
                (
                    *(lever.key, lever.saving, f"{lever.share:6.1%}", f"{lever.keeping:6.1%}"),
                    lever.kernels if has_several else None,
                    _extreme(lever.best, root) if has_several else None,
                    None if lever.proved else UNPROVED,
                )
                for lever in own[:_MOST_LEVERS]
            ),
        )
        if own[_MOST_LEVERS:]:
            yield line(f"and {len(own) - _MOST_LEVERS} more, which --json and --csv list")
        yield ""


def _ratio(ratio: float | None) -> str | None:
    return None if ratio is None else f"{ratio:.3f}"


def _extreme(extreme: Extreme | None, root: str) -> str | None:
    return f"{_ratio(extreme.ratio)} {extreme.kernel.removeprefix(root)}" if extreme else None


def _common_folder(names: Sequence[str]) -> str:
    levels = zip(*(PurePath(name).parent.parts for name in names), strict=False)
    parts = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
    return f"{PurePath(*parts)}{os.sep}" if parts else ""
