"""Functions, and the kernel that holds them."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from planner.errors import InputError, Location, Notice, Source, suggest
from planner.ir.ops import Block, Op, Region, Value
from planner.ir.readonly import protect
from planner.ir.types import Type
from planner.limits import Limits
from planner.text import write_whole

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True, eq=False)
class Function:
    """A function with a body. `op` is the MLIR op that defines it, where there is one.

    `module` numbers the modules of a file, whose function names may repeat.
    """

    name: str
    body: Region
    result_types: tuple[Type, ...] = ()
    result_attributes: tuple[Mapping[str, Any], ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    public: bool = True
    location: Location | None = None
    op: Op | None = None
    module: int = 0

    def __post_init__(self) -> None:
        protect(self, self.attributes)

    def __repr__(self) -> str:
        return f"<function @{self.name}>"

    @property
    def arguments(self) -> tuple[Value, ...]:
        return self.body.entry.arguments

    def walk(self) -> Iterator[Op]:
        return self.body.walk()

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

    def parent(self, block: Block) -> Block | None:
        owner = self.owner[block]
        return None if owner is None else self.block_of[owner]


@dataclass(frozen=True, eq=False)
class Kernel:
    """What one file holds.

    `syntax` names the kind of file: `mlir`, `json`, and so on. Spans point into `source`.
    `ops` are an MLIR file's top-level ops, and `attributes` whatever else its reader keeps.
    """

    target: str
    syntax: str
    source: Source
    functions: tuple[Function, ...]
    ops: tuple[Op, ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    warnings: tuple[Notice, ...] = ()
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        protect(self, self.attributes)

    def __repr__(self) -> str:
        return f"<{self.target} kernel {self.source.name}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the text that the kernel was read from, so that `load` gives it back."""
        write_whole(path, self.source.original.text)

    def function(self, name: str) -> Function:
        names = [function.name for function in self.functions]
        name = name.removeprefix("@")
        if name not in names:
            message = f"{self.source.name} has no function @{name}"
            raise InputError(message, hint=suggest(name, names))
        return self.functions[names.index(name)]

    def callee(self, caller: Function, call: Op) -> Function | None:
        """The function that a call runs; None for an external one."""
        named = self._by_name.get(str(call.attributes.get("callee", "")), [])
        return min(named, key=lambda f: abs(f.module - caller.module), default=None)

    def selected(self, name: str | None) -> tuple[Function, ...]:
        """The named function and all that it calls; with no name, every function."""
        if name is None:
            return self.functions
        pending = [self.function(name)]
        reached = set(pending)
        for caller in pending:
            for op in caller.walk():
                if (callee := self.callee(caller, op)) and callee not in reached:
                    reached.add(callee)
                    pending.append(callee)
        return tuple(function for function in self.functions if function in reached)

    def entry_points(self, name: str | None) -> list[Function]:
        """What is launched: the named function, or all but the private ones that are called."""
        if name is not None:
            return [self.function(name)]
        called = {self.callee(caller, op) for caller in self.functions for op in caller.walk()}
        return [f for f in self.functions if f.public or f not in called] or list(self.functions)

    @cached_property
    def _by_name(self) -> dict[str, list[Function]]:
        named = defaultdict(list)
        for function in self.functions:
            named[function.name].append(function)
        return named

    @cached_property
    def graph(self) -> nx.DiGraph[str]:
        """The dataflow, frozen: a node for each value and for each op without a result."""
        from planner.ir.dataflow import dataflow

        return dataflow(self.functions)
