"""The types that a graph leaves out. Whether they agree is for the VMI checks to say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from planner.errors import InputError
from planner.ir import Type
from planner.ir.text import parse_type
from planner.ir.types import F32, I1, I16, I32, INDEX
from planner.targets.ascend.read.graph.schema import Compute, Typed
from planner.targets.ascend.read.vmi import is_mask, is_planned
from planner.targets.ascend.read.vmi.checks import MASK_ELEMENTS
from planner.targets.ascend.read.vmi.spellings import SPELLINGS, Syntax

PRED = Type("pred")
# Enough of these two to infer types: their modes change neither elements nor lanes.
VMI_OPS = {
    **SPELLINGS,
    "vload": Syntax("load", "pointer offset", results=None),
    "vstore": Syntax("store", "v pointer offset", results=0),
}
_SCALAR_OPERANDS = {"shl": I16, "shr": I16, "prefix_mask": INDEX, "remaining_mask": I32}
_RESIZING = ("broadcast", "bitcast", "shuffle", "channel_split", "channel_merge")


def vector(lanes: int, element: Type, layout: str | None = None) -> Type:
    name = "!pto.vmi.mask" if element.name in MASK_ELEMENTS else "!pto.vmi.vreg"
    return Type(name, (lanes,), element, (layout,) if layout else ())


def without_layout(type_: Type) -> Type:
    return replace(type_, params=()) if is_planned(type_) else type_


def declared(entry: Typed, default: Type) -> Type:
    """The type that an entry spells out; `default` stands in for a missing dtype."""
    dtype = parse_type(entry.dtype) if entry.dtype else default
    if entry.memory and entry.shape:
        raise InputError("a pointer has a `memory` and a vector a `shape`; nothing has both")
    if entry.shape:
        return vector(entry.shape[0], PRED if dtype == I1 else dtype, entry.layout)
    if dtype.name in MASK_ELEMENTS:
        raise InputError(f"only a mask has the dtype {dtype}", hint='give it a "shape"')
    if entry.layout:
        raise InputError("only a vector has a layout", hint='give it a "shape"')
    return Type("!pto.ptr", (), dtype, (entry.memory,)) if entry.memory else dtype


def number_type(step: Compute, kind: str, earlier: Sequence[Type]) -> Type | None:
    """The type of a number that follows operands of the types `earlier`."""
    pointers = [at for at, type_ in enumerate(earlier) if type_.name == "!pto.ptr"]
    if pointers:
        strided = {"group", "num_groups", "dist_mode"} & step.attrs.keys()
        return INDEX if strided or pointers[0] == len(earlier) - 1 else I16
    if kind in _SCALAR_OPERANDS:
        return _SCALAR_OPERANDS[kind]
    return earlier[0].scalar if earlier else parse_type(step.dtype) if step.dtype else None


def result_types(step: Compute, spelling: Syntax, operands: Sequence[Type]) -> list[Type]:
    kind, count = spelling.kind, len(step.name)
    if step.memory:
        raise InputError(f"{step.op} gives no pointer, so it has no `memory`")
    if spelling.results not in (None, count) or (spelling.results is None and not count):
        results = spelling.results if spelling.results is not None else "1 or more"
        raise InputError(f"{step.op} has {results} results, and `name` gives {count}")
    if not count:
        if step.dtype or step.shape or step.layout:
            raise InputError(f"{step.op} has no result to give a dtype, shape or layout")
        return []
    dtype = parse_type(step.dtype) if step.dtype else _element(step, kind, operands)
    lanes = step.shape[0] if step.shape else _lanes(step, kind, operands, dtype)
    first = vector(lanes, PRED if dtype == I1 else dtype, step.layout)
    carry = vector(lanes, PRED)
    second = {"addc": carry, "subc": carry, "remaining_mask": I32}.get(kind, first)
    return [first, *[second] * (count - 1)]


def _element(step: Compute, kind: str, operands: Sequence[Type]) -> Type:
    if kind in ("cmp", "prefix_mask", "remaining_mask") or step.op.endswith("constant_mask"):
        return PRED
    if kind == "expdif":
        return F32
    retyped = kind in ("convert", "bitcast", "prefix_index")
    if retyped or not operands or step.attrs.get("dist_mode") == "unpack":
        raise InputError(f"{step.op} needs the `dtype` of its result")
    return next((type_ for type_ in operands if not is_mask(type_)), operands[0]).scalar


def _lanes(step: Compute, kind: str, operands: Sequence[Type], dtype: Type) -> int:
    given = [type_.size or 0 for type_ in operands if is_planned(type_)]
    groups = step.attrs.get("group", step.attrs.get("num_groups", 1))
    listed = step.attrs.get("indices", step.attrs.get("value"))
    size = step.attrs.get("group_size")
    if isinstance(listed, list):
        return len(listed)
    if isinstance(groups, int) and groups > 0:
        if kind.startswith("reduce_") or step.op.endswith("group_slot_load"):
            return groups
        if isinstance(size, int) and size > 0:
            return groups * size
    if given and kind == "bitcast":
        return given[0] * (operands[0].scalar.bits or 0) // (dtype.bits or 1)
    if given and kind.startswith("channel_"):
        return sum(given) // len(step.name)
    if given and kind not in _RESIZING:
        return given[0]
    raise InputError(f"{step.op} needs the `shape` of its result", hint='add "shape": [lanes]')
