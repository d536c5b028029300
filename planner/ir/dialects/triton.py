"""Triton's `tt` ops, and the structured `tts` ops of triton-shared.

`transfer` reads any load, store or atomic, and `tile` any op that makes a pointer to a block.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from planner.ir.dialects.view import Entry, View, mixed_lists
from planner.ir.ops import Op, Value
from planner.ir.types import Type

AXES = ("x", "y", "z")
GRID = ("tt.get_num_programs", "tt.get_program_id")
ATOMICS = ("and", "or", "xor", "add", "fadd", "max", "min", "umax", "umin", "exch")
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
_LIBRARY_OPERANDS = {"atan2": 2, "copysign": 2, "powf": 2, "fma": 3}
_SAME_MEANING = {
    "tt.precise_sqrt": "math.sqrt",
    "tt.precise_divf": "arith.divf",
    "tt.bitcast": "arith.bitcast",
}
WITHOUT_EFFECT = ("tt.print", "gpu.barrier", "ttg.barrier", "llvm.intr.assume")
"""Ops that change nothing that one program computes."""
TRANSFERS = (
    *("tt.load", "tt.store", "tts.load", "tts.store", "tts.gather", "tts.scatter"),
    *("tt.atomic_rmw", "tt.atomic_cas", "tt.descriptor_load", "tt.descriptor_store"),
    *("tt.descriptor_reduce", "tt.descriptor_gather", "tt.descriptor_scatter"),
)
TILES = (
    *("tt.make_tensor_ptr", "tt.make_tensor_descriptor"),
    *("tts.make_tptr", "tts.make_gather_scatter_tptr"),
)


class Transfer(NamedTuple):
    """A load, a store (it has a `value`) or an atomic.

    `offsets` are added to `pointer` lane by lane, and `position` places a descriptor's block.
    With `rows`, the block is those rows of the descriptor, and `position` has only its column.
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
    rows: Value | None = None


class Tile(NamedTuple):
    """What `tts.make_tptr`, `tt.make_tensor_ptr` and their kin are given.

    `indices` replace the lane numbers on `axis`, and `switches` turn its slices on and off.
    Unless it `is_block`, an entry of `shape` other than 0 is the modulus at which its axis wraps.
    """

    base: Value
    strides: Sequence[Entry]
    offsets: Sequence[Entry]
    shape: Sequence[Entry]
    is_block: bool = False
    axis: int | None = None
    indices: Value | None = None
    switches: Value | None = None
    pads_with_nan: bool = False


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
    shaped = type_ if type_.shape else type_.scalar  # A descriptor may leave out `tensor<>`.
    return tuple(extent or 0 for extent in shaped.shape)


def descriptor_fields(arguments: Sequence[Value], position: int) -> tuple[range, range] | None:
    """The positions of the extents and the strides that Triton puts after a descriptor argument."""
    rank, first = len(lanes_of(arguments[position].type)), position + 1
    types = [value.type.name for value in arguments[first : first + 2 * rank]]
    if types != ["i32"] * rank + ["i64"] * rank:
        return None
    return range(first, first + rank), range(first + rank, first + 2 * rank)


def is_volatile(op: Op) -> bool:
    return bool(op.attributes.get("isVolatile"))


def grid_axis(op: Op) -> int:
    """For an op of `GRID`."""
    return AXES.index(op.attributes["axis"])


def upstream_name(op: Op) -> str | None:
    """The op of `arith` or `math` that means the same, if there is one."""
    if op.name != "tt.extern_elementwise":
        return _SAME_MEANING.get(op.name)
    symbol = str(op.attributes.get("symbol")).removeprefix("__nv_").removeprefix("fast_")
    name = _LIBRARY_NAMES.get(symbol) or _LIBRARY_NAMES.get(symbol.removesuffix("f"))
    count, type_ = _LIBRARY_OPERANDS.get(name or "", 1), op.result.type
    fits = type_.scalar.is_float and [operand.type for operand in op.operands] == [type_] * count
    return f"math.{name}" if name and fits else None


def _at(operands: Sequence[Value], position: int) -> Value | None:
    return operands[position] if position < len(operands) else None


def transfer(op: Op) -> Transfer:
    """For an op of `TRANSFERS`."""
    pointer, *rest = op.operands
    checked = op.attributes.get("boundaryCheck", ())
    match op.name:
        case "tt.load":
            nan = op.attributes.get("padding") == "nan"
            mask, other = _at(rest, 0), _at(rest, 1)
            return Transfer(pointer, mask=mask, other=other, checked=checked, pads_with_nan=nan)
        case "tt.store":
            return Transfer(pointer, rest[0], _at(rest, 1), checked=checked)
        case "tts.load":
            extents = op.attributes["static_mask_dims"]
            given = iter(rest)
            box = [next(given) if extent is None else extent for extent in extents]
            return Transfer(pointer, other=next(given, None), box=box)
        case "tts.store":
            return Transfer(pointer, rest[0], box=mixed_lists(op, ["mask_dims"])[0])
        case "tts.gather":
            _, _, masks, _ = op.attributes["operandSegmentSizes"]
            mask = rest[1] if masks else None
            return Transfer(pointer, mask=mask, other=_at(rest, 1 + masks), offsets=rest[0])
        case "tts.scatter":
            return Transfer(pointer, rest[1], _at(rest, 2), offsets=rest[0])
        case "tt.atomic_cas":
            return Transfer(pointer, rest[1], atomic="cas", expected=rest[0])
        case "tt.atomic_rmw":
            return Transfer(pointer, rest[0], _at(rest, 1), atomic=op.attributes["atomic_rmw_op"])
        case "tt.descriptor_store" | "tt.descriptor_reduce":
            value, *position = rest
            atomic = _descriptor_atomic(op) if op.name == "tt.descriptor_reduce" else None
            return Transfer(
                pointer, value, position=position, checked=range(len(position)), atomic=atomic
            )
        case "tt.descriptor_gather" | "tt.descriptor_scatter":
            rows = Rows(op)
            return Transfer(
                pointer, rows.value, position=[rows.column], checked=[1], rows=rows.rows
            )
    return Transfer(pointer, position=rest, checked=range(len(rest)))


def _descriptor_atomic(op: Op) -> str:
    """The one of `ATOMICS` that its kind means for the descriptor's elements."""
    kind, element = str(op.attributes["kind"]), pointee(op.operands[0].type)
    if kind == "add" and element.is_float:
        return "fadd"
    return f"u{kind}" if kind in ("min", "max") and element.name.startswith("ui") else kind


def tile(op: Op) -> Tile:
    """For an op of `TILES`."""
    rank = len(lanes_of(op.result.type))
    base, *rest = op.operands
    zeros = [0] * rank
    if op.dialect == "tt":
        shape, steps, firsts = rest[:rank], rest[rank : 2 * rank], rest[2 * rank :]
        nan = op.attributes.get("padding") == "nan"
        return Tile(base, steps, firsts or zeros, shape, is_block=True, pads_with_nan=nan)
    if op.name == "tts.make_tptr":
        strides, offsets, moduli = mixed_lists(op, ("strides", "offsets", "shape"))
        return Tile(base, strides, offsets, moduli or zeros, bool(op.attributes["order"]))
    given = iter(rest[1:])
    strides, offsets = (
        [next(given) if entry is None else entry for entry in op.attributes[name]]
        for name in ("static_strides", "static_offsets")
    )
    axis, switches = op.attributes["gather_scatter_dim"], next(given, None)
    return Tile(base, strides, offsets, zeros, axis=axis, indices=rest[0], switches=switches)


class Rows(View):
    """`tt.descriptor_gather %descriptor[%rows, %column]`; a scatter also has a `value`."""

    NAMES = ("tt.descriptor_gather", "tt.descriptor_scatter")

    @property
    def descriptor(self) -> Value:
        return self.op.operands[0]

    @property
    def rows(self) -> Value:
        return self.op.operands[1]

    @property
    def column(self) -> Value:
        return self.op.operands[2]

    @property
    def value(self) -> Value | None:
        return _at(self.op.operands, 3)


class Clamp(View):
    """`tt.clampf %x, %low, %high`"""

    NAMES = ("tt.clampf",)

    @property
    def keeps_nan(self) -> bool:
        return bool(self.op.attributes["propagateNan"] == "all")


class FloatCast(View):
    NAMES = ("tt.fp_to_fp",)

    @property
    def rounds_to_zero(self) -> bool:
        return self.op.attributes.get("rounding") == "rtz"

    @property
    def saturates(self) -> bool:
        """Triton's casts to fp8 give the largest number for any beyond it, infinity too."""
        return self.op.result.type.scalar.bits == 8


class Map(View):
    NAMES = ("tt.map_elementwise",)

    @property
    def pack(self) -> int:
        """How many lanes of each operand the region takes at once."""
        return int(self.op.attributes["pack"])


class Assert(View):
    """Triton's takes a tensor of conditions too."""

    NAMES = ("tt.assert", "cf.assert")

    @property
    def message(self) -> str:
        return str(self.op.attributes["message" if self.op.dialect == "tt" else "msg"])


class Range(View):
    NAMES = ("tt.make_range",)

    @property
    def start(self) -> int:
        return int(self.op.attributes["start"])


class Transpose(View):
    NAMES = ("tt.trans",)

    @property
    def order(self) -> tuple[int, ...]:
        """The operand's axis behind each of the result's. Triton 2 has none, and swaps two."""
        return tuple(self.op.attributes.get("order", (1, 0)))


class AlongAxis(View):
    NAMES = ("tt.reduce", "tt.scan", "tt.gather")

    @property
    def axis(self) -> int:
        return int(self.op.attributes["axis"])

    @property
    def is_reversed(self) -> bool:
        """Of a scan."""
        return bool(self.op.attributes.get("reverse"))
