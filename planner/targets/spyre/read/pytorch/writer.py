"""Collects the ops of a JSON graph, sharing equal ones and dropping those that nothing reads."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from planner.errors import InputError
from planner.limits import Limits
from planner.targets.spyre.ops import COMPARISONS
from planner.targets.spyre.shapes import Shape, infer_shape

DTYPES = {
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float8_e4m3fn: "fp8",
    torch.int32: "i32",
    torch.int64: "i32",
    torch.bool: "bool",
}
_PLACEMENT = ("device", "layout", "memory_format", "pin_memory")
_LARGEST_I32 = (1 << 31) - 1


class NoRuleError(Exception):
    """A rule does not cover this use of its op."""


@dataclass(eq=False)
class Tensor:
    """A value of the graph, with the op that makes it. An input has none."""

    name: str
    dtype: str
    shape: Shape
    op: str | None = None
    inputs: tuple[Tensor, ...] = ()
    attrs: dict[str, Any] = field(default_factory=dict)
    origin: str = ""

    @property
    def rank(self) -> int:
        return len(self.shape)

    def entry(self) -> dict[str, Any]:
        entry = {"name": self.name, "op": self.op, "inputs": [x.name for x in self.inputs]}
        typed = self.op in ("cast", "constant", "iota", "barrier", "host")
        extras = {"dtype": typed and self.dtype, "attrs": self.attrs, "origin": self.origin}
        return entry | {key: value for key, value in extras.items() if value}


class GraphWriter:
    """`stem` and `origin` label the next ops, which are to give a tensor like `result`.

    The op in hand `is_the_models` unless it comes from a decomposition.
    """

    def __init__(self, reserved: Iterable[str], limits: Limits) -> None:
        self.ops: list[Tensor] = []
        self.stem = self.origin = ""
        self.result: Any = None
        self.is_the_models = True
        self._limits = limits
        self._names = set(reserved)
        self._known: dict[tuple[Any, ...], Tensor] = {}

    @property
    def dtype(self) -> str:
        return self.spelled(self._first.dtype)

    @property
    def shape(self) -> Shape:
        return tuple(self._first.shape)

    @property
    def _first(self) -> Any:
        return self.result[0] if isinstance(self.result, list | tuple) else self.result

    def spelled(self, dtype: Any) -> str:
        if dtype not in DTYPES and not self.is_the_models:
            raise NoRuleError
        if dtype not in DTYPES:
            known = ", ".join(str(known).removeprefix("torch.") for known in DTYPES)
            raise InputError(f"{self.origin}: Spyre has no {dtype}", hint=f"use one of {known}")
        return DTYPES[dtype]

    def claim(self, stem: str) -> str:
        name, number = stem, 1
        while name in self._names:
            name, number = f"{stem}_{number}", number + 1
        self._names.add(name)
        return name

    def add(self, op: str, *inputs: Tensor, dtype: str | None = None, **attrs: Any) -> Tensor:
        if any(0 in x.shape for x in inputs):
            raise NoRuleError("a graph has no empty tensors")
        try:
            shape = infer_shape(op, [x.shape for x in inputs], attrs)
        except ValueError as error:
            raise NoRuleError(str(error)) from None
        if dtype is None:
            dtype = "bool" if op in COMPARISONS else inputs[1 if op == "where" else 0].dtype
        key = (op, inputs, dtype, repr(attrs))
        if not inputs or op == "barrier" or key not in self._known:
            self._limits.check("ops", len(self.ops))
            name = self.claim(f"{self.stem}.{op}")
            self.ops.append(Tensor(name, dtype, shape, op, inputs, attrs, self.origin))
            self._known[key] = self.ops[-1]
        return self._known[key]

    def constant(self, value: Any, dtype: str, shape: Sequence[int] = ()) -> Tensor:
        if isinstance(value, complex):
            raise NoRuleError
        if dtype in ("i32", "bool"):  # The extremes of int64 mean those of the narrowed type.
            value = max(-_LARGEST_I32 - 1, min(value, _LARGEST_I32))
            value = int(bool(value) if dtype == "bool" else value)
        written = value if math.isfinite(value) else str(value)
        return self.add("constant", dtype=dtype, value=written, shape=tuple(shape))

    def iota(self, shape: Sequence[int], axis: int, dtype: str = "i32") -> Tensor:
        return self.add("iota", dtype=dtype, shape=tuple(shape), axis=axis)

    def barrier(
        self, name: str, inputs: Sequence[Tensor], dtype: str, shape: Sequence[int]
    ) -> Tensor:
        return self.add("barrier", *inputs, dtype=dtype, name=name, shape=tuple(shape))

    def host(
        self, name: str, arguments: Mapping[str, Any], dtype: str, shape: Sequence[int]
    ) -> Tensor:
        """An ATen op on the host. Its arguments are written as `check/host.py` reads them."""
        inputs: list[Tensor] = []

        def encoded(value: Any) -> Any:
            match value:
                case Tensor() if 0 not in value.shape:
                    inputs.append(value)
                    return {"input": len(inputs) - 1}
                case list() | tuple():
                    return [encoded(item) for item in value]
                case float() if not math.isfinite(value):
                    return {"float": str(value)}
                case None | int() | float() | str():
                    return value
                case torch.dtype():
                    return {"dtype": str(value).removeprefix("torch.")}
            raise NoRuleError

        kept = {key: encoded(value) for key, value in arguments.items() if key not in _PLACEMENT}
        attrs = {"name": name, "shape": tuple(shape), "attributes": kept}
        return self.add("host", *inputs, dtype=dtype, **attrs)

    def cast(self, x: Any, dtype: str, own: bool = False) -> Tensor:
        """A tensor or a Python number, at a dtype."""
        if not isinstance(x, Tensor):
            return self.constant(x, dtype)
        if x.dtype == dtype:
            return x
        if x.op == "constant" and (dtype == "f32" or x.attrs["value"] in (0, 1)) and not own:
            return self.constant(float(x.attrs["value"]), dtype, x.shape)
        if "fp8" in (x.dtype, dtype) and not {x.dtype, dtype} & {"f16", "bf16"}:
            x = self.cast(x, "f16", own)  # The device reaches fp8 only through 16 bits.
        return self.add("cast", x, dtype=dtype, **({"own": True} if own else {}))

    def apply(self, op: str, *operands: Any, dtype: str | None = None, **attrs: Any) -> Tensor:
        """A pointwise op, its operands promoted to the result's dtype or to `dtype`."""
        return self.add(op, *(self.cast(x, dtype or self.dtype) for x in operands), **attrs)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        x = x.inputs[0] if x.op == "reshape" else x
        if x.shape == tuple(shape):
            return x
        if x.op == "constant":
            return self.constant(float(x.attrs["value"]), x.dtype, shape)
        return self.add("reshape", x, shape=tuple(shape))

    def broadcast(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        if x.op == "constant" or math.prod(x.shape) == math.prod(shape):
            return self.reshape(x, shape)
        return self.add("broadcast", x, shape=tuple(shape))

    def permute(self, x: Tensor, order: Sequence[int]) -> Tensor:
        order = [dim % x.rank for dim in order]
        if x.op == "cast" and x.dtype == "fp8":  # Packed values cannot be transposed.
            return self.add("cast", self.permute(x.inputs[0], order), dtype="fp8", **x.attrs)
        if x.op == "transpose":
            x, order = x.inputs[0], [x.attrs["permutation"][dim] for dim in order]
        return x if order == sorted(order) else self.add("transpose", x, permutation=tuple(order))

    def swap(self, x: Tensor, a: int = -1, b: int = -2) -> Tensor:
        order = list(range(x.rank))
        if x.rank > 1:
            order[a], order[b] = order[b], order[a]
        return self.permute(x, order)

    def slice(self, x: Tensor, axis: int, start: Any, stop: Any, step: int = 1) -> Tensor:
        taken = range(x.shape[axis])[start:stop:step]
        if len(taken) == x.shape[axis]:
            return x
        if not taken:  # It is no op of the graph, which has no empty tensors.
            shape = list(x.shape)
            shape[axis] = 0
            return Tensor(self.stem, x.dtype, tuple(shape))
        return self.add("slice", x, axis=axis, start=taken.start, stop=taken.stop, step=step)

    def needed_by(self, outputs: Sequence[Tensor]) -> set[Tensor]:
        needed = set(outputs)
        for tensor in reversed(self.ops):
            if tensor in needed:
                needed.update(tensor.inputs)
        return needed
