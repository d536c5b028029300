"""Structured control flow. `joins.py` says which values meet across it."""

from __future__ import annotations

from planner.ir.dialects.view import DYNAMIC, Entry, View
from planner.ir.ops import Block, Op, Region, Value

BRANCHES = ("scf.if", "scf.index_switch", "scf.execute_region")
"""The ops that run at most one of their regions, once."""


def is_loop(op: Op | None) -> bool:
    return op is not None and op.name in (*For.NAMES, *While.NAMES)


def yielded(block: Block) -> tuple[Value, ...]:
    return block.terminator.operands if block.terminator else ()


class For(View):
    """`scf.for %counter = %lower to %upper step %step iter_args(%carried = %initial)`"""

    NAMES = ("scf.for",)
    FIRST_INITIAL = 3
    UNSIGNED = "unsignedCmp"
    """The attribute of a loop that compares its counter with its upper bound as unsigned."""

    @property
    def is_unsigned(self) -> bool:
        return self.UNSIGNED in self.op.attributes

    @property
    def bounds(self) -> tuple[Value, ...]:
        """Lower, upper and step."""
        return self.op.operands[: self.FIRST_INITIAL]

    @property
    def lower(self) -> Value:
        return self.op.operands[0]

    @property
    def upper(self) -> Value:
        return self.op.operands[1]

    @property
    def step(self) -> Value:
        return self.op.operands[2]

    @property
    def initial(self) -> tuple[Value, ...]:
        return self.op.operands[self.FIRST_INITIAL :]

    @property
    def region(self) -> Region:
        return self.op.regions[0]

    @property
    def body(self) -> Block:
        return self.region.entry

    @property
    def counter(self) -> Value:
        return self.body.arguments[0]

    @property
    def carried(self) -> tuple[Value, ...]:
        return self.body.arguments[1:]


class Parallel(View):
    """`scf.parallel (%i, ...) = (%lower, ...) to (%upper, ...) step (%step, ...) init (...)`

    Its body ends in `scf.reduce`, which has an operand and a region for each result. Older
    versions of MLIR have one `scf.reduce` for each.
    """

    NAMES = ("scf.parallel",)

    @property
    def region(self) -> Region:
        return self.op.regions[0]

    @property
    def rank(self) -> int:
        return len(self.region.entry.arguments)

    @property
    def bounds(self) -> list[tuple[Value, ...]]:
        """The lower bounds, the upper bounds and the steps."""
        return [self.op.operands[n * self.rank : (n + 1) * self.rank] for n in range(3)]

    @property
    def initial(self) -> tuple[Value, ...]:
        return self.op.operands[3 * self.rank :]

    @property
    def reductions(self) -> list[tuple[Value, Region]]:
        """For each result, what a trip gives, and the region that makes one value of two."""
        ends = [op for op in self.region.entry.ops if op.name == "scf.reduce"]
        return [pair for end in ends for pair in zip(end.operands, end.regions, strict=False)]


class Forall(View):
    """`scf.forall (%i, ...) in (%upper, ...) shared_outs(%shared = %initial, ...)`

    It may also have bounds as `scf.parallel` has. Its body ends in `scf.forall.in_parallel`.
    """

    NAMES = ("scf.forall",)
    LISTS = ("staticLowerBound", "staticUpperBound", "staticStep")

    @property
    def region(self) -> Region:
        return self.op.regions[0]

    @property
    def bounds(self) -> list[list[Entry]]:
        """The lower bounds, the upper bounds and the steps."""
        dynamic = iter(self.op.operands)
        lists = (self.op.attributes[name] for name in self.LISTS)
        return [[next(dynamic) if item == DYNAMIC else item for item in items] for items in lists]

    @property
    def shared(self) -> tuple[Value, ...]:
        return self.region.entry.arguments[len(self.bounds[0]) :]

    @property
    def initial(self) -> tuple[Value, ...]:
        return self.op.operands[len(self.op.operands) - len(self.shared) :]


class While(View):
    """`before` ends in `scf.condition`, and `after` runs while that holds."""

    NAMES = ("scf.while",)

    @property
    def initial(self) -> tuple[Value, ...]:
        return self.op.operands

    @property
    def before(self) -> Region:
        return self.op.regions[0]

    @property
    def after(self) -> Region:
        return self.op.regions[1]


class If(View):
    NAMES = ("scf.if",)

    @property
    def condition(self) -> Value:
        return self.op.operands[0]

    @property
    def then(self) -> Region:
        return self.op.regions[0]

    @property
    def otherwise(self) -> Region | None:
        return self.op.regions[1] if len(self.op.regions) > 1 else None


class IndexSwitch(View):
    """Its regions are those of the cases, then the default."""

    NAMES = ("scf.index_switch",)

    @property
    def selector(self) -> Value:
        return self.op.operands[0]

    @property
    def cases(self) -> dict[int, Region]:
        return dict(zip(self.op.attributes["cases"], self.op.regions[:-1], strict=True))

    @property
    def default(self) -> Region:
        return self.op.regions[-1]
