"""What the tensor ops share: undefined contents, static shapes and mixed index lists."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planner.errors import InputError
from planner.ir import Op, Type, Value

Array = NDArray[Any]
_DYNAMIC = -(1 << 63)


class Empty(np.ndarray[Any, Any]):
    """The result of `tensor.empty`. It reads as poison, but a reduction starts afresh from it."""


def poison(dtype: np.dtype[Any]) -> Any:
    """A value that shows in whatever it reaches."""
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).max // 3)
    return dtype.type(True if dtype.kind == "b" else np.nan)


def shape_of(type_: Type, dynamic: Sequence[int] = ()) -> tuple[int, ...]:
    """The extents of a type, with `dynamic` in place of each `?`."""
    given = iter(dynamic)
    return tuple(int(next(given)) if extent is None else extent for extent in type_.shape)


def listed(op: Op, name: str) -> tuple[Any, ...]:
    """A list that one spelling writes as a clause and another as an attribute."""
    items = op.clause(name)
    items = op.attributes.get(name) if items is None else items
    if items is None:
        raise InputError(f"{op.name} lacks its {name}", op.location)
    return items if isinstance(items, tuple) else (items,)


def numbers(op: Op, items: Sequence[Any], operands: Sequence[Any]) -> list[int]:
    """A list of literals and values, such as `[%i, 0]`, as integers."""
    return [
        int(operands[op.operands.index(item)] if isinstance(item, Value) else item)
        for item in items
    ]


def mixed_lists(op: Op, operands: Sequence[Any], names: Sequence[str]) -> list[list[int]]:
    """An op's last lists, such as offsets, sizes and strides, in either spelling."""
    if not op.generic:
        return [numbers(op, clause.items, operands) for clause in op.clauses[-len(names) :]]
    static = [op.attributes[f"static_{name}"] for name in names]
    given = iter(operands[len(operands) - sum(items.count(_DYNAMIC) for items in static) :])
    return [[int(next(given)) if n == _DYNAMIC else n for n in items] for items in static]
