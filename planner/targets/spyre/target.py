"""Joins Spyre's stages into a `Target`: read a program, outline its steps, propose, emit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from planner.analysis.assumptions import parse_promises
from planner.analysis.frequency import Frequencies
from planner.analysis.scalars import Scalars
from planner.errors import InputError, Notice
from planner.ir import Block, Function, Kernel, Op, Value
from planner.ir.rewriter import Rewriter
from planner.ir.text import print_file, print_ops
from planner.solver import Candidate, Problem
from planner.targets.base import (
    ELIDED,
    Checker,
    Lanes,
    Options,
    Padding,
    Probe,
    Proposal,
    Review,
    Target,
)
from planner.targets.spyre.emit.cautions import cautions
from planner.targets.spyre.emit.forms import FORMS
from planner.targets.spyre.emit.in_place import InPlace
from planner.targets.spyre.emit.kernel import whole_kernel
from planner.targets.spyre.emit.review import review_function
from planner.targets.spyre.emit.splats import kernel_with_splats
from planner.targets.spyre.emit.staged import staged
from planner.targets.spyre.emit.staged_rules import refusals
from planner.targets.spyre.layouts.geometry import lanes, padded_extent
from planner.targets.spyre.layouts.names import EXX2, QFP8WT
from planner.targets.spyre.layouts.orders import parse_ordered
from planner.targets.spyre.layouts.wiring import GROUP, Wiring
from planner.targets.spyre.propose.candidates import SCALAR, Candidates, Detail
from planner.targets.spyre.propose.copies import with_second_copies
from planner.targets.spyre.propose.orders import with_orders
from planner.targets.spyre.propose.pruning import without_idle_staggers
from planner.targets.spyre.propose.sticks import is_stuck
from planner.targets.spyre.read.graph_program import graph_program
from planner.targets.spyre.read.mlir import mlir_program
from planner.targets.spyre.read.named import generalized
from planner.targets.spyre.rules.outlining import outline_of
from planner.targets.spyre.rules.steps import Outline
from planner.targets.spyre.shapes import extents

if TYPE_CHECKING:
    from pydantic import BaseModel

    from planner.ir.document import Document


_DRAWN_STICKS = 4  # Two pairs of fp32 sticks, so that a picture shows a stagger repeat.


class Outlines(NamedTuple):
    """What emitting needs beside the chosen candidates. `kernel` is the generalized one."""

    kernel: Kernel
    outlines: tuple[Outline, ...]
    wiring: Wiring
    is_staged: bool


class Spyre(Target[Outlines, Detail]):
    options = frozenset(("assume", "trips", "precision", "stagger", "form"))

    def graph_model(self) -> type[BaseModel]:
        from planner.targets.spyre.read.graph import Graph

        return Graph

    def read_graph(self, document: Document) -> Kernel:
        from planner.targets.spyre.read.graph import Graph, build

        return build(document.validate(Graph), document)

    def checker(self) -> Checker:
        from planner.targets.spyre.check.checker import SpyreChecker

        return SpyreChecker()

    def _probes(self) -> Sequence[Probe]:
        from planner.targets.spyre.probes import probes

        return probes()

    def default_costs(self, kernel: Kernel) -> str:
        return "spyre"

    def propose(self, kernel: Kernel, options: Options) -> Proposal[Outlines, Detail]:
        kernel = generalized(kernel, kernel.selected(options.function))
        wiring, functions = Wiring(options.stagger), kernel.selected(options.function)
        scalars = Scalars(kernel, functions, parse_promises(options.assume, functions))
        frequencies = Frequencies(kernel, functions, scalars, options.trips)
        is_mlir = kernel.syntax == "mlir"
        programs = (
            mlir_program(kernel, f, scalars) if is_mlir else graph_program(f) for f in functions
        )
        outlines = tuple(outline_of(program, options) for program in programs)
        parts = [_candidates(outline, options, frequencies.weights) for outline in outlines]
        return Proposal(
            functions,
            _problem(parts, frequencies.weights),
            Outlines(kernel, outlines, wiring, options.form == "staged"),
            [rejection for part in parts for rejection in part.rejections],
            {v: order.label(v) for outline in outlines for v, order in outline.written.items()},
            frequencies.guesses,
            [warning for outline in outlines for warning in outline.warnings],
        )

    def layout_label(self, proposal: Proposal[Outlines, Detail], value: Value, text: str) -> str:
        if text.strip("()").lower() == ELIDED.strip("()"):
            return ELIDED
        if value.type.name == "tensor":
            order = parse_ordered(text, _with_its_lanes(proposal, value), value.location)
            if order.outermost and not proposal.context.outlines[0].terms.is_on_device:
                message = f"%{value.name} keeps its logical shape, so it has no device order"
                raise InputError(message, value.location, "only a graph's layouts have one")
            return order.label(value)
        if text.lower() != SCALAR:
            message = f"%{value.name} is a scalar, which has no arrangement"
            raise InputError(message, value.location, f"it can be {SCALAR} or fused")
        return SCALAR

    def emit(
        self,
        kernel: Kernel,
        proposal: Proposal[Outlines, Detail],
        chosen: Sequence[Candidate[Detail]],
    ) -> str:
        file = proposal.context.kernel.file
        if file is None:
            return print_ops(_whole_kernels(proposal, chosen), FORMS)
        return print_file(_rewriter(proposal, chosen).apply(file), FORMS)

    def review(
        self,
        kernel: Kernel,
        proposal: Proposal[Outlines, Detail],
        chosen: Sequence[Candidate[Detail]],
    ) -> Review:
        reviews = {
            o.function: review_function(o, share, kernel.syntax == "opspec")
            for o, share in _shares(proposal, chosen)
        }
        warnings = [warning for found, _ in reviews.values() for warning in found]
        warnings += [w for o, share in _shares(proposal, chosen) for w in cautions(o, share)]
        if proposal.context.is_staged:
            warnings += _refusals(kernel, proposal, chosen)
        return Review(warnings, {function: facts for function, (_, facts) in reviews.items()})

    def lanes(self, proposal: Proposal[Outlines, Detail], value: Value, label: str) -> Lanes | None:
        """The first sticks of one row, by index along the stick dimension."""
        if value.type.name != "tensor" or label == ELIDED:
            return None
        value = _with_its_lanes(proposal, value)
        layout, width = parse_ordered(label, value, value.location).layout, lanes(value)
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

    def paddings(self, kernel: Kernel, proposal: Proposal[Outlines, Detail]) -> Iterable[Padding]:
        from planner.targets.spyre.propose.padding import padded_graphs

        return padded_graphs(kernel) if kernel.syntax == "json" else ()


def _with_its_lanes(proposal: Proposal[Outlines, Detail], value: Value) -> Value:
    """In MLIR the width of a mask is known only to its stand-in."""
    stand_ins = (outline.program.stand_ins for outline in proposal.context.outlines)
    is_mask = value.type.scalar.bits == 1
    return next((known[value] for known in stand_ins if is_mask and value in known), value)


def _shares(
    proposal: Proposal[Outlines, Detail], chosen: Sequence[Candidate[Detail]]
) -> list[tuple[Outline, list[Candidate[Detail]]]]:
    home = {block: function for function in proposal.functions for block in function.owner}
    shares: dict[Function, list[Candidate[Detail]]] = defaultdict(list)
    for candidate in chosen:
        shares[home[candidate.block]].append(candidate)
    return [(outline, shares[outline.function]) for outline in proposal.context.outlines]


def _whole_kernels(
    proposal: Proposal[Outlines, Detail], chosen: Sequence[Candidate[Detail]]
) -> list[Op]:
    wiring = proposal.context.wiring
    kernels = [whole_kernel(o.terms, wiring, share) for o, share in _shares(proposal, chosen)]
    return list(map(staged if proposal.context.is_staged else kernel_with_splats, kernels))


def _rewriter(
    proposal: Proposal[Outlines, Detail], chosen: Sequence[Candidate[Detail]]
) -> Rewriter:
    rewriter = Rewriter()
    for outline, share in _shares(proposal, chosen):
        InPlace(outline, rewriter, proposal.context.wiring).rewrite(share)
    return rewriter


def _refusals(
    kernel: Kernel, proposal: Proposal[Outlines, Detail], chosen: Sequence[Candidate[Detail]]
) -> list[Notice]:
    if kernel.file is None:
        bodies = [op.regions[0] for op in _whole_kernels(proposal, chosen)]
    else:
        rewriter = _rewriter(proposal, chosen)
        bodies = [rewriter.apply(function.body) for function in proposal.functions]
    pairs = zip(proposal.functions, bodies, strict=True)
    return [warning for function, body in pairs for warning in refusals(function, body)]


def _problem(parts: Sequence[Candidates], weights: Mapping[Block, float]) -> Problem[Detail]:
    candidates = [candidate for part in parts for candidate in part.candidates]
    return Problem(candidates, [choice for part in parts for choice in part.required], weights)


def _candidates(outline: Outline, options: Options, weights: Mapping[Block, float]) -> Candidates:
    names = {name for name, _ in options.wanted}
    pinned = [value for step in outline.steps for value in step.results if value.name in names]
    outline.steps = without_idle_staggers(outline.steps, pinned)
    lenient = is_stuck(outline)
    if outline.terms.is_on_device:
        orders = [
            (value, parse_ordered(text, value, value.location))
            for name, text in options.wanted
            for value in pinned
            if value.name == name and "/" in text
        ]
        outline.steps = with_orders(outline, orders)
        outline.steps = list(with_second_copies(outline, pinned))
    return Candidates(outline, partial(_coolest_block, outline.function, weights), lenient)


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
