"""Rewrites a whole kernel into groups, as upstream's scheduler takes them.

A group is some loads, one compute op and a store. What one group leaves for another goes through a
scratch buffer, whose address is a further argument:

    %x = ktdp.load %x_tile                  %x = ktdp.load %x_tile
    %e = linalg.generic ins(%x)             %e = linalg.generic ins(%x)
                                            ktdp.store %e, %e_tile              in scratch
                                            %e_1 = ktdp.load %e_tile_1
    %y = linalg.generic ins(%e)             %y = linalg.generic ins(%e_1)
    ktdp.store %y, %y_tile                  ktdp.store %y, %y_tile

The pass reads only the emitted ops. One that it does not know gets a group as it stands, and
`staged_rules.py` warns of it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from planner.ir import Block, Function, Op, Region, Type, Value
from planner.ir.attributes import Opaque
from planner.ir.builder import Builder
from planner.ir.dialects import linalg, shaped
from planner.ir.rewriter import Rewriter
from planner.ir.types import INDEX, memref, tensor
from planner.targets.spyre.emit.splats import with_splats
from planner.targets.spyre.emit.staged_compute import Compute, Operand, computes, copy
from planner.targets.spyre.emit.views import access_tile, memory_view
from planner.targets.spyre.read import ktdp
from planner.targets.spyre.shapes import extents, is_tensor

UNIFORM = ("arith.constant", "tensor.empty", "tensor.splat")
"""The ops whose tensors are in no memory."""
Group = Compute | Op


def staged(kernel: Op) -> Op:
    """`kernel` is a function from `whole_kernel`, which loads and stores only whole views."""
    return replace(kernel, regions=(_Stager(kernel.regions[0]).region(),))


class _Stager:
    def __init__(self, body: Region) -> None:
        self._function = Function("", body)
        self._builder = Builder()
        self._builder.body.arguments += body.entry.arguments
        self._views: dict[Value, Value] = {}
        self._outputs: list[tuple[Value, Value]] = []
        self._spare: dict[Type, list[Value]] = defaultdict(list)
        self._scratch: set[Value] = set()
        self._pieces = _pieces(self._function)
        self._groups = [group for op in body.entry.ops[:-1] for group in self._groups_of(op)]
        self._inputs = dict(self._views)
        self._last_read = {
            value: number for number, group in enumerate(self._groups) for value in _reads(group)
        }
        self._last_read |= {value: len(self._groups) for value, _ in self._outputs}

    def region(self) -> Region:
        for number, group in enumerate(self._groups):
            if isinstance(group, Compute):
                self._compute(group, number)
            else:
                self._as_it_stands(group, number)
            for value in dict.fromkeys(_reads(group)):
                if self._last_read[value] == number and self._views.get(value) in self._scratch:
                    self._spare[self._views[value].type].append(self._views[value])
        for value, view in self._outputs:
            if self._views.get(value) is not view:
                stored = self._builder.new(value.type, value.name)
                self._views[stored] = view
                self._compute(copy(value, stored, _everything(value)), len(self._groups))
        self._builder.add(self._function.body.entry.ops[-1])
        return _without_unused(self._builder.body.region())

    # What the groups are.

    def _groups_of(self, op: Op) -> Iterator[Group]:
        producer = self._function.producer
        if op.name == "ktdp.load":
            self._views[op.result] = producer[op.operands[0]].operands[0]
        elif op.name == "ktdp.store":
            self._outputs.append((op.operands[0], producer[op.operands[1]].operands[0]))
        elif op.name == "linalg.generic" and self._starts_afresh(linalg.Structured(op)):
            yield from computes(linalg.Structured(op))
        elif op in self._pieces:
            yield self._pieces[op]
        elif op.name in UNIFORM or not any(map(is_tensor, (*_reads(op), *op.results))):
            if op.name != ktdp.ACCESS_TILE:
                self._builder.add(op)
        else:
            yield op

    def _starts_afresh(self, generic: linalg.Structured) -> bool:
        """It takes tensors only through `ins`. A constant start of a reduction is its identity."""
        allowed = UNIFORM if linalg.REDUCTION in generic.iterators else ("tensor.empty",)
        starts = [self._function.producer[value].name for value in generic.outputs]
        captured = (value for op in generic.body.ops for value in op.operands)
        return all(name in allowed for name in starts) and not any(map(is_tensor, captured))

    # How they are written.

    def _compute(self, compute: Compute, number: int) -> None:
        builder, output = self._builder, compute.output
        view = self._home(output.tensor, output.sizes[-1], number)
        # The scheduler pairs the n-th load with the n-th input, so constants come last.
        inputs = sorted(compute.inputs, key=lambda operand: operand.tensor not in self._views)
        read = [(self._input(operand), operand.index_map) for operand in inputs]
        name, type_ = output.tensor.name, tensor(output.sizes, output.element.type)
        written = [
            (builder.value("tensor.empty", (), type_, stem=f"{name}_init"), output.index_map)
        ]
        arguments = tuple(operand.element for operand in (*inputs, output))
        block = _renamed(Block(arguments, (*compute.ops, Op("linalg.yield", (compute.yielded,)))))
        iterators, attributes = compute.iterators, compute.attributes
        body = Region((block,))
        generic = linalg.generic(Builder(), read, written, iterators, body, attributes, name)
        # A cast's constant is not as wide as the lanes, so it stays a scalar.
        for op in with_splats(generic, {op.name for op in block.ops} - {"spyreop.numeric_cast"}):
            builder.add(op)
        builder.op("ktdp.store", [generic.result, self._tile(view, output.window, name)])

    def _input(self, operand: Operand) -> Value:
        value, window = operand.tensor, operand.window
        if value not in self._views:  # The same number throughout, so any part of it serves.
            maker, type_ = self._function.producer[value], tensor(operand.sizes, value.type.scalar)
            attributes = {
                key: Opaque(splat, type_) if isinstance(splat, Opaque) else splat
                for key, splat in maker.attributes.items()
            }
            return self._builder.value(maker.name, maker.operands, type_, attributes, value.name)
        if isinstance(operand.index_map.results[-1], int):
            window = (*window[:-1], range(extents(self._views[value])[-1]))
        return self._load(value, window)

    def _as_it_stands(self, op: Op, number: int) -> None:
        rewriter = Rewriter()
        for value in dict.fromkeys(_reads(op)):
            if value in self._views:
                rewriter.replace_uses(value, self._load(value, _everything(value)))
        self._builder.add(rewriter.apply(Region((Block((), (op,)),))).entry.ops[0])
        for result in filter(is_tensor, op.results):
            view = self._home(result, extents(result)[-1], number)
            tile = self._tile(view, _everything(result), result.name)
            self._builder.op("ktdp.store", [result, tile])

    def _home(self, value: Value, lanes: int, number: int) -> Value:
        """The view that holds a value which the group of this number writes."""
        if value not in self._views:
            type_ = memref((*extents(value)[:-1], lanes), value.type.scalar)
            # The caller may give an input's address for an output, as for a cache.
            is_in_use = any(
                view.type == type_ and self._last_read.get(held, 0) > number
                for held, view in self._inputs.items()
            )
            outputs = [view for stored, view in self._outputs if stored is value and not is_in_use]
            self._views[value] = outputs[0] if outputs else self._scratch_view(type_)
        return self._views[value]

    def _scratch_view(self, type_: Type) -> Value:
        if self._spare[type_]:
            return self._spare[type_].pop()
        name = f"scratch{len(self._scratch)}"
        address = self._builder.argument(INDEX, f"{name}_address")
        view = memory_view(self._builder, address, type_, {"planner.role": ktdp.SCRATCH}, name)
        self._scratch.add(view)
        return view

    def _load(self, value: Value, window: Sequence[range]) -> Value:
        tile = self._tile(self._views[value], window, value.name)
        type_ = tensor(extents(tile), value.type.scalar)
        return self._builder.value("ktdp.load", [tile], type_, stem=value.name)

    def _tile(self, view: Value, window: Sequence[range], name: str) -> Value:
        """Always a new one: the scheduler joins the groups that share a tile."""
        starts = [self._builder.constant(part.start) for part in window]
        return access_tile(self._builder, view, starts, tuple(map(len, window)), name)


def _pieces(function: Function) -> dict[Op, Compute]:
    """The ops that fill an empty tensor in turn, each as a copy into their last result."""
    chains: dict[Value, list[Op]] = {}
    for op in function.body.entry.ops:
        if op.name == "tensor.empty":
            chains[op.result] = []
        elif op.name == "tensor.insert_slice" and len(op.operands) == 2:
            before = op.operands[1]
            is_private = len(function.users[before]) == 1
            if before in chains and is_private and set(shaped.Window(op).strides) == {1}:
                chains[op.result] = [*chains.pop(before), op]
    copies = {}
    for whole, ops in chains.items():
        for op in ops:
            starts = (start for start in shaped.Window(op).offsets if isinstance(start, int))
            sizes = zip(starts, extents(op.operands[0]), strict=True)
            copies[op] = copy(op.operands[0], whole, [range(at, at + n) for at, n in sizes])
    return copies


def _everything(value: Value) -> list[range]:
    return [range(extent) for extent in extents(value)]


def _reads(group: Group) -> list[Value]:
    if isinstance(group, Compute):
        return [operand.tensor for operand in group.inputs]
    return [value for op in group.walk() for value in op.operands]


def _renamed(block: Block) -> Block:
    """A body with values of its own, since the bodies of two groups may come from one."""
    defined = (*block.arguments, *(result for op in block.ops for result in op.results))
    new = {value: replace(value) for value in defined}

    def own(values: Sequence[Value]) -> tuple[Value, ...]:
        return tuple(new.get(value, value) for value in values)

    ops = (replace(op, operands=own(op.operands), results=own(op.results)) for op in block.ops)
    return Block(own(block.arguments), tuple(ops))


def _without_unused(body: Region) -> Region:
    used = {value for op in body.walk() for value in op.operands}
    ops = (op for op in body.entry.ops if op.name not in UNIFORM or op.result in used)
    return Region((replace(body.entry, ops=tuple(ops)),))
