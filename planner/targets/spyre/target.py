"""IBM Spyre: element arrangements, stick dimensions and intrinsics, chosen in one solve."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from planner.analysis.assumptions import parse_promises
from planner.analysis.frequency import Frequencies
from planner.analysis.scalars import Scalars
from planner.errors import InputError
from planner.ir import Block, Function, Kernel, Value
from planner.ir.text import Edits
from planner.solver import Candidate, Infeasible, Prices, Problem, solve
from planner.targets.base import ELIDED, Checker, Lanes, Options, Padding, Proposal, Review, Target
from planner.targets.spyre.emit.kernel import emit_kernel
from planner.targets.spyre.emit.review import review_function
from planner.targets.spyre.emit.rewriter import Rewriter
from planner.targets.spyre.layouts.geometry import lanes, padded_extent
from planner.targets.spyre.layouts.names import EXX2, QFP8WT, label, parse_layout
from planner.targets.spyre.layouts.wiring import GROUP, Wiring
from planner.targets.spyre.propose.candidates import SCALAR, Candidates
from planner.targets.spyre.propose.pruning import without_idle_staggers
from planner.targets.spyre.read.from_graph import outline_graph
from planner.targets.spyre.read.from_mlir import outline_mlir
from planner.targets.spyre.rules.sites import Outline
from planner.targets.spyre.shapes import extents

if TYPE_CHECKING:
    from pydantic import BaseModel

    from planner.ir.document import Document


_DRAWN_STICKS = 4


class _Detail(NamedTuple):
    outlines: tuple[Outline, ...]
    wiring: Wiring


class Spyre(Target[_Detail, Any]):
    options = frozenset(("assume", "trips", "precision", "stagger"))

    def graph_model(self) -> type[BaseModel]:
        from planner.targets.spyre.read.graph import Graph

        return Graph

    def read_graph(self, document: Document) -> Kernel:
        from planner.targets.spyre.read.graph import Graph, build

        return build(document.validate(Graph), document)

    def checker(self) -> Checker:
        from planner.targets.spyre.check.checker import SpyreChecker

        return SpyreChecker()

    def default_costs(self, kernel: Kernel) -> str:
        return "spyre"

    def propose(self, kernel: Kernel, options: Options) -> Proposal[_Detail, Any]:
        wiring, functions = Wiring(options.stagger), kernel.selected(options.function)
        scalars = Scalars(kernel, functions, parse_promises(options.assume, functions))
        frequencies = Frequencies(kernel, functions, scalars, options.trips)
        is_mlir = kernel.syntax == "mlir"
        outlines = tuple(
            outline_mlir(kernel, f, scalars, options) if is_mlir else outline_graph(f, options)
            for f in functions
        )
        pinned = {name for name, _ in options.wanted}
        for outline in outlines:
            values = [v for site in outline.sites for v in site.results if v.name in pinned]
            outline.sites = without_idle_staggers(outline.sites, values)
        parts = [_candidates(outline, frequencies.weights) for outline in outlines]
        return Proposal(
            functions,
            _problem(parts, frequencies.weights),
            _Detail(outlines, wiring),
            [rejection for part in parts for rejection in part.rejections],
            {v: label(v, layout) for outline in outlines for v, layout in outline.written.items()},
            frequencies.guesses,
            [warning for outline in outlines for warning in outline.warnings],
        )

    def layout_label(self, proposal: Proposal[_Detail, Any], value: Value, text: str) -> str:
        if text.strip("()").lower() == ELIDED.strip("()"):
            return ELIDED
        if value.type.name == "tensor":
            return label(
                value, parse_layout(text, _with_its_lanes(proposal, value), value.location)
            )
        if text.lower() != SCALAR:
            message = f"%{value.name} is a scalar, which has no arrangement"
            raise InputError(message, value.location, f"it can be {SCALAR} or fused")
        return SCALAR

    def emit(
        self, kernel: Kernel, proposal: Proposal[_Detail, Any], chosen: Sequence[Candidate[Any]]
    ) -> str:
        wiring, shares = proposal.context.wiring, _shares(proposal, chosen)
        if kernel.syntax != "mlir":
            return "\n".join(emit_kernel(outline.terms, wiring, share) for outline, share in shares)
        edits = Edits(kernel.source)
        for outline, share in shares:
            Rewriter(outline, kernel.source.text, edits, wiring).rewrite(share)
        return edits.apply()

    def review(
        self, kernel: Kernel, proposal: Proposal[_Detail, Any], chosen: Sequence[Candidate[Any]]
    ) -> Review:
        reviews = {
            o.function: review_function(o, share, kernel.syntax == "opspec")
            for o, share in _shares(proposal, chosen)
        }
        warnings = [warning for found, _ in reviews.values() for warning in found]
        return Review(warnings, {function: facts for function, (_, facts) in reviews.items()})

    def lanes(self, proposal: Proposal[_Detail, Any], value: Value, label: str) -> Lanes | None:
        """The first sticks of one row, by index along the stick dimension."""
        if value.type.name != "tensor" or label == ELIDED:
            return None
        value = _with_its_lanes(proposal, value)
        layout, width = parse_layout(label, value, value.location), lanes(value)
        if layout.stick is None:
            live = [0, 1] if layout.arrangement == EXX2 else [0]
            return Lanes("stick", [[*live, *[None] * (width - len(live))]])
        extent = extents(value)[layout.stick]
        if layout.arrangement == QFP8WT:
            pairs = ((slot // 2, slot % 2) for slot in range(2 * GROUP))
            return Lanes("stick", [[c + row * extent if c < extent else None for c, row in pairs]])
        count = min(padded_extent(value, layout), _DRAWN_STICKS * width)
        found = (proposal.context.wiring.element(layout.arrangement, p) for p in range(count))
        held = [index if index < extent else None for index in found]
        return Lanes("stick", [held[start : start + width] for start in range(0, count, width)])

    def paddings(self, kernel: Kernel, proposal: Proposal[_Detail, Any]) -> Iterable[Padding]:
        from planner.targets.spyre.propose.padding import padded_graphs

        return padded_graphs(kernel) if kernel.syntax == "json" else ()


def _with_its_lanes(proposal: Proposal[_Detail, Any], value: Value) -> Value:
    """In MLIR the width of a mask is known only to its stand-in."""
    if value.type.element is None or value.type.element.bits != 1:
        return value
    results = (v for o in proposal.context.outlines for site in o.sites for v in site.results)
    return next((v for v in results if v.attributes.get("stands_for") is value), value)


def _shares(
    proposal: Proposal[_Detail, Any], chosen: Sequence[Candidate[Any]]
) -> list[tuple[Outline, list[Candidate[Any]]]]:
    home = {block: function for function in proposal.functions for block in function.owner}
    shares: dict[Function, list[Candidate[Any]]] = defaultdict(list)
    for candidate in chosen:
        shares[home[candidate.block]].append(candidate)
    return [(outline, shares[outline.function]) for outline in proposal.context.outlines]


def _problem(parts: Sequence[Candidates], weights: Mapping[Block, float]) -> Problem:
    candidates = [candidate for part in parts for candidate in part.candidates]
    return Problem(candidates, [choice for part in parts for choice in part.required], weights)


def _candidates(outline: Outline, weights: Mapping[Block, float]) -> Candidates:
    """MLIR that no legal repair can serve is not refused: its sticks are left as written."""
    home = partial(_coolest_block, outline.function, weights)
    strict = Candidates(outline, home)
    if outline.terms.is_graph:
        return strict
    from planner.costs.files import load_table

    prices = Prices(load_table("spyre"), weights)
    answer = solve(_problem([strict], weights), prices, deadline=time.monotonic())
    return Candidates(outline, home, lenient=True) if isinstance(answer, Infeasible) else strict


def _coolest_block(function: Function, weights: Mapping[Block, float], value: Value) -> Block:
    """Where a value's repairs go: of the blocks that serve all its readers, the least often run."""
    defining = function.block_of.get(value, function.body.entry)
    shared: list[Block] | None = None
    for reader in function.users.get(value, ()):
        block: Block | None = function.block_of[reader]
        enclosing = []
        while block is not None and block is not defining:
            enclosing.append(block)
            block = function.parent(block)
        shared = enclosing if shared is None else [b for b in shared if b in enclosing]
    owners = ((b, function.owner[b]) for b in reversed(shared or ()))
    inner = [block for block, owner in owners if owner and owner.name.startswith("scf.")]
    return min([defining, *inner], key=lambda block: weights[block])


TARGET = Spyre()
