"""Builds a recipe's trees as ops, with the casts and constants that they need."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from planner.errors import Location
from planner.ir import Block, Op, Type, Value
from planner.ir.attributes import NO_ATTRIBUTES
from planner.ir.builder import Builder
from planner.ir.dialects import arith
from planner.ir.rewriter import Rewriter
from planner.targets.ascend.emit.barriers import first_to_overtake
from planner.targets.ascend.facts.addresses import NO_EFFECTS, MemoryEffects
from planner.targets.ascend.facts.places import Place
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import CASTS, element_type, file_of, has_literals
from planner.targets.ascend.hardware.trees import Const, Given, In, OpNode, Out, Recipe, Ref

_SCALAR_STEMS = {"!pto.align": "align", "!pto.ptr": "at", "index": "offset"}

Built = Sequence[Value | None]
"""A value's registers; None for one that nothing reads."""


@dataclass
class _Constants:
    """Those that one isolated region can use: the source's own, and the new ones at its start."""

    known: dict[Const, Value] = field(default_factory=dict)
    builder: Builder = field(default_factory=Builder)


@dataclass(slots=True)
class _Trees:
    """The recipe that is being built. `built` starts with its shared nodes."""

    block: Block
    stem: str
    inputs: Mapping[int, Built]
    built: dict[OpNode, Built]
    access: MemoryEffects


class Assembler:
    """Each block has a cursor, where its new ops go, so hoisted code lands before the loop.

    `all_true` is the mask that stands for `isa.ALL`. `accesses` has each op that a recipe built,
    unless it uses memory and its step does not say which.
    """

    def __init__(self, rewriter: Rewriter, all_true: OpNode) -> None:
        self.accesses: dict[Op, MemoryEffects] = {}
        self._rewriter = rewriter
        self._all_true = all_true
        self._location: Location | None = None
        self._cursors: dict[Block, list[Op]] = {}
        self._before: dict[Op, list[Op]] = {}
        self._after: dict[Op, list[Op]] = {}
        self._constants = _Constants()
        self._scalars: dict[tuple[Block, OpNode], Built] = {}
        self._casts: dict[tuple[Block, Value, Type], Value] = {}

    def move_before(self, op: Op, block: Block) -> None:
        self._cursors[block] = self._before.setdefault(op, [])
        self._location = op.location

    def move_after(self, op: Op, block: Block) -> None:
        self._cursors[block] = self._after.setdefault(op, [])

    def add(self, op: Op, block: Block) -> None:
        self._cursors[block].append(op)

    def new(self, type_: Type, stem: str) -> Value:
        name = stem.replace("#", "_")  # `r#1` would be one of a group of results.
        return Value(name, type_, self._location, NO_ATTRIBUTES, True)

    def order_after(self, loads: Sequence[Op], store: Op) -> None:
        """Puts a barrier into a store's code, unless all of it waits for the code of the loads."""
        code = self._before
        producers = {result: op for ops in code.values() for op in ops for result in op.results}
        earlier = [op for load in loads for op in code.get(load, ())]
        position = first_to_overtake(code[store], earlier, producers)
        if position is not None:
            barrier = Op("pto.mem_bar", attributes={"kind": "VLD_VST"}, location=store.location)
            code[store].insert(position, barrier)

    def finish(self) -> None:
        """Hands the new ops to the rewriter."""
        for op, ops in self._before.items():
            if ops:
                self._rewriter.insert_before(op, ops)
        for op, ops in self._after.items():
            self._rewriter.insert_after(op, ops)

    @contextmanager
    def isolated(self, entry: Block) -> Iterator[None]:
        """For a region that sees no value from outside, and so has constants of its own."""
        outer, self._constants = self._constants, _Constants()
        yield
        self._rewriter.insert_at_start(entry, self._constants.builder.take())
        self._constants = outer

    def reuse(self, constant: arith.Constant) -> None:
        """A constant of the source that all later code in the isolated region can see."""
        value = constant.op.result
        if constant.scalar is not None and has_literals(value.type):
            self._constants.known.setdefault(Const.of(constant.scalar, value.type.name), value)

    def build(
        self,
        recipe: Recipe,
        block: Block,
        stem: str,
        inputs: Mapping[int, Built] | None = None,
        shared: Mapping[OpNode, Built] | None = None,
        access: MemoryEffects = NO_EFFECTS,
    ) -> list[Built]:
        """The recipe's outputs, given the registers of its slots and of its shared nodes."""
        trees = _Trees(block, stem, inputs or {}, dict(shared or {}), access)
        for node in recipe.nodes:
            is_scalar = not (node.local or node.shared)
            trees.built[node] = self._scalar(node, trees) if is_scalar else self._op(node, trees)
        return [[self._value(ref, trees) for ref in refs] for refs in recipe.outputs]

    def cast(self, value: Value | None, type_: Type | None, block: Block) -> Value:
        """A register as another type. Any other value, or one for no type, stays as it is."""
        assert value is not None, "a register that was thought dead is read"
        file = None if type_ is None or value.type is type_ else file_of(type_)
        if type_ is None or file is None:
            return value
        key = block, value, type_
        if key not in self._casts:
            cast = self._casts[key] = self.new(type_, value.name)
            self.add(Op(CASTS[file], (value,), (cast,), NO_ATTRIBUTES, (), self._location), block)
        return self._casts[key]

    def _scalar(self, node: OpNode, trees: _Trees) -> Built:
        """Scalar arithmetic is built once in a block, whichever recipes ask for it."""
        key = trees.block, node
        if key not in self._scalars:
            self._scalars[key] = self._op(node, trees)
        return self._scalars[key]

    def cast_bases(self, recipe: Recipe, place: Place) -> None:
        """Before their loops: PTOAS makes no access post-update whose base is made in the loop."""
        for node in recipe.nodes:
            if not node.local and _is_cast_base(node) and (place.block, node) not in self._scalars:
                home = place
                while home.outer is not None and node.depth < home.depth:
                    home = home.outer
                if home is not place:
                    cast = self.build(Recipe([[node]]), home.block, "at")[0]
                    self._scalars[place.block, node] = cast

    def _op(self, node: OpNode, trees: _Trees) -> Built:
        signature, stem = node.signature, trees.stem
        if node.shared and node == isa.ALL:
            signature, stem = self._all_true.signature, "all"
        operands = []
        for ref, wanted in zip(node.operands, signature.operands, strict=True):
            value = self._value(ref, trees)
            if value is None or value.type is not wanted:
                value = self.cast(value, wanted, trees.block)
            operands.append(value)
        results: tuple[Value, ...] = ()
        for type_ in signature.results:
            name = stem if file_of(type_) else _SCALAR_STEMS.get(type_.name, "n")
            results += (self.new(type_, name),)
        op = Op(signature.name, tuple(operands), results, signature.attributes, (), self._location)
        self._cursors[trees.block].append(op)
        if not signature.uses_memory:
            self.accesses[op] = NO_EFFECTS
        elif any(trees.access):
            self.accesses[op] = trees.access
        return results

    def _value(self, ref: Ref | None, trees: _Trees) -> Value | None:
        if isinstance(ref, OpNode):  # A `match` takes twice as long, on every operand.
            return trees.built[ref][0]
        if isinstance(ref, In):
            return trees.inputs[ref.slot][ref.register]
        if isinstance(ref, Const):
            return self._constant(ref)
        if isinstance(ref, Out):
            return trees.built[ref.node][ref.index]
        return ref.value if isinstance(ref, Given) else None

    def _constant(self, constant: Const) -> Value:
        known, builder = self._constants.known, self._constants.builder
        value = known.get(constant)
        if value is None:
            value = builder.constant(constant.number, element_type(constant.element))
            known[constant] = value
        return value


def _is_cast_base(ref: Ref) -> bool:
    """Whether it is a pointer or a memref of the source, under one cast or more."""
    if not isinstance(ref, OpNode) or ref.signature.name != "pto.castptr":
        return False
    return isinstance(ref.operands[0], Given) or _is_cast_base(ref.operands[0])
