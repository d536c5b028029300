"""The steps of a kernel, and the context in which rules add them."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from planner.costs.dominance import Dominance
from planner.errors import InputError, NoPlanError, Notice
from planner.ir import Function, Op, Type, Value
from planner.ir.dialects import arith, scf
from planner.targets.ascend.facts.addresses import Addresses
from planner.targets.ascend.facts.data import Datum, Known, Prefix, Splat, classes_of
from planner.targets.ascend.facts.places import Place, Places
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import (
    element_type,
    has_literals,
    is_integer,
    signless,
    width_of,
)
from planner.targets.ascend.hardware.modes import MemoryUnit
from planner.targets.ascend.hardware.scalars import Scalar, free_op
from planner.targets.ascend.hardware.trees import Const, Given, OpNode, Ref
from planner.targets.ascend.layouts.lanes import Flags, Table
from planner.targets.ascend.read.vmi import element_of, is_mask
from planner.targets.ascend.rules.steps import Step
from planner.targets.base import Rejection

# Scalar ops that cannot trap, so that a copy may stand outside the loop that holds them.
_MOVABLE = ("arith.addi", "arith.subi", "arith.muli", "arith.index_cast", "pto.addptr")
# The longest chain of those that is copied. An offset such as `base + (row * stride + column)`,
# with a cast, has four; the limit keeps the search from walking a whole function's scalars.
_MOST_MOVED = 4
# Every store is tested against each of these, so an unbounded list would take quadratic time.
_REMEMBERED_LOADS = 16


class VectorProgram:
    """The `steps` so far, and the datum of each value. A rule reads its operands from here.

    `op` is the source op being translated, at `place`. `renames` are the scalars that VMI ops
    used to define.
    """

    def __init__(self, addresses: Addresses, memory: MemoryUnit, dominance: Dominance) -> None:
        self.addresses, self.memory, self.dominance = addresses, memory, dominance
        self.functions: list[Function] = []
        self.inlined_into_loops: set[Function] = set()
        self.steps: list[Step] = []
        self.place_of: dict[Step, Place] = {}
        self.data: dict[Value, Datum] = {}
        self.renames: dict[Value, Ref] = {}
        self.warnings: list[Notice] = []
        self.rejections: list[Rejection] = []
        self.recent_loads: deque[Step] = deque(maxlen=_REMEMBERED_LOADS)
        """The latest loads, whose bytes nothing can have written since."""
        self.source_streams: dict[tuple[Op, bool], int] = {}
        """By loop and whether they write, how many of the source's VPTO streams may be open."""
        self._scalars: dict[Value, Ref] = {}

    def enter(self, function: Function) -> None:
        self.function = function
        self.functions.append(function)
        self.places = Places(function)
        names = Counter(op.name for op in function.walk())
        for loop in filter(scf.is_loop, function.walk()):
            self.source_streams[loop, False] = names["pto.vldas"]
            self.source_streams[loop, True] = names["pto.init_align"]

    def at(self, op: Op) -> None:
        self.op = op
        self.place = self.places.of[op]

    def add(self, step: Step) -> Sequence[Datum]:
        self.steps.append(step)
        self.place_of[step] = self.place
        if step.gives_reduction():
            for result in step.results:
                result.reduced = True
        if step.writes is not None:
            for load in list(self.recent_loads):
                if load.reads is None or self.addresses.may_overlap(load.reads, step.writes):
                    self.recent_loads.remove(load)
        return step.results

    def impossible(self, limit: str) -> NoPlanError:
        value = next(iter(self.op.results or self.op.operands))
        return NoPlanError(
            f"no legal plan for {self.op.name} of %{value.name}: {limit}", self.op.location
        )

    def datum(
        self,
        element: str | None,
        width: int,
        classes: Table,
        *,
        splat: Splat | None = None,
        pattern: Flags | None = None,
        prefix: Prefix | None = None,
        known: Known | None = None,
    ) -> Datum:
        """A value of the current op, unnamed until it is bound to one of its results."""
        like = (self.op.results or self.op.operands)[0]
        value = Value(like.name, like.type, like.location, is_new=like.is_new)
        return Datum(value, element, width, classes, self.place, splat, pattern, prefix, known)

    def vector(self, element: str, classes: Table, known: Known | None = None) -> Datum:
        return self.datum(element, width_of(element), classes, known=known)

    def __getitem__(self, value: Value) -> Datum:
        if value not in self.data:
            raise InputError(
                f"{self.op.name} cannot take %{value.name}, {value.type}", self.op.location
            )
        return self.data[value]

    def operand(self, value: Value, lanes: int, element: str) -> Datum:
        """A vector or a mask as it is, or a scalar as a splat."""
        if value in self.data:
            return self.data[value]
        if is_integer(element):
            scalar = self.integer(value)
            count = scalar.ref if scalar.type == "i16" else None
            return self.integer_splat(scalar.to(signless(width_of(element))), lanes, element, count)
        ref = self.scalar(value)
        number = ref.number if isinstance(ref, Const) else None
        return self.splat(Splat(isa.splat(ref, element), ref, number), lanes, element)

    def splat(self, splat: Splat, lanes: int, element: str, known: Known | None = None) -> Datum:
        classes = Table(np.zeros(lanes))
        return self.datum(element, width_of(element), classes, splat=splat, known=known)

    def integer_splat(
        self, scalar: Scalar | int, lanes: int, element: str, count: Ref | None = None
    ) -> Datum:
        """A splat of these bits, whatever the element type."""
        width = width_of(element)
        if isinstance(scalar, int):
            scalar = Scalar.of(scalar, signless(width))
        number = scalar.fact.constant
        if number is None:
            register: Ref = isa.splat(scalar.ref, scalar.type)
            known = Known(np.zeros(lanes, np.int64), scalar)
        else:
            bits = number % (1 << 8 * width)
            register, known = isa.splat_bits(bits, width), Known(np.full(lanes, bits))
            count = isa.number(number, 2) if 0 <= number < 8 * width else None
        if not is_integer(element):  # The bits are no scalar of that type.
            return self.splat(Splat(register), lanes, element, known)
        return self.splat(Splat(register, scalar.ref, number, count), lanes, element, known)

    def constant_mask(self, pattern: Flags) -> Datum:
        return self.datum(None, 4, classes_of(pattern.astype(np.int64)), pattern=pattern)

    def prefix_mask(self, count: Scalar, lanes: int, size: int) -> Datum:
        places = np.arange(lanes) % size
        low, high = count.fact.bounds()
        if low >= size or high <= 0 or low == high:
            return self.constant_mask(places < max(low, 0))
        return self.datum(None, 4, classes_of(places), prefix=Prefix(count, size))

    def mask(self, value: Value | None) -> Datum | None:
        """None for a mask that is always on."""
        datum = None if value is None else self[value]
        return None if datum and datum.pattern is not None and datum.pattern.all() else datum

    def scalar(self, value: Value) -> Ref:
        """A scalar or a pointer, defined as far out as it can be."""
        if value not in self._scalars:
            self._scalars[value] = self._outermost(value)
        return self._scalars[value]

    def _outermost(self, value: Value, reach: int = _MOST_MOVED) -> Ref:
        if value in self.renames:
            return self.renames[value]
        op = self.function.producer.get(value)
        given = Given(value, self.places.of[self.function.block_of[value]].depth)
        if op is None:
            return given
        constant = arith.Constant.of(op)
        if constant and constant.scalar is not None and has_literals(value.type):
            return Const.of(constant.scalar, value.type.name)
        if op.name not in _MOVABLE or not reach or not self._in_loop(op):
            return given
        operands = [self._outermost(operand, reach - 1) for operand in op.operands]
        if any(operand.depth >= given.depth for operand in operands):
            return replace(given, formula=_copy(op, operands))
        return _copy(op, operands)

    def on_first_trip(self, ref: Ref, loop: scf.For) -> Ref | None:
        """A scalar of a loop's body as it is on the first trip, computed before the loop."""
        if ref.depth < self.places.of[loop.body].depth:
            return ref
        if isinstance(ref, Given):
            if ref.value is loop.counter:
                return self.scalar(loop.lower)
            if ref.value in loop.carried:
                return self.scalar(loop.initial[loop.carried.index(ref.value)])
            op = self.function.producer.get(ref.value)
            if op is None or op.name not in _MOVABLE:
                return None
            ref = _copy(op, [self.scalar(operand) for operand in op.operands])
        if not isinstance(ref, OpNode):
            return None
        early = [found for operand in ref.operands if (found := self.on_first_trip(operand, loop))]
        return OpNode(ref.signature, tuple(early)) if len(early) == len(ref.operands) else None

    def _in_loop(self, op: Op) -> bool:
        place = self.places.of[op]
        return place.loop is not None and place.outer is not None

    def integer(self, value: Value) -> Scalar:
        name = "index" if value.type.name == "index" else f"i{value.type.bits}"
        fact = self.addresses[value]
        if (constant := fact.constant) is not None and name != "i1":
            return Scalar.of(constant, name)
        ref = self.scalar(value)
        if value.type.name != name:
            ref = free_op("builtin.unrealized_conversion_cast", element_type(name), ref)
        return Scalar(ref, fact, name)


def _copy(op: Op, operands: Sequence[Ref]) -> OpNode:
    return free_op(op.name, op.result.type, *operands)


def element_name(value: Value) -> str | None:
    return None if is_mask(value.type) else element_of(value).name


def declared_width(type_: Type) -> int | None:
    """None for a `pred` mask."""
    name = type_.element.name if type_.element else ""
    if not is_mask(type_):
        return width_of(name)
    return None if name == "pred" else int(name[1:]) // 8
