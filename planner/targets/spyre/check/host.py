"""What a step on the host means: an ATen op, in NumPy if it is common and else in PyTorch.

The name is `aten.OP` or `aten.OP.OVERLOAD`, and the attributes are the op's arguments by name:

    evaluate("aten.topk", {"k": 2, "dim": -1, "result": 1}, [scores])

`result` picks one of several results. `{"input": 1}` stands for an array, and the arrays that no
attribute names are the op's first arguments. `{"float": "inf"}` is a number that JSON lacks, and
`{"dtype": "float16"}` a dtype. Every float is computed in 64 bits; the caller rounds the result.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from planner.check.linalg.arrays import Array
from planner.errors import DeviceFaultError, NotCheckedError
from planner.limits import Limits
from planner.targets.spyre.read import aten

_NAME = re.compile(r"aten\.(\w+)(?:\.(\w+))?", re.ASCII)
_WIDEST = {"f": np.float64, "i": np.int64, "u": np.int64, "b": np.bool_}


def evaluate(name: str, attributes: Mapping[str, Any], arrays: Sequence[Array]) -> Array:
    """Raises NotCheckedError if the op has no known meaning, DeviceFaultError for a bad index."""
    match = _NAME.fullmatch(name)
    if match is None:
        raise NotCheckedError(f"the simulator does not know what {name} computes")
    op, overload = match.groups()
    arguments = dict(attributes)
    result = arguments.pop("result", 0)
    try:
        wide: list[Array] = [np.asarray(array, _WIDEST[array.dtype.kind]) for array in arrays]
        found = _in_numpy(op, arguments, wide)
        if found is None:
            found = _in_pytorch(op, overload, arguments, wide)
    except IndexError as error:
        raise DeviceFaultError(f"{name}: {_first_line(error)}") from None
    except (ArithmeticError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise NotCheckedError(f"cannot compute {name}: {_first_line(error)}") from None
    results = found if isinstance(found, tuple | list) else [found]
    if result not in range(len(results)):
        raise NotCheckedError(f"{name} has no result {result}")
    return np.asarray(results[int(result)])


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _bound(
    arguments: Mapping[str, Any], tensors: Sequence[Any], dtype: Callable[[str], Any]
) -> tuple[list[Any], dict[str, Any]]:
    """The tensors that no argument names, and the arguments with their tensors in place."""
    named = set()

    def decoded(value: Any) -> Any:
        match value:
            case {"input": int(position)} if 0 <= position < len(tensors):
                named.add(position)
                return tensors[position]
            case {"float": str(number)}:
                return float(number)
            case {"dtype": str(spelling)}:
                return dtype(spelling)
            case Mapping():
                raise ValueError(f"{dict(value)} is no argument")
            case list() | tuple():
                return [decoded(item) for item in value]
        return value

    keywords = {key: decoded(value) for key, value in arguments.items()}
    return [tensor for at, tensor in enumerate(tensors) if at not in named], keywords


# In NumPy. The parameters have ATen's names.


def _sort(self: Array, dim: int = -1, descending: bool = False, stable: Any = None) -> list[Array]:
    """NaN is the largest, and equal elements keep their order."""
    if descending:
        backwards = np.argsort(np.flip(self, dim), dim, kind="stable")
        order = self.shape[dim] - 1 - np.flip(backwards, dim)
    else:
        order = np.argsort(self, dim, kind="stable")
    return [np.take_along_axis(self, order, dim), order]


def _topk(
    self: Array, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Array]:
    return [part[_along(self, dim, slice(k))] for part in _sort(self, dim, largest)]


def _along(array: Array, dim: int, index: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * (dim % array.ndim), index)


def _positions(self: Array, dim: int, index: Array) -> tuple[Array, ...]:
    """The elements that `gather` reads and `scatter` writes."""
    if index.min() < 0 or index.max() >= self.shape[dim]:
        raise IndexError(f"an index is outside 0 to {self.shape[dim] - 1}")
    positions: list[Array] = list(np.indices(index.shape, sparse=True))
    positions[dim] = index
    return tuple(positions)


def _scatter(self: Array, dim: int, index: Array, src: Any = None, value: Any = None) -> Array:
    result = self.copy()
    new = value if src is None else src[tuple(map(slice, index.shape))]
    result[_positions(self, dim, index)] = new
    return result


def _indices(indices: Sequence[Array | None]) -> tuple[Any, ...]:
    return tuple(slice(None) if index is None else index for index in indices)


def _index_put(
    self: Array, indices: Sequence[Array | None], values: Array, accumulate: bool = False
) -> Array:
    result = self.copy()
    if accumulate:
        np.add.at(result, _indices(indices), values)
    else:
        result[_indices(indices)] = values
    return result


def _divide(self: Array, other: Any, rounding_mode: str | None = None) -> Any:
    if rounding_mode == "floor":
        return np.floor_divide(self, other)
    return np.trunc(self / other) if rounding_mode else self / other


_MEANINGS: dict[str, Callable[..., Any]] = {
    "cumsum": lambda self, dim, dtype=None: np.cumsum(self, dim),
    "cumprod": lambda self, dim, dtype=None: np.cumprod(self, dim),
    "argmax": lambda self, dim=None, keepdim=False: np.argmax(self, dim, keepdims=keepdim),
    "argmin": lambda self, dim=None, keepdim=False: np.argmin(self, dim, keepdims=keepdim),
    "sort": _sort,
    "topk": _topk,
    "gather": lambda self, dim, index, sparse_grad=False: self[_positions(self, dim, index)],
    "scatter": _scatter,
    "index": lambda self, indices: self[_indices(indices)],
    "index_put": _index_put,
    "flip": lambda self, dims: np.flip(self, tuple(dims)),
    "isinf": lambda self: np.isinf(self),
    "isnan": lambda self: np.isnan(self),
    "div": _divide,
    "floor_divide": lambda self, other: np.floor_divide(self, other),
    "remainder": lambda self, other: np.remainder(self, other),
}


def _in_numpy(op: str, arguments: Mapping[str, Any], arrays: Sequence[Array]) -> Any:
    """None if NumPy has no meaning for the op with these arguments."""
    if op not in _MEANINGS:
        return None
    leading, keywords = _bound(arguments, arrays, str)
    parameters = inspect.signature(_MEANINGS[op]).parameters
    if not keywords.keys() <= parameters.keys():
        return None
    free = (name for name in parameters if name not in keywords)
    with np.errstate(all="ignore"):
        return _MEANINGS[op](**dict(zip(free, leading, strict=False)), **keywords)


# In PyTorch


def _in_pytorch(
    op: str, overload: str | None, arguments: Mapping[str, Any], arrays: Sequence[Array]
) -> Any:
    if find_spec("torch") is None:
        raise NotCheckedError(
            f"only PyTorch can compute aten.{op}, and it is not installed",
            hint=aten.HOW_TO_INSTALL,
        )
    import torch

    function = aten.find(op, overload or "default")
    if not aten.is_pure(function):
        raise NotCheckedError(f"the simulator does not know what aten.{op} computes")

    def widest(dtype: str) -> Any:
        if dtype == "bool":
            return torch.bool
        return torch.float64 if "float" in dtype else torch.int64

    def call(device: str) -> list[Any]:
        tensors = [torch.from_numpy(array.copy()).to(device) for array in arrays]
        leading, keywords = _bound(arguments, tensors, widest)
        free = (a.name for a in function._schema.arguments if a.name not in keywords)
        keywords |= dict(zip(free, leading, strict=False))
        if any(argument.name == "device" for argument in function._schema.arguments):
            keywords["device"] = device
        results = function(**keywords)
        return list(results) if isinstance(results, tuple | list) else [results]

    # A run on shapes alone checks the arguments, and tells the size before any memory is taken.
    if sum(result.numel() for result in call("meta")) > Limits().tensor_elements:
        raise ValueError("its result is too large")
    try:
        return [result.numpy() for result in call("cpu")]
    except RuntimeError as error:
        if "out of bounds" in str(error) or "out of range" in str(error):
            raise IndexError(str(error)) from None
        raise
