"""The one vocabulary that every input is read into, and that the rules are written for.

A graph's `transpose`, a `linalg.transpose` and a `tt.trans` all become a `Transposing`.
This function

    func.func @f(%x: tensor<4x64xf16>) -> tensor<64x4xf16>        y = transpose(exp(x))

is, whichever way it came,

    Source(x, STANDARD@1)   Elementwise(exp, x)   Transposing(e, (1, 0))   Sink(y, STANDARD@1)

A reader says only what an op computes. `rules/outlining.py` says in which layouts that is legal.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from planner.errors import Notice
from planner.ir import Block, Op, Value
from planner.ir.joins import Join
from planner.targets.spyre.layouts.names import Layout
from planner.targets.spyre.layouts.orders import Outermost
from planner.targets.spyre.layouts.spaces import Space
from planner.targets.spyre.terms import Term, Terms

HALVES = ("f16", "!spyreop.df16")
FLOATS = (*HALVES, "f32")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
REDUCTIONS = ("sum", "mean", "max", "min", "prod", "exx2")


class Row(NamedTuple):
    """An element-wise op called NAME.

    `intrinsic` are the types at which it is `spyreop.NAME`, and `is_math` says that it is
    `math.NAME`. Either is enough for it to be read from a graph or from MLIR, planned and emitted.
    An op with neither has its instructions in `fusion/patterns.py`.
    """

    arity: int = 1
    needs_floats: bool = True
    intrinsic: tuple[str, ...] = ()
    is_math: bool = False


ELEMENTWISE: dict[str, Row] = {
    "exp": Row(intrinsic=FLOATS, is_math=True),
    "sqrt": Row(intrinsic=FLOATS, is_math=True),
    "rsqrt": Row(intrinsic=FLOATS, is_math=True),
    "reciprocal": Row(intrinsic=FLOATS),
    "sigmoid": Row(intrinsic=FLOATS),
    **dict.fromkeys(("log", "log1p", "tanh", "erf", "sin", "cos", "floor"), Row(is_math=True)),
    **dict.fromkeys(("silu", "gelu", "softplus", "pow", "layernormscale"), Row()),
    **dict.fromkeys(("cast", "neg", "abs", "relu", "square", "clamp", "not"), Row(1, False)),
    **dict.fromkeys(("add", "sub", "mul", "maximum", "minimum", "and", "or"), Row(2, False)),
    **dict.fromkeys(COMPARISONS, Row(2, False)),
    "div": Row(2),
    "where": Row(3, False),
    "layernormnorm": Row(5),
}


class Slot(NamedTuple):
    """The place of one operand in the source."""

    op: Op
    position: int


@dataclass(frozen=True, eq=False)
class Source:
    """A value that arrives in one of `layouts`: an argument, a load, or an unplanned op's result.

    At a boundary the layouts are the user's, unless a study frees them.
    """

    value: Value
    layouts: Sequence[Layout]
    op: Op | None = None
    is_boundary: bool = False
    outermost: Outermost = ()


@dataclass(frozen=True, eq=False)
class Sink:
    """A value that leaves in one of `layouts`. A store is a step of the plan; a return is not."""

    name: str
    value: Value
    slot: Slot
    layouts: Sequence[Layout]
    is_boundary: bool = False
    is_store: bool = False
    outermost: Outermost = ()


@dataclass(frozen=True, eq=False)
class Unplanned:
    """An op of the source that stays as it is, so only what it takes and gives is planned."""

    ends: Sequence[Source | Sink]
    warning: Notice | None = None


@dataclass(frozen=True, eq=False)
class Yields:
    """The body of an unplanned `linalg.generic`, which still needs the `scalars` that it yields."""

    body: Block
    scalars: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Elementwise:
    """`otherwise` takes its place if no instruction computes the term at its type."""

    term: Term
    otherwise: Unplanned | None = None


@dataclass(frozen=True, eq=False)
class TwoSums:
    """A body that adds up two totals from 0, over `count` elements. They may be one `exx2`."""

    body: Block
    count: int


@dataclass(frozen=True, eq=False)
class TensorOp:
    """`op` is the source's own, and `operands` are the tensors that it reads, in its order."""

    op: Op
    operands: tuple[Value, ...]
    results: tuple[Value, ...]

    @property
    def result(self) -> Value:
        return self.results[0]


@dataclass(frozen=True, eq=False)
class Reshaping(TensorOp):
    """The same elements in the same row-major order."""


@dataclass(frozen=True, eq=False)
class Transposing(TensorOp):
    permutation: Sequence[int]


class Cut(NamedTuple):
    """`start` is only a divisor of the true start where that is found at run time.

    A `step` that is found at run time is None.
    """

    start: int
    step: int | None


@dataclass(frozen=True, eq=False)
class Slice(TensorOp):
    cuts: Mapping[int, Cut]


@dataclass(frozen=True, eq=False)
class Concatenation(TensorOp):
    axis: int


@dataclass(frozen=True, eq=False)
class Gather(TensorOp):
    """The operands are a table and indices."""

    axis: int


@dataclass(frozen=True, eq=False)
class IndexPut(TensorOp):
    """The operands are a cache, a vector of indices, and the rows that go there along `axis`.

    It `is_in_place` if nothing needs the old cache afterwards.
    """

    axis: int
    is_in_place: bool


@dataclass(frozen=True, eq=False)
class Iota(TensorOp):
    axis: int


@dataclass(frozen=True, eq=False)
class Barrier(TensorOp):
    """An op of a graph that has no rule. `arguments` is a JSON object, as text."""

    name: str
    arguments: str


@dataclass(frozen=True, eq=False)
class HostOp(Barrier):
    """An op that the graph leaves to the host."""


@dataclass(frozen=True, eq=False)
class Matmul(TensorOp):
    """Two factors, plus a third operand if there is one. Each element sums `depth` products.

    `sticks` has the dimension of each factor that its stick must be on: K for A, and N for B.
    """

    sticks: tuple[int, int]
    depth: int
    scalars: tuple[Value, ...] = ()


@dataclass(frozen=True, eq=False)
class Reduction(TensorOp):
    """`kind` is one of `REDUCTIONS`. The axis stays, at extent 1."""

    kind: str
    axis: int


@dataclass(frozen=True, eq=False)
class Loops(TensorOp):
    """A broadcast, a copy, or a reduction whose body the source spells out."""

    space: Space


@dataclass(frozen=True, eq=False)
class LoopsWithBody(Loops):
    """A `linalg.generic`, whose maps can be rewritten. It reads the operands at `positions`.

    `scalars` are the planned values that it yields. One that `can_grow` may run over padding.
    """

    body: Block
    positions: tuple[int, ...]
    scalars: tuple[Value, ...]
    can_grow: bool


Viewing = Reshaping | Transposing | Slice
Indexing = Gather | IndexPut
Computation = Viewing | Concatenation | Indexing | Iota | Barrier | Matmul | Reduction | Loops
SpyreOp = Source | Sink | Join | Unplanned | Yields | Elementwise | TwoSums | Computation


@dataclass
class SpyreFunction:
    """One function in this vocabulary, each op after those that give its operands (joins aside).

    A *stand-in* is a value of the source with more known of its lanes: the width of a mask, or
    that it is an EXX2 pair. `has_hints` says that MLIR text asks for a stagger or a packing.
    """

    terms: Terms
    ops: list[SpyreOp] = field(default_factory=list)
    stand_ins: dict[Value, Value] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
    has_hints: bool = False

    def planned(self, value: Value) -> Value:
        return self.stand_ins.get(value, value)


def origin(value: Value) -> Value:
    """The source's own value behind a stand-in."""
    source: Value = value.attributes.get("stands_for", value)
    return source


def no_rule(name: str, op: Op) -> Notice:
    return Notice(f"{name} has no rule: it is a barrier that takes and gives STANDARD", op.location)
