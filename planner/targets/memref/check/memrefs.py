"""The `memref` and `bufferization` dialects. A memref is a strided view of some storage."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from planner.check.arith import cast, dtype_of
from planner.check.linalg.arrays import Array, mixed_lists, shape_of
from planner.errors import DeviceFaultError
from planner.ir import Block, Op, Region, Type
from planner.targets.memref.check.memory import Memory, Scratch
from planner.targets.memref.check.pointers import ATOMICS

if TYPE_CHECKING:
    from planner.targets.memref.check.machine import Machine

UNBOUNDED = 1 << 40
"""The size of an argument's view; its storage checks the real bounds."""
_LISTS = ("offsets", "sizes", "strides")
_STRIDED = re.compile(r"strided<\[(.*)\](?:, offset: (.*))?>")
_KINDS = {
    **{"andi": "and", "ori": "or", "addi": "add", "addf": "fadd", "assign": "exch"},
    **{"maxs": "max", "mins": "min", "maxu": "umax", "minu": "umin"},
}


@dataclass(frozen=True)
class View:
    """`base` is a byte address, one for each lane after a select; the rest counts elements."""

    storage: Memory | Scratch
    base: Any
    dtype: np.dtype[Any]
    offset: int = 0
    sizes: tuple[int, ...] = (UNBOUNDED,)
    strides: tuple[int, ...] = (1,)

    def addresses(self, indices: Sequence[Any]) -> Array:
        steps = (np.asarray(i, np.int64) * s for i, s in zip(indices, self.strides, strict=True))
        return np.asarray(self.base + (self.offset + sum(steps)) * self.dtype.itemsize)

    def contents(self, op: Op) -> Array:
        addresses = self.addresses(np.indices(self.sizes, sparse=True))
        return self.storage.read(addresses.ravel(), self.dtype, op).reshape(self.sizes)

    def assign(self, values: Array, op: Op) -> None:
        if values.shape != self.sizes:
            message = f"{op.name} puts the shape {values.shape} into {self.sizes}"
            raise DeviceFaultError(message, op.location)
        addresses = self.addresses(np.indices(self.sizes, sparse=True))
        self.storage.write(addresses.ravel(), np.asarray(values, self.dtype).ravel(), op)


def element_dtype(type_: Type) -> np.dtype[Any]:
    """Also of an unranked memref, whose element the reader leaves as text."""
    return dtype_of(type_.element or Type(type_.params[0].removeprefix("*x")))


def _as_typed(machine: Machine, op: Op, view: View) -> View:
    """Compiled code trusts the static numbers of a type, so they must be true."""
    type_ = op.result.type
    claims = list(zip(type_.shape, view.sizes, strict=False))
    if layout := _STRIDED.fullmatch(next(iter(type_.params), "")):
        written = [*layout[1].split(","), layout[2] or "0"]
        pairs = zip(written, (*view.strides, view.offset), strict=False)
        claims += [(int(text), actual) for text, actual in pairs if text.strip() not in ("?", "")]
    if min(view.sizes, default=0) < 0 or any(n not in (None, actual) for n, actual in claims):
        message = f"{op.name} makes sizes {view.sizes} and strides {view.strides}, not a {type_}"
        raise DeviceFaultError(message, op.location)
    return view


def _allocate(machine: Machine, op: Op, *sizes: int) -> View:
    shape = machine.checked_shape(op, shape_of(op.result.type, sizes))
    strides = tuple(math.prod(shape[k + 1 :]) for k in range(len(shape)))
    dtype = dtype_of(op.result.type)
    return View(Scratch(math.prod(shape), dtype), 0, dtype, 0, shape, strides)


def _reinterpret(machine: Machine, op: Op, *operands: Any) -> View:
    (offset,), sizes, strides = mixed_lists(op, operands, _LISTS)
    machine.checked_shape(op, tuple(sizes))
    view = replace(operands[0], offset=offset, sizes=tuple(sizes), strides=tuple(strides))
    return _as_typed(machine, op, view)


def _subview(machine: Machine, op: Op, *operands: Any) -> View:
    view, (firsts, sizes, steps) = operands[0], mixed_lists(op, operands, _LISTS)
    offset = view.offset + sum(a * b for a, b in zip(firsts, view.strides, strict=True))
    dims = [(n, step * stride) for n, step, stride in zip(sizes, steps, view.strides, strict=True)]
    wanted = op.result.type.shape
    for dim in range(len(dims)):
        while len(dims) > len(wanted) and dims[dim][0] == 1 and wanted[dim : dim + 1] != (1,):
            del dims[dim]
    sizes, strides = ([pair[side] for pair in dims] for side in (0, 1))
    view = replace(view, offset=offset, sizes=tuple(sizes), strides=tuple(strides))
    return _as_typed(machine, op, view)


def _cast(machine: Machine, op: Op, view: View) -> View:
    return replace(view, dtype=element_dtype(op.result.type))


def _view(machine: Machine, op: Op, view: View, shift: int, *sizes: int) -> View:
    shape = shape_of(op.result.type, sizes)
    strides = tuple(math.prod(shape[k + 1 :]) for k in range(len(shape)))
    return View(view.storage, view.base + shift, dtype_of(op.result.type), 0, shape, strides)


def _to_tensor(machine: Machine, op: Op, view: View) -> Any:
    """A whole argument is too large to copy, and `tensor.extract` reads it where it is."""
    return view if view.sizes == (UNBOUNDED,) else view.contents(op)


def _to_memref(machine: Machine, op: Op, values: Array) -> View:
    view = _allocate(
        machine,
        op,
        *(n for n, m in zip(values.shape, op.result.type.shape, strict=True) if m is None),
    )
    view.assign(values, op)
    return view


def load(machine: Machine, op: Op, view: View, *indices: Any) -> Any:
    addresses, active = np.broadcast_arrays(view.addresses(indices), machine.active)
    values = np.zeros(active.shape, view.dtype)
    values[active] = view.storage.read(addresses[active], view.dtype, op)
    return values if values.ndim else cast(values, op.result.type)


def _store(machine: Machine, op: Op, value: Any, view: View, *indices: Any) -> None:
    everything = view.addresses(indices), np.asarray(value, view.dtype), machine.active
    addresses, values, active = np.broadcast_arrays(*everything)
    view.storage.write(addresses[active], values[active], op)


def _atomic(machine: Machine, op: Op, value: Any, view: View, *indices: int) -> Any:
    old = load(machine, op, view, *indices)
    new = ATOMICS[_KINDS[op.words[0]]](*(view.dtype.type(x) for x in (old, value)))
    _store(machine, op, cast(new, op.result.type), view, *indices)
    return old


def _generic_atomic(machine: Machine, op: Op, view: View, *indices: int) -> Any:
    old, (*ops, end) = load(machine, op, view, *indices), op.regions[0].entry.ops
    body = Block(op.regions[0].entry.arguments, (*ops, replace(end, name="scf.yield")))
    (new,) = machine.region(Region((body,)), [old])
    _store(machine, op, new, view, *indices)
    return old


RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("memref.alloc", "memref.alloca"), _allocate),
    **dict.fromkeys(("memref.cast", "builtin.unrealized_conversion_cast"), _cast),
    **dict.fromkeys(("bufferization.to_memref", "bufferization.to_buffer"), _to_memref),
    **dict.fromkeys(("memref.load", "affine.load"), load),
    **dict.fromkeys(("memref.store", "affine.store"), _store),
    "memref.dealloc": lambda machine, op, view: None,
    "memref.dim": lambda machine, op, view, dim: view.sizes[dim],
    "memref.reinterpret_cast": _reinterpret,
    "memref.subview": _subview,
    "memref.view": _view,
    "memref.copy": lambda machine, op, source, target: target.assign(source.contents(op), op),
    "memref.atomic_rmw": _atomic,
    "memref.generic_atomic_rmw": _generic_atomic,
    "bufferization.to_tensor": _to_tensor,
    "bufferization.materialize_in_destination": lambda m, op, values, view: view.assign(values, op),
}
