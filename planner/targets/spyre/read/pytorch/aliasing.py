"""Ops that write in place, and the views through which they do it.

A graph has only values. So a write gives the whole tensor a new value, and a view that was taken
before it is taken again:

    row = cache[1]          row = slice(cache)
    row.mul_(2)             new = concat(slice(cache), mul(row, 2), slice(cache))
    return cache.T          return transpose(new)

PyTorch's own pass for this needs a second trace, and fails on a Hugging Face static cache.
"""

from __future__ import annotations

import operator
from functools import cache
from typing import Any

import torch
from torch.fx import Graph, Node

from planner.targets.spyre.read import aten
from planner.targets.spyre.read.pytorch.movement import slice_scatter
from planner.targets.spyre.read.pytorch.program import leaves, op_name
from planner.targets.spyre.read.pytorch.writer import GraphWriter, Tensor

_DROPOUTS = ("aten.dropout", "aten.feature_dropout")


def named_arguments(op: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    names = (argument.name for argument in op._schema.arguments)
    return dict(zip(names, args, strict=False)) | dict(kwargs)


def written(node: Node) -> list[Node]:
    """The operands whose elements a node changes."""
    op = node.target
    if not isinstance(op, torch._ops.OpOverload) or not op._schema.is_mutable:
        return []
    if _only_relabels(op):
        return []
    given = named_arguments(op, node.args, node.kwargs)
    changed = [given.get(a.name) for a in op._schema.arguments if a.is_write]
    return [leaf for leaf in leaves(changed) if isinstance(leaf, Node)]


def _only_relabels(op: Any) -> bool:
    """As `unsqueeze_` does."""
    return torch.Tag.inplace_view in op.tags and not op_name(op).startswith(
        ("aten.resize", "aten.set")
    )


@cache
def without_writes(op: Any) -> Any:
    """`aten.add.Tensor` for `aten.add_.Tensor` and `aten.add.out`; the op itself if it has none."""
    if getattr(op, "namespace", None) != "aten" or not op._schema.is_mutable:
        return op

    def signature(overload: Any) -> list[tuple[str, str]]:
        return [(a.name, str(a.type)) for a in overload._schema.arguments if not a.is_out]

    name = op.overloadpacket.__name__
    name = f"__{name[3:]}" if name.startswith("__i") else name.removesuffix("_")
    packet = getattr(torch.ops.aten, name, None)
    for overload in packet.overloads() if packet else ():
        other = aten.find(name, overload)
        if not other._schema.is_mutable and signature(other) == signature(op):
            return other
    return op


def viewed(node: Node) -> Node | None:
    """The operand whose memory a node's result is in."""
    op, first = node.target, next(iter(node.args), None)
    if changed := written(node):
        returned = [result.alias_info for result in op._schema.returns]
        return changed[0] if len(returned) == 1 and returned[0] else None
    if not isinstance(first, Node):
        return None
    if op is operator.getitem:
        if changed := written(first):
            is_out = first.target._schema.returns[node.args[1]].alias_info
            return changed[node.args[1]] if is_out else None
        return first if viewed(first) else None
    return first if isinstance(op, torch._ops.OpOverload) and _is_view(node, first) else None


def _is_view(node: Node, operand: Node) -> bool:
    """Some ops copy only when they must."""
    op, name = node.target, op_name(node.target)
    old, new = operand.meta.get("val"), node.meta.get("val")
    if not isinstance(old, torch.Tensor):
        return False
    arguments = named_arguments(op, node.args, node.kwargs)
    if name in ("aten.to", "aten.type_as", "aten.contiguous"):
        is_same = (old.dtype, old.stride()) == (new.dtype, new.stride())
        return is_same and not arguments.get("copy")
    if name in _DROPOUTS:
        return not (arguments["train"] and arguments["p"])
    if name in ("aten.reshape", "aten.reshape_as", "aten.flatten", "aten.ravel"):
        example = torch.empty_strided(old.shape, old.stride(), device="meta")
        return example.reshape(new.shape)._base is example
    return bool(op.is_view or _only_relabels(op))


class Aliases:
    """`bases` has the tensor that each view is of, through any other views."""

    def __init__(self, graph: Graph) -> None:
        self.bases: dict[Node, Node] = {}
        self.operands: dict[Node, Node] = {}
        targets = [target for node in graph.nodes for target in written(node)]
        for node in graph.nodes if targets else ():
            if operand := viewed(node):
                if written(node) and written(operand):  # Keeps a run of writes from nesting.
                    operand = self.operands.get(operand, operand)
                self.operands[node], self.bases[node] = operand, self.base(operand)
        self.changed = {self.base(target) for target in targets}

    def base(self, node: Node) -> Node:
        return self.bases.get(node, node)


def write_through(w: GraphWriter, view: Tensor, new: Tensor, blank: Tensor, old: Tensor) -> Tensor:
    """`old` with `new` in the place that `view`, which was taken of `blank`, has in it."""

    def of_old(x: Tensor) -> Tensor:
        if x is blank:
            return old
        return w.add(x.op or "", *map(of_old, x.inputs), dtype=x.dtype, **x.attrs)

    while view is not blank:
        attrs = view.attrs
        if view.op == "reshape":
            new = w.reshape(new, view.inputs[0].shape)
        elif view.op == "transpose":
            new = w.permute(new, [attrs["permutation"].index(dim) for dim in range(view.rank)])
        elif view.op == "slice":
            span = (attrs["axis"], attrs["start"], attrs["stop"], attrs["step"])
            new = slice_scatter(w, of_old(view.inputs[0]), new, *span)
        elif attrs.get("name") == "aten.diagonal.default":
            whole = of_old(view.inputs[0])
            arguments = {**attrs["attributes"], "self": whole, "src": new}
            new = w.host("aten.diagonal_scatter.default", arguments, whole.dtype, whole.shape)
        else:
            return w.barrier("a write through a view", [old, new], old.dtype, old.shape)
        view = view.inputs[0]
    return new
