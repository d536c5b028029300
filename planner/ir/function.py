"""A function, and who defines, uses and holds what inside it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from planner.errors import Location
from planner.ir.attributes import NO_ATTRIBUTES, Attributes, freeze_attributes
from planner.ir.ops import Block, Op, Region, Value
from planner.ir.types import Type


@dataclass(frozen=True, eq=False)
class Function:
    """A function with a body. `op` is the MLIR op that defines it, where there is one.

    `module` numbers the modules of a file, whose function names may repeat.
    """

    name: str
    body: Region
    result_types: tuple[Type, ...] = ()
    result_attributes: tuple[Attributes, ...] = ()
    attributes: Attributes = NO_ATTRIBUTES
    public: bool = True
    location: Location | None = None
    op: Op | None = None
    module: int = 0

    def __post_init__(self) -> None:
        freeze_attributes(self, self.attributes)

    def __repr__(self) -> str:
        return f"<function @{self.name}>"

    @property
    def arguments(self) -> tuple[Value, ...]:
        return self.body.entry.arguments

    def walk(self) -> Iterator[Op]:
        return iter(self._ops)

    @cached_property
    def _ops(self) -> tuple[Op, ...]:
        return tuple(self.body.walk())

    @cached_property
    def owner(self) -> dict[Block, Op | None]:
        """Every block, outer ones first, with the op that holds it."""
        owners: dict[Block, Op | None] = dict.fromkeys(self.body.blocks)
        for op in self.walk():
            owners.update((block, op) for region in op.regions for block in region.blocks)
        return owners

    @cached_property
    def block_of(self) -> dict[Op | Value, Block]:
        """The block that holds each op and defines each value."""
        blocks: dict[Op | Value, Block] = {}
        for block in self.owner:
            blocks.update(dict.fromkeys(block.arguments, block))
            for op in block.ops:
                blocks[op] = block
                blocks.update(dict.fromkeys(op.results, block))
        return blocks

    @cached_property
    def producer(self) -> dict[Value, Op]:
        """The op behind each value that is not a block argument."""
        return {result: op for op in self.walk() for result in op.results}

    @cached_property
    def users(self) -> dict[Value, list[Op]]:
        """The ops that read each value, once for each operand; empty for an unread value."""
        users: dict[Value, list[Op]] = defaultdict(list)
        for op in self.walk():
            for operand in op.operands:
                users[operand].append(op)
        return users

    @cached_property
    def values(self) -> tuple[Value, ...]:
        """Every value, in source order."""
        values = [argument for block in self.body.blocks for argument in block.arguments]
        for op in self.walk():
            values += op.results
            values += [a for r in op.regions for block in r.blocks for a in block.arguments]
        return tuple(values)

    def enclosing(self, block: Block) -> Iterator[Op]:
        """The ops around a block, from the inside out."""
        while holder := self.owner[block]:
            yield holder
            block = self.block_of[holder]

    def parent(self, block: Block) -> Block | None:
        owner = self.owner[block]
        return None if owner is None else self.block_of[owner]
