"""Works out tensors that depend on no input, such as positions and causal masks.

Libraries build them with scans and indexing for which Spyre has no rule. A graph holds no tensor
data, so a result is used only if it is a constant, a count along one axis, or a triangle.
"""

from __future__ import annotations

from typing import Any

import torch

from planner.targets.spyre.read import aten
from planner.targets.spyre.read.pytorch.rules import counted, triangle
from planner.targets.spyre.read.pytorch.writer import GraphWriter, Tensor

_MOST_ELEMENTS = 1 << 26  # A causal mask of 8192 tokens. A folded tensor is held in memory.


def evaluate(op: Any, args: Any, kwargs: dict[str, Any], result: Any) -> Any:
    """The op's result on the CPU; None where it is random, undefined or too large."""
    is_small = isinstance(result, torch.Tensor) and result.numel() <= _MOST_ELEMENTS
    if not (is_small and aten.is_pure(op)):
        return None
    args = [torch.device("cpu") if isinstance(a, torch.device) else a for a in args]
    if any(argument.name == "device" and argument.kwarg_only for argument in op._schema.arguments):
        kwargs = {**kwargs, "device": "cpu"}
    try:
        return op(*args, **kwargs).to(result.dtype)  # An op in place keeps its tensor's dtype.
    except (RuntimeError, IndexError):
        return None


def recognise(w: GraphWriter, value: Any) -> Tensor | None:
    core, shape = value, w.shape
    for dim in range(value.dim()):  # Keep one slice of each dimension along which nothing changes.
        first = core.narrow(dim, 0, 1)
        core = first if torch.equal(core, first.expand_as(core)) else core
    varying = [dim for dim, extent in enumerate(core.shape) if extent > 1]
    if not varying:
        return w.constant(core.item(), w.dtype, shape)
    if len(varying) == 1 and w.dtype in ("i32", "f32"):
        line = core.flatten().double()
        start, step = line[0].item(), (line[1] - line[0]).item()
        is_whole = start.is_integer() and step.is_integer()
        if is_whole and torch.equal(line, start + step * torch.arange(len(line), device="cpu")):
            return counted(w, shape, varying[0], start, step)
    if w.dtype == "bool" and varying == [core.dim() - 2, core.dim() - 1]:
        for relation, mask in (("le", core), ("gt", ~core)):
            matrix = mask.reshape(shape[-2:])
            diagonal = int(matrix[0].sum()) - 1
            if torch.equal(matrix, torch.ones_like(matrix).tril(diagonal)):
                return w.broadcast(triangle(w, shape, relation, diagonal), shape)
    return None
