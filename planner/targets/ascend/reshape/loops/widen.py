"""Runs several trips as one, on longer vectors, so that their short values share a register.

Four trips that each reduce 256 lanes in 2 groups become one that reduces 1024 lanes in 8. One
instruction then reduces all eight, one divides them, and one stores them.

A wide value is the values of the trips, end to end. Lane-wise ops keep that true. So do reductions
and broadcasts, with as many times more groups, because no group straddles two trips. A load or a
store gets one row for each trip. Each trip's accesses keep their order, and no trip touches what
another stores, so the order between trips does not matter.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from planner.ir import Function, Op, Type, Value
from planner.ir.attributes import DenseArray
from planner.ir.builder import Builder
from planner.ir.types import I64
from planner.targets.ascend.hardware.machine import BLOCKS, REGISTER_BYTES
from planner.targets.ascend.read.vmi import Vmi, is_mask, is_planned, lanes_of
from planner.targets.ascend.read.vmi.record import PREFIX
from planner.targets.ascend.read.vmi.spellings import SPELLINGS
from planner.targets.ascend.read.words import mode_word
from planner.targets.ascend.reshape.loops.body import (
    LoopBody,
    is_reduction,
    is_scalar,
    is_store,
    outermost_first,
    prefix_mask_of,
)
from planner.targets.ascend.reshape.loops.building import (
    current,
    in_bundles,
    replace_loop,
    runs_often,
)
from planner.targets.ascend.reshape.loops.memory import Memory, element_bytes, moved
from planner.targets.ascend.reshape.shape import Changes

_LANEWISE = (
    *("add", "sub", "mul", "div", "max", "min", "abs", "neg", "relu", "prelu", "fma"),
    *("exp", "expdif", "ln", "sqrt", "and", "or", "xor", "not", "shl", "shr"),
    *("cmp", "select", "convert", "bitcast", "identity"),
)
_MOST_BYTES = 16 * REGISTER_BYTES  # Of one wide value: half of the register file.


def widen_loops(function: Function, changes: Changes) -> None:
    memory = Memory(function, changes.shape.addresses)

    def widen(body: LoopBody) -> bool:
        size = _trips_to_pack(body) if runs_often(body, changes) else 1
        if size < 2 or not all(_can_widen(body, memory, op) for op in body.ops):
            return False
        if not memory.has_independent_trips(body):
            return False
        builder = Builder(location=body.loop.op.location)
        fill = _Widening(body, memory, changes, builder, size).fill
        replace_loop(changes, builder, body.loop.op, in_bundles(body, changes, builder, size, fill))
        changes.made(function, body.loop.op, f"packed {size} trips of the loop into one")
        return True

    outermost_first(function, changes.shape.addresses, widen)


def _trips_to_pack(body: LoopBody) -> int:
    """As many as give eight groups, which is what one instruction reduces.

    A long store that waits for a reduction rules it out: it would wait for those of all the trips.
    """
    if not body.groups or body.loop.carried or body.waits_for_reduction:
        return 1
    vectors = (v for op in body.vmi for v in (*op.operands, *op.results) if is_planned(v.type))
    largest = max(lanes_of(value) * element_bytes(value) for value in vectors)
    trips = BLOCKS if body.trips is None else body.trips
    most = min(BLOCKS // body.groups, _MOST_BYTES // largest, trips)
    return 1 << (most.bit_length() - 1) if most else 1  # A power of two.


def _is_wide(body: LoopBody, op: Op) -> bool:
    return op in body.vmi and (not op.results or op.results[0] in body.varying)


def _can_widen(body: LoopBody, memory: Memory, op: Op) -> bool:
    if not _is_wide(body, op):
        return is_scalar(op) or op in body.vmi
    vmi = body.vmi[op]
    vectors = [value for value in (*op.operands, *op.results) if is_planned(value.type)]
    fixed_masks = (v for v in vectors if is_mask(v.type) and v not in body.varying)
    has_layout = any(value.type.params for value in vectors)
    if has_layout or not all(prefix_mask_of(body.function, mask) for mask in fixed_masks):
        return False
    if vmi.pointer is not None:
        step = memory.step(vmi, body.loop.op)
        is_in_step = step is not None and step >= 0 and step % element_bytes(vmi.pointer) == 0
        return is_in_step and memory.is_one_run(vmi)
    if any(value in body.varying for value in op.operands if value not in vectors):
        return False
    if vmi.kind == "reduce_add":  # Other groups are other trees of sums.
        return vmi.reassoc or vmi.op.result.type.scalar.is_integer
    return vmi.kind in _LANEWISE or vmi.kind == "broadcast" or is_reduction(vmi)


class _Widening:
    """Scalars are those of the first trip. A vector that all trips share is repeated where used."""

    def __init__(
        self, body: LoopBody, memory: Memory, changes: Changes, builder: Builder, size: int
    ) -> None:
        self._body, self._memory, self._builder, self._size = body, memory, builder, size
        self._cloner = changes.cloner({})
        self._wide: dict[Value, Value] = {}

    def fill(self, counter: Value, _: Sequence[Value]) -> Sequence[Value]:
        self._cloner.values[self._body.loop.counter] = counter
        for op in self._body.ops:
            if not _is_wide(self._body, op):
                self._builder.add(self._cloner.op(op))
                continue
            self._builder.location = op.location
            vmi = self._body.vmi[op]
            name, operands, attributes = (
                self._computed(vmi) if vmi.pointer is None else self._moved(vmi)
            )
            types = [self._type(result) for result in op.results]
            stem = op.result.name if op.results else None
            made = self._builder.op(name, operands, types, attributes, stem=stem)
            self._wide.update(zip(op.results, made.results, strict=True))
        return ()

    def _type(self, value: Value) -> Type:
        return replace(value.type, shape=(lanes_of(value) * self._size,))

    def _computed(self, vmi: Vmi) -> tuple[str, list[Value], dict[str, object]]:
        attributes = dict(vmi.op.attributes)
        if vmi.kind == "broadcast" or is_reduction(vmi):
            key = "num_groups" if "num_groups" in attributes else "group"
            attributes[key] = vmi.groups * self._size
        if vmi.kind == "cmp":  # Its relation may be a bare word, which a new op does not keep.
            (key,) = SPELLINGS[vmi.op.name.removeprefix(PREFIX)].attributes
            attributes[key] = mode_word(vmi.op, key)
        return vmi.op.name, list(map(self._operand, vmi.op.operands)), attributes

    def _moved(self, vmi: Vmi) -> tuple[str, list[Value], dict[str, object]]:
        assert vmi.pointer is not None and vmi.offset is not None
        step = (self._memory.step(vmi, self._body.loop.op) or 0) // element_bytes(vmi.pointer)
        name = "pto.vmi.vstore" if is_store(vmi) else "pto.vmi.vload"
        operands = [
            *map(self._operand, vmi.inputs),
            *current(self._cloner, [vmi.pointer, vmi.offset]),
        ]
        truncates = element_bytes(moved(vmi)) != element_bytes(vmi.pointer)
        if step == lanes_of(moved(vmi)) and not truncates:
            return name, operands, {}
        return name, [*operands, self._builder.constant(step)], {"group": self._size}

    def _operand(self, value: Value) -> Value:
        if not is_planned(value.type):
            return current(self._cloner, [value])[0]
        if value not in self._wide:
            self._wide[value] = self._repeated(value)
        return self._wide[value]

    def _repeated(self, value: Value) -> Value:
        builder, lanes, type_ = self._builder, lanes_of(value), self._type(value)
        if mask := prefix_mask_of(self._body.function, value):
            count = current(self._cloner, mask.inputs) or [builder.constant(mask.numbers[0])]
            groups = {"num_groups": mask.groups * self._size, "group_size": lanes // mask.groups}
            return builder.value("pto.vmi.create_group_mask", count, type_, groups, value.name)
        indices = {"indices": DenseArray(tuple(range(lanes)) * self._size, I64)}
        narrow = current(self._cloner, [value])
        return builder.value("pto.vmi.shuffle", narrow, type_, indices, value.name)
