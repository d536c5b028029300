"""The shape that each op of a Spyre graph gives. A fault is a ValueError in the user's terms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from planner.ir import Value

Shape = tuple[int, ...]
_LARGEST_TENSOR = 1 << 40


def is_tensor(value: Value) -> bool:
    return value.type.name == "tensor"


def extents(value: Value) -> Shape:
    """An extent that is only known at run time counts as 0."""
    return _static(value.type.shape)


@lru_cache(maxsize=1024)
def _static(shape: tuple[int | None, ...]) -> Shape:
    return tuple(extent or 0 for extent in shape)


def elements(value: Value) -> int:
    return math.prod(extent or 1 for extent in extents(value))


def checked(shape: Sequence[int]) -> Shape:
    if any(extent < 1 for extent in shape):
        raise ValueError(f"the shape {list(shape)} has an extent below 1")
    if math.prod(shape) > _LARGEST_TENSOR:
        raise ValueError(f"the shape {list(shape)} is larger than any device memory")
    return tuple(shape)


def broadcast(shapes: Sequence[Shape]) -> Shape:
    columns = list(zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1))
    if any(len({*column} - {1}) > 1 for column in columns):
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise ValueError(f"the shapes {listed} do not broadcast")
    return tuple(max(column) for column in reversed(columns))


def infer_shape(kind: str, shapes: Sequence[Shape], attrs: dict[str, Any]) -> Shape:
    """Also settles `attrs`: axes count from 0, and defaults that depend on a shape are filled."""
    first = attrs["shape"] if kind in ("constant", "iota") else next(iter(shapes), ())
    for key in attrs.keys() & {"axis", "dim"}:
        if not -len(first) <= attrs[key] < len(first):
            raise ValueError(f"the shape {list(first)} has no {key} {attrs[key]}")
        attrs[key] %= len(first)
    shape = checked(_shape(kind, first, shapes, attrs))
    if "shape" in attrs:
        attrs["shape"] = shape
    return shape


def _shape(kind: str, first: Shape, shapes: Sequence[Shape], attrs: dict[str, Any]) -> Shape:
    axis = attrs.get("axis", attrs.get("dim", 0))
    before, after = first[:axis], first[axis + 1 :]
    match kind:
        case "constant" | "iota" | "softmax":
            return first
        case "barrier" | "host":
            return first if attrs["shape"] is None else attrs["shape"]
        case "sum" | "mean" | "max" | "min" | "prod" | "exx2":
            return (*before, 1, *after)
        case "gather":
            return (*before, *shapes[1], *after)
        case "index_put":
            _, indices, rows = shapes
            if len(indices) != 1:
                raise ValueError(f"the indices are {list(indices)}; reshape them to a vector")
            if rows != (*before, *indices, *after):
                raise ValueError(f"the rows are {list(rows)}, not {[*before, *indices, *after]}")
            return first
        case "matmul":
            return _product(*shapes)
        case "reshape":
            return _reshaped(first, attrs["shape"])
        case "broadcast":
            if broadcast([first, checked(attrs["shape"])]) != attrs["shape"]:
                raise ValueError(f"{list(first)} does not broadcast to {list(attrs['shape'])}")
            return tuple(attrs["shape"])
        case "transpose":
            rank = len(first)
            order = attrs["permutation"] or range(rank)[::-1]
            order = tuple(dim + rank if dim < 0 else dim for dim in order)
            if sorted(order) != list(range(rank)):
                raise ValueError(f"{list(order)} is no permutation of {rank} dimensions")
            attrs["permutation"] = order
            return tuple(first[dim] for dim in order)
        case "slice":
            if attrs["step"] < 1:
                raise ValueError("the step of a slice must be 1 or more")
            taken = range(first[axis])[attrs["start"] : attrs["stop"] : attrs["step"]]
            attrs["start"], attrs["stop"] = taken.start, taken.stop
            return (*before, len(taken), *after)
        case "concat":
            for shape in shapes:
                if (len(shape), shape[:axis], shape[axis + 1 :]) != (len(first), before, after):
                    raise ValueError(f"{list(first)} and {list(shape)} differ off axis {axis}")
            return (*before, sum(shape[axis] for shape in shapes), *after)
    return broadcast(shapes)


def _product(left: Shape, right: Shape) -> Shape:
    if min(len(left), len(right)) < 2:
        raise ValueError("matmul needs matrices; reshape a vector to [1, n] or [n, 1]")
    if left[-1] != right[-2]:
        raise ValueError(f"{list(left)} cannot be multiplied by {list(right)}")
    return (*broadcast([left[:-2], right[:-2]]), left[-2], right[-1])


def _reshaped(old: Shape, new: Shape) -> Shape:
    known = math.prod(extent for extent in new if extent != -1)
    if new.count(-1) == 1 and known > 0:
        new = tuple(math.prod(old) // known if extent == -1 else extent for extent in new)
    if math.prod(new) != math.prod(old):
        raise ValueError(f"{list(old)} cannot be reshaped to {list(new)}")
    return new
