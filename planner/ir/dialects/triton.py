"""Names the operands of Triton's `tt` and `tts` ops, in custom and generic form alike."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from planner.errors import InputError
from planner.ir import Op, Type, Value

Entry = Value | int
_DYNAMIC = -(1 << 63)
_ATOMICS = ("and", "or", "xor", "add", "fadd", "max", "min", "umax", "umin", "exch")
_LIBRARY_NAMES = {
    **{name: name for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "erf")},
    **{name: name for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "fma")},
    **{name: name for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p")},
    **{name: name for name in ("sqrt", "rsqrt", "cbrt", "floor", "ceil", "trunc", "round")},
    "copysign": "copysign",
    "fabs": "absf",
    "pow": "powf",
    "rint": "roundeven",
    "nearbyint": "roundeven",
}
_SAME_MEANING = {
    "tt.precise_sqrt": "math.sqrt",
    "tt.precise_divf": "arith.divf",
    "tt.bitcast": "arith.bitcast",
}
WITHOUT_EFFECT = ("tt.print", "gpu.barrier", "llvm.intr.assume")
"""Ops that change nothing that one program computes."""
TRANSFERS = (
    *("tt.load", "tt.store", "tts.load", "tts.store", "tts.gather", "tts.scatter"),
    *("tt.atomic_rmw", "tt.atomic_cas", "tt.descriptor_load", "tt.descriptor_store"),
)


class Transfer(NamedTuple):
    """A load, a store (it has a `value`) or an atomic.

    `offsets` are added to `pointer` lane by lane, and `position` places a descriptor's block.
    `box` has the active extent of each axis, and `checked` the axes on which a block is clipped.
    """

    pointer: Value
    value: Value | None = None
    mask: Value | None = None
    other: Value | None = None
    offsets: Value | None = None
    position: Sequence[Value] = ()
    box: Sequence[Entry] = ()
    checked: Sequence[int] = ()
    pads_with_nan: bool = False
    atomic: str | None = None
    expected: Value | None = None


class Tile(NamedTuple):
    """What `tts.make_tptr`, `tt.make_tensor_ptr` and their kin are given.

    `indices` replace the lane numbers on `axis`, and `switches` turn its slices on and off.
    """

    base: Value
    strides: Sequence[Entry]
    offsets: Sequence[Entry]
    shape: Sequence[Entry]
    is_block: bool = False
    axis: int | None = None
    indices: Value | None = None
    switches: Value | None = None


def is_pointer(type_: Type) -> bool:
    """A pointer, a tensor of them, a block pointer or a descriptor."""
    inner = type_.element if type_.name == "tensor" and type_.element else type_
    return inner.name in ("!tt.ptr", "!tt.tensordesc")


def pointee(type_: Type) -> Type:
    """The type of one element behind any kind of pointer."""
    while type_.element is not None:
        type_ = type_.element
        if type_.name == "!tt.ptr":
            return type_.element or type_
    return type_


def lanes_of(type_: Type) -> tuple[int, ...]:
    """The shape of a tensor, or of the block behind a pointer; () for a scalar."""
    shaped = type_.element if type_.name != "tensor" and type_.element else type_
    return tuple(extent or 0 for extent in shaped.shape)


def grid_axis(op: Op) -> int:
    axis = op.words[0] if op.words else op.attributes.get("axis")
    if axis not in ("x", "y", "z", 0, 1, 2):
        raise InputError(f"{op.name} takes x, y or z", op.location)
    return "xyz".index(axis) if isinstance(axis, str) else int(axis)


def upstream_name(op: Op) -> str | None:
    """The op of `arith` or `math` that means the same, if there is one."""
    if op.name != "tt.extern_elementwise":
        return _SAME_MEANING.get(op.name)
    symbol = str(op.attributes.get("symbol")).removeprefix("__nv_").removeprefix("fast_")
    name = _LIBRARY_NAMES.get(symbol) or _LIBRARY_NAMES.get(symbol.removesuffix("f"))
    return name and f"math.{name}"


def _segments(op: Op, count: int) -> list[list[Value]]:
    sizes = op.attributes.get("operandSegmentSizes")
    if not isinstance(sizes, tuple) or len(sizes) != count or sum(sizes) != len(op.operands):
        raise InputError(f"{op.name} needs {count} operandSegmentSizes that fit", op.location)
    rest = iter(op.operands)
    return [[next(rest) for _ in range(size)] for size in sizes]


def _mixed(op: Op, name: str, dynamic: Iterator[Value]) -> list[Entry]:
    entries = [next(dynamic, None) if n == _DYNAMIC else n for n in op.attributes.get(name, ())]
    if None in entries:
        raise InputError(f"{name} of {op.name} lacks an operand", op.location)
    return [entry for entry in entries if entry is not None]


def _at(operands: Sequence[Value], position: int) -> Value | None:
    return operands[position] if position < len(operands) else None


def transfer(op: Op) -> Transfer:
    """For an op of `TRANSFERS`."""
    operands, name = op.operands, op.name.partition(".")[2]
    needed = {"load": 1, "descriptor_load": 1, "scatter": 3, "atomic_cas": 3}.get(name, 2)
    if len(operands) < needed:
        raise InputError(f"{op.name} needs at least {needed} operands", op.location)
    first, checked = operands[0], op.attributes.get("boundaryCheck", ())
    nan = op.attributes.get("padding") in (2, "nan")
    match op.name:
        case "tt.load":
            mask, other = _at(operands, 1), _at(operands, 2)
            return Transfer(first, None, mask, other, checked=checked, pads_with_nan=nan)
        case "tt.store":
            return Transfer(first, operands[1], _at(operands, 2), checked=checked)
        case "tts.load":
            _, dims, others = _segments(op, 3)
            box = _mixed(op, "static_mask_dims", iter(dims))
            return Transfer(first, other=_at(others, 0), box=box)
        case "tts.store":
            box = _mixed(op, "static_mask_dims", iter(operands[2:]))
            return Transfer(first, operands[1], box=box)
        case "tts.gather":
            masked = bool(_segments(op, 4)[2]) if op.generic else "mask" in op.words
            mask = operands[2] if masked else None
            return Transfer(first, None, mask, _at(operands, 2 + masked), operands[1])
        case "tts.scatter":
            base, offsets, value = operands[:3] if op.generic else (*operands[1:3], first)
            return Transfer(base, value, _at(operands, 3), offsets=offsets)
        case "tt.atomic_cas":
            return Transfer(first, operands[2], atomic="cas", expected=operands[1])
        case "tt.atomic_rmw":
            kind = op.words[0] if op.words else op.attributes.get("atomic_rmw_op")
            kind = dict(enumerate(_ATOMICS, 1)).get(kind, kind)  # type: ignore[arg-type]
            if kind not in _ATOMICS:
                raise InputError(f"tt.atomic_rmw has no kind {kind}", op.location)
            return Transfer(first, operands[1], _at(operands, 2), atomic=kind)
    stored = next((value for value in operands[1:] if value.type.name == "tensor"), None)
    position = [value for value in operands[1:] if value is not stored]
    return Transfer(first, stored, position=position, checked=range(len(position)))


def _structured_tile(op: Op, rank: int) -> Tile:
    """The lists are as written; `tile` checks their entries."""
    base, *rest = op.operands
    indirect = [value for value in rest if value.type.name == "tensor"]
    dynamic = iter([value for value in rest if value not in indirect])

    def written(key: str) -> Any:
        if op.generic:
            return _mixed(op, f"static_{key}", dynamic) or op.attributes.get(key, ())
        return op.clause(key) or ()

    keys = ("strides", "offsets", "shape", "order", "gather_scatter_dim")
    strides, offsets, shape, order, axis = map(written, keys)
    found = Tile(base, strides, offsets, shape or [0] * rank, bool(order))
    if op.name != "tts.make_gather_scatter_tptr":
        return found
    axis = axis[0] if isinstance(axis, tuple) and axis else axis
    if not indirect or axis not in range(rank):
        raise InputError(f"{op.name} needs an axis and its offsets", op.location)
    return found._replace(axis=axis, indices=indirect[0], switches=_at(indirect, 1))


def tile(op: Op) -> Tile:
    """For an op that makes a structured pointer, a block pointer or a descriptor."""
    rank = len(lanes_of(op.result.type))
    base, *rest = op.operands
    if op.name.startswith("tt."):
        offsets: Sequence[Entry] = rest[2 * rank :] or [0] * rank
        found = Tile(base, rest[rank : 2 * rank], offsets, rest[:rank], is_block=True)
    else:
        found = _structured_tile(op, rank)
    lists = (found.strides, found.offsets, found.shape)
    if any(len(x) != rank or not all(isinstance(e, Value | int) for e in x) for x in lists):
        raise InputError(f"{op.name} needs a stride and an offset for each axis", op.location)
    if any(isinstance(entry, int) and abs(entry) >= -_DYNAMIC for x in lists for entry in x):
        raise InputError(f"a number of this {op.name} does not fit 64 bits", op.location)
    return found
