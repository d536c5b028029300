"""A kernel: the functions of one file."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from planner.errors import InputError, Location, Notice, Source, suggest
from planner.ir.attributes import NO_ATTRIBUTES, Attributes, freeze_attributes
from planner.ir.calls import reachable
from planner.ir.function import Function
from planner.ir.ops import Op, Region
from planner.limits import Limits
from planner.text import write_whole

if TYPE_CHECKING:
    import networkx as nx


ALIAS = "builtin.alias"
"""The op that stands for a line such as `!row = tensor<64xf32>`, with its `definition`."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """What one file holds.

    `syntax` names the kind of file: `mlir`, `json`, and so on. `file` is all of an MLIR file, its
    alias definitions too, and `attributes` are whatever else its reader keeps.
    """

    target: str
    syntax: str
    source: Source
    functions: tuple[Function, ...]
    file: Region | None = None
    attributes: Attributes = NO_ATTRIBUTES
    warnings: tuple[Notice, ...] = ()
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        freeze_attributes(self, self.attributes)

    def __repr__(self) -> str:
        return f"<{self.target} kernel {self.source.name}>"

    @property
    def ops(self) -> tuple[Op, ...]:
        """An MLIR file's top-level ops."""
        written = self.file.entry.ops if self.file else ()
        return tuple(op for op in written if op.name != ALIAS)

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

    def function_at(self, location: Location | None) -> Function | None:
        """The function whose text holds a place."""
        if location is None or location.source is not self.source:
            return None
        starts = {f: f.location.offset for f in self.functions if f.location}
        before = [function for function, start in starts.items() if start <= location.offset]
        return max(before, key=starts.__getitem__, default=None)

    def callee(self, caller: Function, call: Op) -> Function | None:
        """The function that a call runs; None for an external one."""
        if "callee" not in call.attributes:
            return None
        named = self._by_name.get(str(call.attributes["callee"]), [])
        return min(named, key=lambda f: abs(f.module - caller.module), default=None)

    def selected(self, name: str | None) -> tuple[Function, ...]:
        """The named function and all that it calls; with no name, every function."""
        if name is None:
            return self.functions
        reached = set(reachable(self, [self.function(name)]))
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
        from planner.ir.dataflow import dataflow, frozen

        return frozen(dataflow(self.functions))
