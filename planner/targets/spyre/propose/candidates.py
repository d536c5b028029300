"""Turns steps into the solver's candidates, and adds the repairs.

Each stage of a value's repairs has forms of its own, so no repair supports itself in a circle.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from planner.costs import Instruction
from planner.ir import Block, Value
from planner.solver import Candidate, Conversion, Form
from planner.targets.base import ELIDED, Rejection
from planner.targets.spyre.layouts.geometry import STAGGER, is_pair, stored_bytes
from planner.targets.spyre.layouts.names import (
    ANY_STICK,
    STANDARD,
    Layout,
    along,
    element,
    label,
    lane_bits,
)
from planner.targets.spyre.layouts.orders import Ordered, Outermost
from planner.targets.spyre.ops import IndexPut, Loops, Viewing, origin
from planner.targets.spyre.propose.reach import Reach, kind_of
from planner.targets.spyre.rules.host import HOST, host_price
from planner.targets.spyre.rules.lowerings import Lowering
from planner.targets.spyre.rules.repairs import ACCEPT, REARRANGE, REORDER, Repair
from planner.targets.spyre.rules.steps import ABSORBS, SECOND_COPY, Outline, Step
from planner.targets.spyre.shapes import extents

SCALAR = "scalar"


class Placed(NamedTuple):
    """The detail of a step's candidate."""

    step: Step
    lowering: Lowering


class OrderedRepair(NamedTuple):
    """A repair whose result is wanted in one order of its device dimensions."""

    repair: Repair
    outermost: Outermost


Detail = Placed | Repair | OrderedRepair


def _usable(value: Value, layout: Layout) -> Form:
    return "usable", value, layout


def _made(value: Value, layout: Layout) -> Form:
    return "made", value, layout


def _made_in_order(value: Value, order: Ordered) -> Form:
    return "made in order", value, order


def _exact(value: Value, order: Ordered) -> Form:
    """The other forms stand for any order of the device dimensions."""
    return "exact", value, order


def _scalar(value: Value) -> Form:
    return SCALAR, value


class Candidates:
    """One function's part of the problem. For `y = matmul(x, w)`, where x comes staggered:

        input        gives made(x, FP32_TO_DL16)
        rearrange    needs made(x, FP32_TO_DL16)     gives usable(x, STANDARD)
        batchmatmul  needs usable(x, STANDARD), ...  gives made(y, STANDARD), usable(y, STANDARD)

    `home` is where each value's repairs run. If `lenient`, any stick can be had, at a price.
    """

    def __init__(
        self, outline: Outline, home: Callable[[Value], Block], lenient: bool = False
    ) -> None:
        self.candidates: list[Candidate[Detail]] = []
        self.rejections = list(outline.rejections)
        self._outline = outline
        self._home = home
        self._lenient = lenient
        self._uniform = outline.terms.uniform
        self._made: dict[Value, dict[Layout, None]] = {}
        self._wanted: dict[Value, dict[Layout, None]] = {}
        self._wanted_orders: dict[Value, dict[Ordered, None]] = {}
        self._made_orders: dict[Value, dict[Ordered, None]] = {}
        self._reach: dict[Value, Reach] = {}
        self._reach_of_kind: dict[Hashable, Reach] = {}
        choices: dict[Hashable, None] = {}
        for step in outline.steps:
            choices[step.choice] = None
            self._step(step)
        for value, wanted in self._wanted.items():
            self._repairs(value, wanted)
        for value in self._wanted_orders:
            self._reorderings(value)
        self.required = [choice for choice in choices if choice not in outline.optional]

    def _reachable(self, value: Value) -> Reach:
        if value not in self._reach:
            made = tuple(self._made.get(value, ()))
            key = kind_of(value), made
            if key not in self._reach_of_kind:
                self._reach_of_kind[key] = Reach(
                    value,
                    made,
                    lenient=self._lenient,
                    is_on_device=self._outline.terms.is_on_device,
                )
            self._reach[value] = self._reach_of_kind[key]
        return self._reach[value]

    def _repairs(self, value: Value, wanted: dict[Layout, None]) -> None:
        written = origin(value)
        block, moves = self._home(written), self._reachable(value).moves_to(tuple(wanted))
        for kind, source, destination, labels, instructions in moves:
            repair = Repair(kind, value, source, destination)
            gives = [_usable(value, destination)]
            if source.staggered:
                gives.append(_made(value, destination))
            is_last_stage = kind == ACCEPT or destination.staggered
            conversion = Conversion(written, *labels)
            candidate: Candidate[Detail] = Candidate(
                kind,
                block,
                needs=((_usable if is_last_stage else _made)(value, source),),
                gives=tuple(gives),
                instructions=instructions,
                conversions=(conversion,) if kind != ACCEPT else (),
                detail=repair,
            )
            self.candidates.append(candidate)
            # A repair writes a new array, in whichever order is wanted.
            for order in self._wanted_orders.get(value, ()):
                if order.layout == destination:
                    ordered = replace(
                        candidate,
                        gives=(*candidate.gives, _exact(value, order)),
                        conversions=(conversion._replace(destination=order.label(value)),),
                        detail=OrderedRepair(repair, order.outermost),
                    )
                    self.candidates.append(ordered)

    def _reorderings(self, value: Value) -> None:
        """Copies from each order that a value is made in, to each that is wanted."""
        for source, destination in product(
            self._made_orders.get(value, ()), self._wanted_orders[value]
        ):
            if source.layout == destination.layout:
                repair = Repair(REORDER, value, source.layout, destination.layout)
                candidate: Candidate[Detail] = Candidate(
                    REORDER,
                    self._home(value),
                    needs=(_made_in_order(value, source),),
                    gives=(_exact(value, destination),),
                    instructions=repair.instructions,
                    conversions=(Conversion(value, source.label(value), destination.label(value)),),
                    detail=OrderedRepair(repair, destination.outermost),
                )
                self.candidates.append(candidate)

    def _step(self, step: Step) -> None:
        missing = []
        for lowering in step.lowerings:
            needs = [
                pair
                for pair in zip(step.operands, lowering.needs, strict=True)
                if pair[0] not in self._uniform
            ]
            checked = () if step.is_join else needs
            lacking = [(v, x) for v, x in checked if x not in self._reachable(v).layouts]
            missing += lacking[:1]
            if not lacking:
                self.candidates.append(self._candidate(step, lowering, needs))
        if step.results and step.results[0].type.name != "tensor":
            self.candidates.append(self._candidate(step, Lowering(()), []))
        op = step.op or next((op for op, _ in step.slots), None)
        if op is not None and len(missing) == len(step.lowerings):
            reasons = dict.fromkeys(self._why_not(*need) for need in missing)
            self.rejections += [Rejection(op, step.name, reason) for reason in reasons]

    def _why_not(self, value: Value, layout: Layout) -> str:
        made = self._made.get(value, {})
        text = f"it needs {value.name} as {label(value, layout)}"
        if not made:
            return f"{text}, but {value.name} cannot be computed"
        text += f", but that is {' or '.join(label(value, x) for x in made)}"
        if is_pair(value) or lane_bits(value) == 8:
            return f"{text}, and nothing converts one to the other"
        if layout.stick is None:
            way_out = " (give it a dimension of extent 1)" if lane_bits(value) == 16 else ""
            return f"{text}, and no restickify turns a dense value into a sparse one{way_out}"
        return f"{text}, and there is no restickify of {element(value)}"

    def _candidate(
        self, step: Step, lowering: Lowering, needs: list[tuple[Value, Layout]]
    ) -> Candidate[Detail]:
        for value, layout in needs:
            self._wanted.setdefault(value, {})[layout] = None
        forms = tuple(dict.fromkeys(_usable(*need) for need in needs))
        if step.needs_order and needs and step.operands[0] in self._outline.ordered:
            value, order = step.operands[0], Ordered(lowering.needs[0], lowering.outermost)
            if value not in self._uniform:
                self._wanted_orders.setdefault(value, {})[order] = None
                forms += (_exact(value, order),)
        gives: list[Form] = []
        layouts = []
        for value, layout in zip(step.results, lowering.gives, strict=False):
            self._made.setdefault(value, {})[layout] = None
            gives += [_made(value, layout), _usable(value, layout)]
            order = Ordered(layout, lowering.outermost)
            if value in self._outline.ordered:
                gives += self._order_forms(step, value, order)
            if not step.is_implicit:
                layouts.append((origin(value), order.label(value)))
        if not step.lowerings:
            gives, layouts = [*map(_scalar, step.results)], [(v, SCALAR) for v in step.results]
        notes: tuple[str, ...] = ()
        if selection := step.selection:
            if not selection.shares:
                gone = (op for op in selection.absorbed if op not in selection.reused)
                layouts += [(op.result, ELIDED) for op in gone]
            if selection.inexact:
                replaced = ", ".join(selection.replaced)
                name = step.results[0].name
                notes = (
                    f"{name}: {selection.name} also stands for {replaced}; results can change",
                )
        if step.name == SECOND_COPY:
            value, order = step.results[0], Ordered(lowering.gives[0], lowering.outermost)
            notes = (f"{value.name} is sent a second time, as {order.label(value)}",)
        conversions, absorbed = _absorbed(step, lowering)
        return Candidate(
            step.name,
            step.block,
            needs=(*(() if step.is_join else forms), *map(_scalar, step.scalars)),
            gives=tuple(gives),
            instructions=(*_traffic(step, lowering, needs), *step.work, *absorbed),
            choice=step.choice,
            carried=forms if step.is_join else (),
            op=step.op,
            layouts=tuple(layouts),
            conversions=conversions,
            notes=notes,
            detail=Placed(step, lowering),
        )

    def _order_forms(self, step: Step, value: Value, order: Ordered) -> list[Form]:
        """A view is stored in any order, but is no array of its own that a write could change."""
        self._made_orders.setdefault(value, {})[order] = None
        readers = self._outline.function.users[value]
        is_cache = any(op.name == "index_put" and op.operands[0] is value for op in readers)
        if is_cache and isinstance(step.computation, Viewing):
            return [_made_in_order(value, order)]
        return [_made_in_order(value, order), _exact(value, order)]


def _absorbed(
    step: Step, lowering: Lowering
) -> tuple[tuple[Conversion, ...], tuple[Instruction, ...]]:
    """A generic that casts, yet keeps every operand in order, has a rearrangement in its maps."""
    if step.name != ABSORBS or not isinstance(step.computation, Loops):
        return (), ()
    access = step.computation.space.varying(lowering.loop)[0]
    value, ordered = access.value, access.layout(lowering.loop, STANDARD)
    staggered = Layout(STAGGER[lane_bits(value)], ordered.stick)
    source, destination = (staggered, ordered) if value in step.results else (ordered, staggered)
    conversion = Conversion(origin(value), label(value, source), label(value, destination))
    return (conversion,), Repair(REARRANGE, value, source, destination).instructions


def _traffic(
    step: Step, lowering: Lowering, needs: list[tuple[Value, Layout]]
) -> tuple[Instruction, ...]:
    if step.traffic is None:
        return ()
    read = sum(
        stored_bytes(value, along(extents(value), -1) if layout == ANY_STICK else layout)
        for value, layout in dict.fromkeys(needs)
    )
    written = sum(map(stored_bytes, step.results, lowering.gives))
    if step.traffic == HOST:
        return host_price(read + written)
    if isinstance(put := step.computation, IndexPut):
        if put.is_in_place:
            read = written = stored_bytes(put.operands[2], lowering.needs[2])
    elif step.traffic == "gather":
        read = written  # Only the chosen rows of the table are read.
    moved = Instruction(step.traffic, (), read + written)
    if step.traffic != "pointwise":
        return (moved,)
    return moved, Instruction("turnaround", (), min(read, written))
