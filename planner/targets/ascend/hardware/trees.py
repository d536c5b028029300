"""Instructions as expression trees, written once by a rule, then priced and built as ops.

A rule returns trees whose leaves are its operands' registers and the source's scalars:

    vmul(In(0, 0), vbr(Const.of(2.0, "f32")), ALL)

Equal trees are one instruction. A subtree that reads no operand and no memory, as `vbr` and `ALL`
here, is *shared*: it becomes a form of its own, built once for all who need it, as far out as its
scalars allow. Registers carry no type; the emitter adds the free casts that each use asks for.

Every tree says whether it is `local`, which is to read an operand or memory, and has a `depth`:
how many blocks deep its innermost scalar is defined.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, Literal

from immutabledict import immutabledict

from planner.costs import Instruction
from planner.ir import Type, Value
from planner.ir.numbers import Float, Number, scalar_value
from planner.ir.slots import quick_init
from planner.targets.ascend.hardware.machine import element_type


@dataclass(frozen=True, eq=False, slots=True)
class Signature:
    """An op without its operands. Only `signature` makes one, so equal ones are one object.

    An operand is cast to its type, or taken as it is where that is None. Without a `price`, the op
    is free.
    """

    name: str
    operands: tuple[Type | None, ...]
    results: tuple[Type, ...]
    attributes: immutabledict[str, str]
    price: Instruction | None
    uses_memory: bool

    def __reduce__(self) -> tuple[Any, ...]:
        words = tuple(self.attributes.items())
        fields = (self.name, self.operands, self.results, words, self.price, self.uses_memory)
        return _interned, fields


def signature(
    name: str,
    operands: tuple[Type | None, ...],
    results: tuple[Type, ...],
    attributes: Mapping[str, str] | None = None,
    price: Instruction | None = None,
    *,
    uses_memory: bool = False,
) -> Signature:
    words = tuple(attributes.items()) if attributes else ()
    return _interned(name, operands, results, words, price, uses_memory)


@cache
def _interned(
    name: str,
    operands: tuple[Type | None, ...],
    results: tuple[Type, ...],
    words: tuple[tuple[str, str], ...],
    price: Instruction | None,
    uses_memory: bool,
) -> Signature:
    return Signature(name, operands, results, immutabledict(words), price, uses_memory)


@dataclass(frozen=True, slots=True)
class In:
    """A register of one of the forms that the recipe needs."""

    slot: int
    register: int
    local: ClassVar[bool] = True
    depth: ClassVar[int] = 0


@quick_init
@dataclass(frozen=True, slots=True)
class Const:
    """A scalar constant. `bits` is an integer's value or a float's encoding, so -0.0 is not 0.0."""

    bits: int
    element: str
    as_float: Float | None = field(default=None, compare=False)
    local: ClassVar[bool] = False
    depth: ClassVar[int] = 0

    @staticmethod
    def of(number: float, element: str) -> Const:
        type_ = element_type(element)
        if not type_.is_float:
            return Const(int(number), element)
        exact = scalar_value(number if isinstance(number, float) else float(number), type_)
        return Const(exact.bits, element, exact)

    @property
    def number(self) -> Number:
        return self.bits if self.as_float is None else self.as_float


@quick_init
@dataclass(frozen=True, slots=True)
class Given:
    """A value that the source computes, `depth` blocks deep.

    `formula` is how, for the sums and products that offsets are made of.
    """

    value: Value
    depth: int
    formula: OpNode | None = field(default=None, compare=False)
    local: ClassVar[bool] = False


@quick_init
@dataclass(frozen=True, slots=True)
class At:
    """A `part` of the address that is `row` strides and `column` elements past a step's own.

    It points to an `element`. Most loads and stores differ only in their address, so their trees
    leave it open, and only the chosen ones are `bound` to it.
    """

    row: int
    column: int
    element: str
    part: Literal["base", "offset", "pointer"]
    local: ClassVar[bool] = True
    depth: ClassVar[int] = 0


class OpNode:
    """One op, standing for its first result. A `salt` tells apart ops that must not merge."""

    __slots__ = ("_hash", "depth", "local", "operands", "salt", "shared", "signature")

    def __init__(self, signature: Signature, operands: tuple[Ref, ...], salt: int = 0) -> None:
        self.signature = signature
        self.operands = operands
        self.salt = salt
        self._hash = hash((signature, operands, salt))
        local, depth = signature.uses_memory, 0
        for operand in operands:
            local = local or operand.local
            if operand.depth > depth:
                depth = operand.depth
        self.local: bool = local
        self.depth: int = depth
        self.shared = not local and signature.price is not None

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, OpNode)
            and self._hash == other._hash
            and self.signature is other.signature
            and self.salt == other.salt
            and self.operands == other.operands
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return OpNode, (self.signature, self.operands, self.salt)

    def __repr__(self) -> str:
        return f"<{self.signature.name}>"

    def result(self, index: int) -> Ref:
        return Out(self, index) if index else self


@quick_init
@dataclass(frozen=True, slots=True)
class Out:
    """A later result of an op."""

    node: OpNode
    index: int

    @property
    def local(self) -> bool:
        return self.node.local

    @property
    def depth(self) -> int:
        return self.node.depth


Ref = In | Const | Given | At | OpNode | Out
Registers = Sequence[Ref | None]
"""A value's registers in some layout; None for one that nothing reads."""


class Recipe:
    """The trees of one lowering, with what they need: `slots` and `shared` nodes.

    `nodes` are its own ops, each after its operands. `own` is a shared node that it builds itself.
    """

    __slots__ = ("effects", "instructions", "nodes", "outputs", "shared", "slots")

    def __init__(
        self,
        outputs: Sequence[Registers],
        effects: Iterable[OpNode] = (),
        own: OpNode | None = None,
    ) -> None:
        self.outputs, self.effects = outputs, tuple(effects)
        walk = _Walk(own)
        for registers in (*outputs, self.effects):
            walk.visit(registers)
        self.nodes = tuple(walk.nodes)
        self.shared = tuple(walk.shared)
        self.slots = tuple(walk.slots)
        self.instructions = tuple([n.signature.price for n in self.nodes if n.signature.price])

    def bound(self, address: Callable[[At], Ref]) -> Recipe:
        """The same instructions, with the code of an address in place of each `At`."""
        nodes: dict[OpNode, OpNode] = {}

        def bind(ref: Ref) -> Ref:
            if type(ref) is At:
                return address(ref)
            if type(ref) is Out:
                return nodes.get(ref.node, ref.node).result(ref.index)
            return nodes.get(ref, ref) if type(ref) is OpNode else ref

        for node in self.nodes:
            nodes[node] = OpNode(node.signature, tuple(map(bind, node.operands)), node.salt)
        outputs = [[ref and bind(ref) for ref in registers] for registers in self.outputs]
        return Recipe(outputs, [nodes[node] for node in self.effects])


class _Walk:
    """Not a closure: a recursive one is a cycle, which only the garbage collector can free."""

    def __init__(self, own: OpNode | None) -> None:
        self._own = own
        self.nodes: dict[OpNode, None] = {}
        self.shared: dict[OpNode, None] = {}
        self.slots: dict[int, None] = {}

    def visit(self, refs: Iterable[Ref | None]) -> None:
        for ref in refs:
            node = ref.node if type(ref) is Out else ref
            if type(node) is In:
                self.slots[node.slot] = None
            elif type(node) is OpNode:
                if node.shared and node is not self._own:
                    self.shared[node] = None
                elif node not in self.nodes:
                    self.visit(node.operands)
                    self.nodes[node] = None
