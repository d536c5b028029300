"""What all views share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from planner.ir.ops import Op, Value

Entry = Value | int
"""An item of a list such as `[%row, 0]`."""
DYNAMIC = -(1 << 63)
"""In the generic form of such a list, where an operand stands."""


@dataclass(frozen=True)
class View:
    """An op, with names for its operands, attributes and regions."""

    NAMES: ClassVar[tuple[str, ...]] = ()
    op: Op

    @classmethod
    def of(cls, op: Op | None) -> Self | None:
        """None for an op of another kind."""
        return cls(op) if op is not None and op.name in cls.NAMES else None


def mixed_lists(op: Op, names: Sequence[str]) -> list[list[Entry]]:
    """The attribute `static_NAME` has None wherever the next of the op's last operands stands."""
    lists = [op.attributes[f"static_{name}"] for name in names]
    count = sum(items.count(None) for items in lists)
    dynamic = iter(op.operands[len(op.operands) - count :])
    return [[next(dynamic) if item is None else item for item in items] for items in lists]


def split_lists(**lists: Iterable[Entry]) -> tuple[list[Value], dict[str, tuple[int | None, ...]]]:
    """The operands and attributes from which `mixed_lists` gives these back."""
    operands: list[Value] = []
    attributes = {}
    for name, items in lists.items():
        entries = list(items)
        operands += [entry for entry in entries if isinstance(entry, Value)]
        attributes[f"static_{name}"] = tuple(None if isinstance(x, Value) else x for x in entries)
    return operands, attributes
