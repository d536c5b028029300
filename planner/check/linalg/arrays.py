"""What the tensor ops share: undefined contents, static shapes and mixed index lists."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planner.ir import Op, Type, Value

Array = NDArray[Any]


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


def numbers(op: Op, items: Sequence[Any], operands: Sequence[Any]) -> list[int]:
    """A list of literals and values, such as `[%i, 0]`, as integers."""
    return [
        int(operands[op.operands.index(item)] if isinstance(item, Value) else item)
        for item in items
    ]
