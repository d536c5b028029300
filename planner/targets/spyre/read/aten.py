"""Finds an ATen op by its name, and tells whether it may be called. The caller checks for torch.

Names come from users' files, and `torch.ops.aten` also has ops that print, or open files.
"""

from __future__ import annotations

import re
from typing import Any

HOW_TO_INSTALL = 'in a clone of layout-planner, run: pip install ".[torch]"'
# These show memory that no argument defines, or depend on where a tensor lies in it.
_UNDEFINED = re.compile(r"empty|strided|unsafe|resize|sparse|pin_memory|::view\.dtype")


def find(name: str, overload: str) -> Any:
    """The op, or None."""
    import torch

    packet = getattr(torch.ops.aten, name, None)
    if isinstance(packet, torch._ops.OpOverloadPacket) and overload in packet.overloads():
        return getattr(packet, overload)
    return None


def only_computes(op: Any) -> bool:
    """Whether it is an ATen op that gives tensors and does nothing else: safe on meta tensors."""
    if getattr(op, "namespace", None) != "aten" or op._schema.is_mutable:
        return False
    results = {str(result.type) for result in op._schema.returns}
    opens_a_file = any(argument.name == "filename" for argument in op._schema.arguments)
    return results in ({"Tensor"}, {"List[Tensor]"}) and not opens_a_file


def is_pure(op: Any) -> bool:
    """Whether its arguments decide its result: safe on real tensors.

    A private op may trust its arguments, so it counts only if it is of PyTorch's core set.
    """
    import torch

    if not only_computes(op) or torch.Tag.nondeterministic_seeded in op.tags:
        return False
    is_private = re.match(r"aten::_[^_]", op.name()) and torch.Tag.core not in op.tags
    return not (is_private or _UNDEFINED.search(op.name()))
