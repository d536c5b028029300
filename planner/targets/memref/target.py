"""Triton IR to upstream MLIR on memrefs.

`lowering` turns a function into code in which each load and store has a body for every legal way
to make it. Those ways are the candidates, and emitting prints the chosen ones.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from planner.analysis.assumptions import parse_promises
from planner.analysis.frequency import Frequencies
from planner.errors import InputError, suggest
from planner.ir import Function, Kernel, Op, Value
from planner.ir.dialects.triton import transfer
from planner.solver import Candidate, Problem
from planner.targets.base import Checker, Options, Proposal, Rejection, Review, Target
from planner.targets.memref.emit.printing import print_function
from planner.targets.memref.facts.indices import TritonScalars
from planner.targets.memref.rules.lowering import Lowered, Lowering
from planner.targets.memref.rules.ways import LAYOUTS, Site

if TYPE_CHECKING:
    pass


_STALE = "the kernel also writes {}, and a linalg.generic could be moved across those writes"


class Memref(Target[list[Lowered], Any]):
    options = frozenset(("assume", "trips", "parallel_scatter"))

    def graph_model(self) -> None:
        return None

    def checker(self) -> Checker:
        from planner.targets.memref.check.checker import MemrefChecker

        return MemrefChecker()

    def default_costs(self, kernel: Kernel) -> str:
        return "memref"

    def propose(self, kernel: Kernel, options: Options) -> Proposal[list[Lowered], Any]:
        if kernel.syntax != "mlir":
            raise InputError("the memref target reads Triton IR only", kernel.source.at(0))
        functions = kernel.selected(options.function)
        scalars = TritonScalars(kernel, functions, parse_promises(options.assume, functions))
        frequencies = Frequencies(kernel, functions, scalars, options.trips)
        lowered = [
            Lowering(kernel, scalars, options.parallel_scatter).lower(function)
            for function in kernel.entry_points(options.function)
        ]
        # Inlining and branches copy an access; its block's weight is that of all the copies.
        copies = Counter(site.op for one in lowered for site in one.roots)
        home = {op: function for function in functions for op in function.walk() if op in copies}
        candidates: list[Candidate[Any]] = []
        rejections: list[Rejection] = []
        for one in lowered:
            written = {root for site, roots in one.roots.items() if site.writes for root in roots}
            for site, roots in one.roots.items():
                stale = " and ".join(f"%{root.name}" for root in roots if root in written)
                rejections += site.rejections
                for candidate in _candidates(site, home[site.op], copies[site.op]):
                    if stale and candidate.lowering == "gather":
                        rejections.append(Rejection(site.op, "gather", _STALE.format(stale)))
                    elif stale or candidate.lowering != "gather-loop":
                        candidates.append(candidate)
        sites = [site for one in lowered for site in one.roots]
        return Proposal(
            functions,
            Problem(candidates, sites, frequencies.weights),
            lowered,
            tuple(dict.fromkeys(rejections)),
            guesses=frequencies.guesses,
            warnings=[warning for one in lowered for warning in one.warnings],
        )

    def layout_label(self, proposal: Proposal[list[Lowered], Any], value: Value, text: str) -> str:
        word = text.strip().lower()
        label = "elements" if word in ("gather", "scatter") else word
        if label not in LAYOUTS:
            raise InputError(f"an access has no layout {text}", hint=suggest(text, LAYOUTS))
        return label

    def emit(
        self,
        kernel: Kernel,
        proposal: Proposal[list[Lowered], Any],
        chosen: Sequence[Candidate[Any]],
    ) -> str:
        bodies = {site.line: number for site, number in (c.detail for c in chosen)}
        modules: dict[int, list[str]] = defaultdict(list)
        lowered: list[Lowered] = proposal.context
        for one in lowered:
            lines = print_function(one.head, one.entry, bodies)
            modules[one.function.module] += [f"  {line}\n" for line in lines]
        return "\n// -----\n\n".join(f"module {{\n{''.join(m)}}}\n" for m in modules.values())

    def review(
        self,
        kernel: Kernel,
        proposal: Proposal[list[Lowered], Any],
        chosen: Sequence[Candidate[Any]],
    ) -> Review:
        lowerings = {candidate.detail[0]: candidate.lowering for candidate in chosen}
        facts: dict[Function, dict[str, Any]] = {}
        for one in proposal.context:
            accesses = [
                {
                    "value": _subject(site.op).name,
                    "op": site.op.name,
                    "line": site.op.location.line,
                    "lowering": lowerings[site],
                    "buffers": [root.name for root in roots],
                    **site.facts,
                }
                for site, roots in one.roots.items()
            ]
            facts[one.function] = {"accesses": accesses}
        return Review(facts=facts)


def _subject(op: Op) -> Value:
    """What a plan calls an access: its result, or else its pointer."""
    return op.result if op.results else transfer(op).pointer


def _candidates(site: Site, function: Function, copies: int) -> Iterator[Candidate[Any]]:
    op, reason = site.op, site.facts["unstructured_because"]
    name = f"{op.name} of %{_subject(op).name}"
    for number, way in enumerate(site.ways):
        notes = [f"{name} is not structured: {reason}"] if reason else []
        yield Candidate(
            way.lowering,
            function.block_of[op],
            instructions=tuple(i._replace(amount=i.amount / copies) for i in way.instructions),
            choice=site,
            op=op,
            layouts=((_subject(op), way.layout),),
            notes=(*notes, *([f"{name} {way.note}"] if way.note else [])),
            detail=(site, number),
        )


TARGET = Memref()
