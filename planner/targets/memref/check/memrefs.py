"""The `memref` and `bufferization` dialects. A memref is a strided view of some storage."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from planner.check.arith import cast, dtype_of
from planner.check.interpreter import cannot_execute
from planner.check.linalg.arrays import Array, numbers, shape_of
from planner.errors import DeviceFaultError
from planner.ir import Block, Op, Region, Type
from planner.ir.dialects import shaped, triton
from planner.ir.types import I8
from planner.targets.memref.check.memory import Memory, Scratch, locate
from planner.targets.memref.check.pointers import ATOMICS
from planner.targets.memref.check.state import ProgramState

UNBOUNDED = 1 << 40
"""The size of an argument's view; its storage checks the real bounds."""
_ENTRY = r" ?(?:-?\d{1,19}|\?) ?"
_STRIDED = re.compile(rf"strided<\[((?:{_ENTRY},)*{_ENTRY})?\](?:, ?offset:({_ENTRY}))?>")
_KINDS = {
    **{"andi": "and", "ori": "or", "addi": "add", "addf": "fadd", "assign": "exch"},
    **{"maxs": "max", "mins": "min", "maxu": "umax", "minu": "umin"},
}


@dataclass(frozen=True)
class Memref:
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

    def may_meet(self, other: Memref) -> bool:
        """Whether they are views of one buffer."""
        if self.storage is not other.storage:
            return False
        return bool(np.intersect1d(locate(self.base)[0], locate(other.base)[0]).size)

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
    """Also of an unranked memref, whose element the reader leaves as text, and of a descriptor."""
    if type_.name == "!tt.tensordesc":
        element = triton.pointee(type_)
        return dtype_of(Type(f"i{element.bits}") if element.is_integer else element)
    return dtype_of(type_.element or Type(type_.params[0].removeprefix("*x")))


def _as_typed(machine: ProgramState, op: Op, view: Memref) -> Memref:
    """Compiled code trusts the static numbers of a type, so they must be true."""
    type_ = op.result.type
    claims = list(zip(type_.shape, view.sizes, strict=False))
    if layout := _STRIDED.fullmatch(next(iter(type_.params), "")):
        written = [*(layout[1].split(",") if layout[1] else ()), layout[2] or "0"]
        pairs = zip(written, (*view.strides, view.offset), strict=False)
        claims += [(int(text), actual) for text, actual in pairs if text.strip() != "?"]
    elif "strided" in "".join(type_.params):
        raise cannot_execute(op, f"with the layout of {type_}")
    if min(view.sizes, default=0) < 0 or any(n not in (None, actual) for n, actual in claims):
        message = f"{op.name} makes sizes {view.sizes} and strides {view.strides}, not a {type_}"
        raise DeviceFaultError(message, op.location)
    return view


def _lists(op: Op, operands: Sequence[Any]) -> list[list[int]]:
    """A window's offsets, sizes and strides."""
    return [numbers(op, entries, operands) for entries in shaped.Window(op).lists]


def _row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[k + 1 :]) for k in range(len(shape)))


def _allocate(machine: ProgramState, op: Op, *sizes: int) -> Memref:
    shape = machine.checked_shape(op, shape_of(op.result.type, sizes))
    dtype = dtype_of(op.result.type)
    return Memref(Scratch(math.prod(shape), dtype), 0, dtype, 0, shape, _row_major(shape))


def _reinterpret(machine: ProgramState, op: Op, *operands: Any) -> Memref:
    (offset,), sizes, strides = _lists(op, operands)
    machine.checked_shape(op, tuple(sizes))
    view = replace(operands[0], offset=offset, sizes=tuple(sizes), strides=tuple(strides))
    return _as_typed(machine, op, view)


def _subview(machine: ProgramState, op: Op, *operands: Any) -> Memref:
    view, (firsts, sizes, steps) = operands[0], _lists(op, operands)
    offset = view.offset + sum(a * b for a, b in zip(firsts, view.strides, strict=True))
    dims = [(n, step * stride) for n, step, stride in zip(sizes, steps, view.strides, strict=True)]
    wanted = op.result.type.shape
    for dim in range(len(dims)):
        while len(dims) > len(wanted) and dims[dim][0] == 1 and wanted[dim : dim + 1] != (1,):
            del dims[dim]
    sizes, strides = ([pair[side] for pair in dims] for side in (0, 1))
    view = replace(view, offset=offset, sizes=tuple(sizes), strides=tuple(strides))
    return _as_typed(machine, op, view)


def _cast(machine: ProgramState, op: Op, view: Memref) -> Memref:
    if op.operands[0].type.name != "memref" or op.result.type.name != "memref":
        raise cannot_execute(op, "of anything but a memref")
    rank = len(op.result.type.shape)
    if op.result.type.element is not None and rank != len(view.sizes):
        message = f"{op.name} makes {op.result.type} of a memref of rank {len(view.sizes)}"
        raise DeviceFaultError(message, op.location)
    return replace(view, dtype=element_dtype(op.result.type))


def _dim(machine: ProgramState, op: Op, view: Memref, dim: int) -> int:
    if not 0 <= dim < len(view.sizes):
        raise DeviceFaultError(f"{op.name} finds no dimension {dim}", op.location)
    return view.sizes[dim]


def _view(machine: ProgramState, op: Op, view: Memref, shift: int, *sizes: int) -> Memref:
    if op.operands[0].type.element != I8:
        raise DeviceFaultError(f"{op.name} takes bytes, not a {op.operands[0].type}", op.location)
    shape = shape_of(op.result.type, sizes)
    return Memref(
        view.storage, view.base + shift, dtype_of(op.result.type), 0, shape, _row_major(shape)
    )


def _to_tensor(machine: ProgramState, op: Op, view: Memref) -> Any:
    """It makes no copy, so a later write to an argument shows in the tensor.

    A whole argument is too large for an array, and `tensor.extract` reads it where it is.
    """
    if view.sizes == (UNBOUNDED,):
        return view
    if isinstance(view.storage, Scratch):
        return view.contents(op)
    return view.storage.watch(view.addresses(np.indices(view.sizes, sparse=True)), view.dtype, op)


def _address(machine: ProgramState, op: Op, view: Memref) -> Any:
    if isinstance(view.storage, Scratch):
        raise cannot_execute(op, "of a local buffer")
    return view.base


def _called_atomic(machine: ProgramState, op: Op, *operands: Any) -> Any:
    """The `llvm.func` of an atomic is known by its name. Only native runs check its body."""
    element = op.result.type if op.results else None
    kinds = {f"planner_atomic_xor_{element}": 2, f"planner_atomic_cas_{element}": 3}
    if kinds.get(str(op.attributes.get("callee"))) != len(operands) or element is None:
        raise cannot_execute(op)
    address, *expected, new = operands
    view = Memref(machine.memory, address, dtype_of(element))
    old = load(machine, op, view, 0)
    if expected:
        _store(machine, op, new if old == expected[0] else old, view, 0)
    else:
        _store(machine, op, old ^ new, view, 0)
    return old


def _to_memref(machine: ProgramState, op: Op, values: Array) -> Memref:
    extents = zip(values.shape, op.result.type.shape, strict=False)
    view = _allocate(machine, op, *(actual for actual, static in extents if static is None))
    view.assign(values, op)
    return view


def load(machine: ProgramState, op: Op, view: Memref, *indices: Any) -> Any:
    addresses, active = np.broadcast_arrays(view.addresses(indices), machine.active)
    values = np.zeros(active.shape, view.dtype)
    values[active] = view.storage.read(addresses[active], view.dtype, op)
    return values if values.ndim else cast(values, op.result.type)


def _store(machine: ProgramState, op: Op, value: Any, view: Memref, *indices: Any) -> None:
    everything = view.addresses(indices), np.asarray(value, view.dtype), machine.active
    addresses, values, active = np.broadcast_arrays(*everything)
    view.storage.write(addresses[active], values[active], op)


def _atomic(machine: ProgramState, op: Op, value: Any, view: Memref, *indices: int) -> Any:
    kind = shaped.AtomicUpdate(op).kind
    if kind not in _KINDS:
        raise cannot_execute(op, kind)
    old = load(machine, op, view, *indices)
    new = ATOMICS[_KINDS[kind]](*(view.dtype.type(x) for x in (old, value)))
    _store(machine, op, cast(new, op.result.type), view, *indices)
    return old


def _generic_atomic(machine: ProgramState, op: Op, view: Memref, *indices: int) -> Any:
    block, element = op.regions[0].entry, op.operands[0].type.scalar
    end = block.ops[-1] if block.ops else op
    types = [value.type for value in (*block.arguments, *end.operands, *op.results)]
    if end.name != "memref.atomic_yield" or types != [element] * 3:
        raise cannot_execute(op, f"unless it takes, yields and gives one {element}")
    old = load(machine, op, view, *indices)
    body = Block(block.arguments, (*block.ops[:-1], replace(end, name="scf.yield")))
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
    "memref.dim": _dim,
    "memref.extract_aligned_pointer_as_index": _address,
    "llvm.call": _called_atomic,
    "memref.reinterpret_cast": _reinterpret,
    "memref.subview": _subview,
    "memref.view": _view,
    "memref.copy": lambda machine, op, source, target: target.assign(source.contents(op), op),
    "memref.atomic_rmw": _atomic,
    "memref.generic_atomic_rmw": _generic_atomic,
    "bufferization.to_tensor": _to_tensor,
    "bufferization.materialize_in_destination": lambda m, op, values, view: view.assign(values, op),
}
