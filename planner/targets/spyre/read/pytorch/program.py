"""A traced model, in one form whether it comes from a module or from a `.pt2` file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_aggregate

UNNAMED = "kernel"
"""The name of an exported program, which does not record its module's class."""
SCOPES = ("wrap_with_set_grad_enabled", "wrap_with_autocast")
"""Ops that run a graph once, under a mode that its ops already show."""


class Role(Enum):
    INPUT = auto()
    WEIGHT = auto()
    """A parameter, or a buffer of `state_dict()`."""
    TABLE = auto()
    """A buffer that is not persistent."""
    LITERAL = auto()
    """Any other tensor that the model holds or writes out."""


@dataclass
class Argument:
    """A placeholder. Arguments with equal `memory` are one tensor under several names.

    A `passed` one is an argument of the call, and so an input of the kernel even if unread.
    """

    node: Node
    name: str
    role: Role
    passed: bool = False
    memory: Hashable = None
    contents: Any = None


@dataclass
class Program:
    """`graph` has no scopes, and each node has an example of its result in `meta["val"]`."""

    name: str
    graph: Graph
    arguments: Sequence[Argument]

    def tied(self) -> list[list[Argument]]:
        """The names of each tensor that has several. Those of literals, made up, come last."""
        groups = defaultdict(list)
        for argument in sorted(self.arguments, key=lambda argument: argument.role is Role.LITERAL):
            if argument.memory is not None:
                groups[argument.memory].append(argument)
        return [group for group in groups.values() if len(group) > 1]


def finish(
    graph: Graph, arguments: Sequence[Argument], results: Sequence[Any], targets: Sequence[Any]
) -> None:
    """Ends a graph. A result whose target is an argument's name is written to that argument.

    That is how a program without in-place ops, as `run_decompositions` gives, changes its state.
    """
    nodes = {argument.name: argument.node for argument in arguments}
    returned = []
    for result, target in zip(results, targets, strict=True):
        if target is None:
            returned.append(result)
        else:
            write = graph.call_function(torch.ops.aten.copy_.default, (nodes[target], result))
            write.meta["val"] = nodes[target].meta["val"]
    graph.output(returned)


def join(group: Sequence[Argument]) -> None:
    """Makes the graph read a tied tensor under its first name only."""
    for other in group[1:]:
        other.node.replace_all_uses_with(group[0].node)


def untie(group: Sequence[Argument]) -> None:
    """Lets each module read a tied weight under its own name, so that each can have its layout."""
    by_owner = {a.name.rpartition(".")[0]: a.node for a in group if a.role is not Role.LITERAL}
    for reader in list(group[0].node.users):
        modules = [path for path, _ in reader.meta.get("nn_module_stack", {}).values()]
        if modules and modules[-1] in by_owner:
            reader.replace_input_with(group[0].node, by_owner[modules[-1]])


def op_name(op: Any) -> str:
    """`aten.add` for any overload of it."""
    return str(getattr(op, "overloadpacket", None) or getattr(op, "__name__", op))


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_aggregate(tree, found.append)
    return found
