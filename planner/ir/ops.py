"""Values, ops, blocks and regions.

They compare by identity and point only downwards, so a kernel pickles without deep recursion.
`Function` answers the upward questions: who defines a value, who uses it, what holds an op.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from planner.errors import Location
from planner.ir.readonly import protect
from planner.ir.types import Type


class Span(NamedTuple):
    """Characters `start` to `end` (exclusive) of the source text."""

    start: int
    end: int


NO_SPAN = Span(0, 0)


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """`name` is the source's, without `%`; result 1 of `%r:2` is `r#1`. Names may repeat."""

    name: str
    type: Type
    location: Location | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        protect(self, self.attributes)

    def __repr__(self) -> str:
        return f"%{self.name}"


class Clause(NamedTuple):
    """A bracketed list in an op's custom form: `ins(%a : T)`, `sizes: [4, %n]` or `[%offset]`.

    The keyword is empty for a bare list. An item is a Value, an int, or its source text.
    """

    keyword: str
    items: tuple[Value | int | str, ...]


class Successor(NamedTuple):
    """A branch target: a block's label and the values passed to it."""

    label: str
    operands: tuple[Value, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Op:
    """One operation. `operands` are in the order written.

    `words` are the bare keywords and literals of a custom form, such as "PAT_ALL".
    """

    name: str
    operands: tuple[Value, ...] = ()
    results: tuple[Value, ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    regions: tuple[Region, ...] = ()
    location: Location | None = None
    words: tuple[Any, ...] = ()
    clauses: tuple[Clause, ...] = ()
    successors: tuple[Successor, ...] = ()
    span: Span = NO_SPAN
    generic: bool = False

    def __post_init__(self) -> None:
        protect(self, self.attributes)

    def __repr__(self) -> str:
        return f"<{self.name} at {self.location}>"

    @property
    def result(self) -> Value:
        return self.results[0]

    def clause(self, keyword: str) -> tuple[Value | int | str, ...] | None:
        return next((c.items for c in self.clauses if c.keyword == keyword), None)

    def walk(self) -> Iterator[Op]:
        """This op and all inside it, in source order."""
        yield self
        for region in self.regions:
            yield from region.walk()


@dataclass(frozen=True, eq=False, slots=True)
class Block:
    """`header` spans `^label(arguments):` where the source writes one."""

    arguments: tuple[Value, ...] = ()
    ops: tuple[Op, ...] = ()
    label: str = ""
    header: Span | None = None

    def __repr__(self) -> str:
        return f"<block ^{self.label} of {len(self.ops)} ops>"


@dataclass(frozen=True, eq=False, slots=True)
class Region:
    """`span` includes the braces."""

    blocks: tuple[Block, ...]
    span: Span = NO_SPAN

    @property
    def entry(self) -> Block:
        return self.blocks[0]

    def walk(self) -> Iterator[Op]:
        for block in self.blocks:
            for op in block.ops:
                if op.regions:
                    yield from op.walk()
                else:
                    yield op
