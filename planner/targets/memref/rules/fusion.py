"""Computes a stored tensor lane by lane, in the loop that stores it.

    %x = tt.load %xs, %mask                 scf.for %i = %c0 to %active {
    %y = arith.mulf %x, %scale       =>       %x = memref.load %source[%i]      or tensor.extract
    tt.store %ys, %y, %mask                   %y = arith.mulf %x, %s
                                              memref.store %y, %target[%i] }

An op is *fused* if nothing but the store needs it, so that nothing is computed twice. Whether a
load is read from memory or from its own tensor is that load's choice, so both are built.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from planner.ir import Function, Op, Value
from planner.ir.dialects import triton
from planner.ir.types import I1
from planner.targets.memref.facts.accesses import Access
from planner.targets.memref.facts.patterns import Item, Lanes, Mask, own_axes
from planner.targets.memref.rules import arithmetic, elements, integers
from planner.targets.memref.rules.steps import CHOICE, Path, Read, Step
from planner.targets.memref.rules.tensor_builder import Lane, TensorBuilder

_LANEWISE = frozenset((*arithmetic.ELEMENTWISE, "arith.select", "tt.bitcast"))
_ONLY_READ = _LANEWISE | {
    *("tt.reduce", "tt.scan", "tt.histogram", "tt.map_elementwise", "tt.gather"),
    *("tt.trans", "tt.broadcast", "tt.split", "tt.join", "tt.cat"),
}


class Surroundings(NamedTuple):
    """The source with its calls inlined, and what has been made of its values so far."""

    function: Function
    items: Mapping[Value, Item]
    loads: Mapping[Value, tuple[Step, Access]]

    def is_only_read(self, value: Value) -> bool:
        """Whether a view will do for a tensor. Bufferization would copy it, slowly, for a user
        that writes it, reshapes it or passes it on."""
        return all(
            user.name in _ONLY_READ
            or (user.name == "tt.expand_dims" and self.is_only_read(user.result))
            or (user.name == "tt.dot" and value is not user.operands[2])
            or (user.name in triton.TRANSFERS and len(value.type.shape) == 1)
            for user in self.function.users[value]
        )


class Fusion:
    """`ops` are the fused ones, in order. `loads` are those that the loop could read in place."""

    def __init__(self, around: Surroundings, store: Access) -> None:
        stored = triton.transfer(store.op).value
        assert stored is not None
        self._around, self._store, self._stored = around, store, stored
        self.ops = self._fused()
        operands = [stored, *(operand for op in self.ops for operand in op.operands)]
        self.loads = {v: around.loads[v][0] for v in operands if self._is_readable(v)}

    def _is_beside_store(self, value: Value) -> bool:
        """From an outer block, it would be computed or read again on each trip."""
        blocks = self._around.function.block_of
        return blocks[value] is blocks[self._store.op]

    def _fused(self) -> list[Op]:
        function, store = self._around.function, self._store.op
        fused: dict[Op, None] = {}
        pending = [self._stored] if store.operands.count(self._stored) == 1 else []
        while pending:
            value = pending.pop()
            op = function.producer.get(value)
            if op is None or op in fused or op.name not in _LANEWISE or len(op.results) != 1:
                continue
            users = function.users[value]
            is_private = all(u in fused or (u is store and value is self._stored) for u in users)
            is_tensor = value.type.name == "tensor"
            is_plain = not arithmetic.is_expanded(op)
            if is_private and is_tensor and is_plain and self._is_beside_store(value):
                fused[op] = None
                pending += op.operands
        return list(reversed(fused))

    def _is_readable(self, value: Value) -> bool:
        if value not in self._around.loads or not self._is_beside_store(value):
            return False
        step, load = self._around.loads[value]
        is_offered = any(lowering.path is Path.IN_PLACE for lowering in step.lowerings)
        return is_offered and load.mask.covers(self._store.mask)

    def compute(self, code: TensorBuilder, lane: Lane, reads: list[Read]) -> Value:
        """One active lane of the stored tensor. Adds to `reads`."""
        scalars: dict[Value, Value] = {}

        def scalar(value: Value) -> Value:
            if value not in scalars and value in self.loads:
                reads.append(self._read(code, value, lane))
                scalars[value] = reads[-1].choice.result
            elif value not in scalars:
                scalars[value] = self._given(code, value, lane)
            return scalars[value]

        stem, items = code.stem, self._around.items
        for op in self.ops:
            operands = [scalar(operand) for operand in op.operands]
            code.stem = f"{op.result.name}_lane"
            operands = integers.without_trap(code, op, operands, items[op.operands[-1]])
            (scalars[op.result],) = arithmetic.build(code, op, operands)
        code.stem = stem
        return scalar(self._stored)

    def _read(self, code: TensorBuilder, value: Value, lane: Lane) -> Read:
        step, load = self._around.loads[value]
        with code.inside() as memory:
            code.yields([elements.load(code, load, lane)])
        with code.inside() as local:
            code.yields([lane.element(self._around.items[value].value)])
        regions = [memory.region(), local.region()]
        return Read(step, code.op(CHOICE, (), [load.element], regions=regions))

    def _given(self, code: TensorBuilder, value: Value, lane: Lane) -> Value:
        """A lane of a value that is not fused, without its tensor where that is cheaper."""
        items, producer = self._around.items, self._around.function.producer.get(value)
        item = items[value]
        if item.splat or value.type.name != "tensor":
            return item.splat or item.value
        match item.pattern:
            case Lanes(terms=()) as lanes if not lanes.doubts:
                return code.cast_index(code.evaluate(lanes, lane), value.type.scalar)
            case Mask(terms=()) as mask if not mask.doubts:
                return code.is_active(mask, lane) or code.constant(1, I1)
        if producer and producer.name == "tt.broadcast":
            (source,) = producer.operands
            return lane.read(items[source].value, own_axes(triton.lanes_of(source.type)))
        return lane.element(item.value)
