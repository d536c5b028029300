"""Values, ops, blocks and regions.

An op of a dialect that we know has one form, however its source spelled it: the operands and
attributes of MLIR's generic form. `dialects/` has views that give those their names.

All of these compare by identity, never change, and point only downwards, so a kernel pickles
without deep recursion. `Function` answers the upward questions: who defines a value, who uses it,
what holds an op. `Builder` makes new ops, and `Rewriter` a changed copy of old ones.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from planner.errors import Location
from planner.ir.attributes import NO_ATTRIBUTES, Attributes, freeze_attributes
from planner.ir.slots import quick_init
from planner.ir.types import Type


@quick_init
@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """`name` is the source's, without `%`; result 1 of `%r:2` is `r#1`. Names may repeat.

    The name of a value that `is_new` is only a stem, which the printer makes legal and unique.
    """

    name: str
    type: Type
    location: Location | None = None
    attributes: Attributes = NO_ATTRIBUTES
    is_new: bool = False

    def __post_init__(self) -> None:
        if self.attributes is not NO_ATTRIBUTES:
            freeze_attributes(self, self.attributes)

    def __repr__(self) -> str:
        return f"%{self.name}"


class Successor(NamedTuple):
    """A branch target: a block's label and the values passed to it, the last of the operands."""

    label: str
    operands: tuple[Value, ...]


class Span(NamedTuple):
    """Characters `start` to `end` (exclusive) of the source text."""

    start: int
    end: int


class Clause(NamedTuple):
    """A bracketed list in an op's custom form: `ins(%a : T)`, `sizes: [4, %n]` or `[%offset]`.

    The keyword is empty for a bare list. An item is a Value, an attribute, or its source text.
    """

    keyword: str
    items: tuple[Any, ...]


class Spelling(NamedTuple):
    """How the source wrote an op. Only `ir/` and a target's `read/` look at this.

    It serves to print an op as it came, and to read a dialect that `ir/` does not know. `words`
    are the bare keywords and literals of a custom form, such as "PAT_ALL". `mentions` are the
    places where the op's own text names one of `values`: its operands as they were read, then
    the block arguments that it declares. `regions` has the place of each region, braces included,
    and `results` the names that stand before `name_at`.
    """

    text: str
    span: Span
    name_at: int
    values: tuple[Value, ...] = ()
    mentions: tuple[tuple[tuple[int, int], Value], ...] = ()
    regions: tuple[Span, ...] = ()
    results: tuple[str, ...] = ()
    is_generic: bool = False
    words: tuple[Any, ...] = ()
    clauses: tuple[Clause, ...] = ()
    types: tuple[Type, ...] = ()
    """Those written after the colon, up to any arrow."""

    def clause(self, keyword: str) -> tuple[Any, ...] | None:
        return next((c.items for c in self.clauses if c.keyword == keyword), None)


@quick_init
@dataclass(frozen=True, eq=False, slots=True)
class Op:
    """One operation. `leading` is the white space and comments before it in the source."""

    name: str
    operands: tuple[Value, ...] = ()
    results: tuple[Value, ...] = ()
    attributes: Attributes = NO_ATTRIBUTES
    regions: tuple[Region, ...] = ()
    location: Location | None = None
    successors: tuple[Successor, ...] = ()
    spelling: Spelling | None = None
    leading: str | None = None

    def __post_init__(self) -> None:
        freeze_attributes(self, self.attributes)

    def __repr__(self) -> str:
        return f"<{self.name} at {self.location}>"

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def dialect(self) -> str:
        return self.name.partition(".")[0]

    @property
    def is_terminator(self) -> bool:
        is_exit = self.name.endswith((".yield", ".return")) or self.name == "scf.condition"
        return is_exit or bool(self.successors)

    def with_leading(self, leading: str | None) -> Op:
        """As `dataclasses.replace`, which is too slow to use on every op of a kernel."""
        return Op(
            self.name,
            self.operands,
            self.results,
            self.attributes,
            self.regions,
            self.location,
            self.successors,
            self.spelling,
            leading,
        )

    def walk(self) -> Iterator[Op]:
        """This op and all inside it, in source order."""
        yield self
        for region in self.regions:
            yield from region.walk()


class Label(NamedTuple):
    """How the source opened a block: `text` is `^name(arguments):`, and declares `arguments`."""

    leading: str
    text: str
    arguments: tuple[Value, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Block:
    arguments: tuple[Value, ...] = ()
    ops: tuple[Op, ...] = ()
    label: str = ""
    spelling: Label | None = None

    def __repr__(self) -> str:
        return f"<block ^{self.label} of {len(self.ops)} ops>"

    @property
    def terminator(self) -> Op | None:
        """None where the custom form leaves an empty `scf.yield` unwritten."""
        return self.ops[-1] if self.ops and self.ops[-1].is_terminator else None


@dataclass(frozen=True, eq=False, slots=True)
class Region:
    """`trailing` is the white space and comments before its closing brace in the source."""

    blocks: tuple[Block, ...]
    trailing: str | None = None

    @property
    def entry(self) -> Block:
        return self.blocks[0]

    def walk(self) -> Iterator[Op]:
        """Not recursive, since an op would then pass through a generator for each one around it."""
        pending = [iter(block.ops) for block in reversed(self.blocks)]
        while pending:
            for op in pending[-1]:
                yield op
                if op.regions:
                    inner = [iter(block.ops) for region in op.regions for block in region.blocks]
                    pending += reversed(inner)
                    break
            else:
                pending.pop()


def defined_in(op: Op) -> set[Value]:
    """Its results, and every result and block argument inside it."""
    values: set[Value] = set()
    for inner in op.walk():
        values.update(inner.results)
        for region in inner.regions:
            values.update(value for block in region.blocks for value in block.arguments)
    return values
