"""Plans as files: the plan's JSON, and under `saved` what it takes to emit from it again.

Choices are named by what they do, and looked up among those that the target offers on loading. So
a file can never bring in an instruction that the rules would not allow for this kernel.
"""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from planner.costs.files import parse_table
from planner.costs.writing import table_text
from planner.errors import InputError, NoPlanError, Source
from planner.ir import Kernel
from planner.ir.document import Document, Strict
from planner.pipeline.plain import members
from planner.pipeline.plan import Plan
from planner.pipeline.planning import imposed, propose
from planner.pipeline.request import options_for
from planner.solver import Candidate, Problem
from planner.targets.base import AnyProposal
from planner.text import read_source

_PLAN_AGAIN = "plan the kernel again, with --save"


class _Keywords(Strict):
    function: str | None = None
    pin: dict[str, str] = Field(default_factory=dict)
    prefer: dict[str, str] = Field(default_factory=dict)
    surcharge: dict[str, float] = Field(default_factory=dict)
    forbid: tuple[str, ...] = ()
    assume: tuple[str, ...] = ()
    trips: dict[str, float] = Field(default_factory=dict)
    assume_aligned: bool = False
    precision: str = "keep"
    stagger: tuple[int, ...] | None = None
    parallel_scatter: bool = False


class _Piece(Strict):
    """`proved` is the bound as a share of the cost."""

    choices: list[str]
    proved: Annotated[float, Field(ge=0, le=1)]


class _Saved(Strict):
    kernel: str
    keywords: _Keywords
    table: list[str]
    pieces: list[_Piece]


class _PlanFile(BaseModel):
    format: Literal[1]
    saved: _Saved


def saved_text(plan: Plan) -> str:
    name = {candidate: name for name, candidate in _named(plan._basis.proposal).items()}
    asked = members(plan._basis.options)
    saved = _Saved(
        kernel=_fingerprint(plan.kernel),
        keywords=_Keywords(**{keyword: asked[keyword] for keyword in _Keywords.model_fields}),
        table=table_text(plan.table).split("\n"),
        pieces=[
            _Piece(choices=[name[c] for c in p.chosen], proved=p.bound / p.cost if p.cost else 1)
            for p in plan._solution.pieces
        ],
    )
    return json.dumps({**plan.to_json(), "saved": saved.model_dump(mode="json")}, indent=2) + "\n"


def load_plan(path: str | os.PathLike[str], kernel: Kernel) -> Plan:
    """A plan that `Plan.save` wrote for this same kernel. Nothing is solved again."""
    started = time.monotonic()
    if not isinstance(kernel, Kernel):
        raise InputError("load_plan takes a path, then a kernel")
    document = Document(read_source(path, kernel.limits), kernel.limits)
    if "saved" not in document.data:
        raise InputError("this is not a saved plan", document.at(), "write one with --save")
    saved = document.validate(_PlanFile).saved
    if saved.kernel != _fingerprint(kernel):
        message = f"this plan belongs to another kernel than {kernel.source.name}"
        raise InputError(message, document.at("saved", "kernel"), _PLAN_AGAIN)
    table = parse_table(Source(f"the table in {path}", "\n".join(saved.table)), Path(path))
    basis = propose(kernel, options_for(kernel, {**saved.keywords.model_dump(), "costs": table}))
    offered = _named(basis.proposal)
    for number, piece in enumerate(saved.pieces):
        for index, choice in enumerate(piece.choices):
            if choice not in offered:
                at = document.at("saved", "pieces", number, "choices", index)
                raise InputError("the planner does not offer this choice", at, _PLAN_AGAIN)
    pieces = [([offered[name] for name in p.choices], p.proved) for p in saved.pieces]
    at = document.at("saved", "pieces")
    if not _is_a_plan(basis.proposal.problem, [c for chosen, _ in pieces for c in chosen]):
        raise InputError("these choices do not compute the kernel", at, _PLAN_AGAIN)
    try:
        return imposed(basis, pieces, started)
    except NoPlanError as error:
        raise InputError(error.message, at, _PLAN_AGAIN) from None


def _fingerprint(kernel: Kernel) -> str:
    """Of the text, however it is indented or wrapped, and wherever the file lies."""
    words = " ".join((kernel.target, *kernel.source.original.text.split()))
    return f"sha256:{hashlib.sha256(words.encode(errors='replace')).hexdigest()}"


def _named(proposal: AnyProposal) -> dict[str, Candidate]:
    blocks = {b: n for n, b in enumerate(b for f in proposal.functions for b in f.owner)}
    ops = {op: n for n, op in enumerate(op for f in proposal.functions for op in f.walk())}
    repeats: Counter[str] = Counter()
    named = {}
    for candidate in proposal.problem.candidates:
        words = [f"block {blocks[candidate.block]}"]
        words += [f"op {ops.get(candidate.op)}"] if candidate.op else []
        words += [candidate.lowering, *(f"{v.name}={label}" for v, label in candidate.layouts)]
        words += [f"{c.value.name}: {c.source} to {c.destination}" for c in candidate.conversions]
        words += [f"{n} {name}" for name, n in Counter(map(str, candidate.instructions)).items()]
        name = ", ".join(words)
        repeats[name] += 1
        named[name if repeats[name] == 1 else f"{name} ({repeats[name]})"] = candidate
    return named


def _is_a_plan(problem: Problem, chosen: Sequence[Candidate]) -> bool:
    given: set[Hashable] = set()
    held: Counter[Hashable] = Counter()
    for candidate in chosen:
        if not given.issuperset(candidate.needs):
            return False
        given.update(candidate.gives)
        held.update(dict(candidate.holds))
    choices = [candidate.choice for candidate in chosen if candidate.choice is not None]
    return (
        len(set(chosen)) == len(chosen)
        and len(set(choices)) == len(choices)
        and set(choices).issuperset(problem.required)
        and all(given.issuperset(candidate.carried) for candidate in chosen)
        and all(amount <= problem.limits[limit] for limit, amount in held.items())
    )
