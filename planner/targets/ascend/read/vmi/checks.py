"""Checks that a VMI op's types agree with one another."""

from __future__ import annotations

from planner.errors import InputError, suggest
from planner.ir import Op, Type, Value
from planner.targets.ascend.read.vmi.operands import bind, fail
from planner.targets.ascend.read.vmi.record import (
    PREFIX,
    Vmi,
    element_of,
    is_mask,
    is_planned,
    lanes_of,
)
from planner.targets.ascend.read.vpto import is_in_gm

MOST_LANES = 4096
ELEMENTS = (
    *(f"{sign}i{bits}" for sign in ("", "s", "u") for bits in (8, 16, 32)),
    *("f32", "f16", "bf16", "f8E4M3FN", "f8E5M2"),
    *("!pto.hif8", "!pto.f4E2M1x2", "!pto.f4E1M2x2", "!pto.bf16x2"),
)
MASK_ELEMENTS = ("pred", "b8", "b16", "b32")
_ALSO_ON_MASKS = ("and", "or", "xor", "not", "identity")
_HALVING = ("zip", "unzip", "deinterleave_convert")
_RETYPING = ("convert", "bitcast", "unpack_load", "pack", "unpack", *_HALVING)
_INDEXED = {"gather": 0, "gather_bytes": 0, "scatter": 1, "permute": 1, "dhist": 1, "chist": 1}
_FROM_FLOATS = ("extf", "truncf", "fptosi", "fptoui")
_TO_FLOATS = ("extf", "truncf", "sitofp")
_MASK_RESULTS = {"cmp": 0, "prefix_mask": 0, "remaining_mask": 0, "addc": 1, "subc": 1}


def decode(op: Op) -> Vmi:
    """Raises a located InputError for an unknown or malformed op."""
    vmi = bind(op)
    for value in (*op.operands, *op.results):
        if is_planned(value.type):
            check_type(value)
    if vmi.kind not in ("pack", "unpack"):
        _check_inputs(vmi)
        _check_results(vmi)
        _check_lanes(vmi)
        _check_elements(vmi)
        _check_family(vmi)
    if vmi.kind in _HALVING:
        _check_halves(vmi)
    return vmi


def check_type(value: Value) -> None:
    known = MASK_ELEMENTS if is_mask(value.type) else ELEMENTS
    element = element_of(value).name
    if element not in known:
        message = f"%{value.name} cannot have elements of {element}"
        raise InputError(message, value.location, suggest(element, known))
    if len(value.type.shape) != 1 or not 0 < lanes_of(value) <= MOST_LANES:
        raise InputError(f"%{value.name} must have from 1 to {MOST_LANES} lanes", value.location)


def _check_inputs(vmi: Vmi) -> None:
    """Of the ops whose spelling lets an input be of any kind."""
    types = [value.type for value in vmi.inputs]
    if vmi.kind in _ALSO_ON_MASKS:
        if not is_planned(types[0]):
            raise fail(vmi.op, f"needs a vector or a mask, not {types[0]}")
        if any(is_mask(type_) != is_mask(types[0]) for type_ in types):
            raise fail(vmi.op, "cannot mix masks and vectors")
    elif vmi.kind != "broadcast":
        return
    for type_ in types:
        is_vector = is_planned(type_) and not (is_mask(type_) and vmi.kind == "broadcast")
        if not (is_vector or type_.is_integer or type_.is_float):
            raise fail(vmi.op, f"cannot take {type_}")


def _check_results(vmi: Vmi) -> None:
    on_masks = vmi.kind in _ALSO_ON_MASKS and is_mask(vmi.inputs[0].type)
    for index, result in enumerate(vmi.op.results):
        if vmi.kind == "remaining_mask" and index:
            sound = result.type.is_integer
        elif vmi.kind == "constant":
            sound = is_planned(result.type)
        else:
            expected = on_masks or _MASK_RESULTS.get(vmi.kind) == index
            sound = is_planned(result.type) and is_mask(result.type) == expected
        if not sound:
            raise fail(vmi.op, f"cannot give {result.type}")


def _check_lanes(vmi: Vmi) -> None:
    op, kind = vmi.op, vmi.kind
    given = [lanes_of(value) for value in op.operands if is_planned(value.type)]
    made = [lanes_of(value) for value in op.results if is_planned(value.type)]
    if kind.startswith("reduce_"):
        sound = given[0] == given[1] and made == [vmi.groups]
    elif kind == "bitcast":
        bits = [element_of(value).bits or 0 for value in (vmi.inputs[0], op.result)]
        sound = given[0] * bits[0] == made[0] * bits[1]
    elif kind == "broadcast":
        sound = given in ([], [vmi.groups])
    elif kind == "shuffle":
        sound = made == [len(vmi.numbers)] and all(0 <= i < given[0] for i in vmi.numbers)
    elif kind in ("channel_split", "channel_merge", "deinterleave_convert"):
        sound = sum(given) == sum(made) and len(set(given)) == len(set(made)) == 1
    elif kind in ("dhist", "chist"):
        sound = given[0] == made[0] in (128, 256) and given[1] == given[2]
    elif kind == "constant":
        sound = len(vmi.numbers) in (1, made[0])
    else:
        sound = len({*given, *made}) == 1
    if not sound:
        raise fail(op, f"cannot take {given} lanes and give {made}")
    lanes = max((*given, *made))
    size, left_over = divmod(lanes, vmi.groups)
    if left_over or op.attributes.get("group_size", size) != size:
        raise fail(op, f"cannot split {lanes} lanes into these {vmi.groups} groups")


def _check_elements(vmi: Vmi) -> None:
    op = vmi.op
    values = [*vmi.inputs, *([vmi.passthru] if vmi.passthru else []), *op.results]
    if vmi.kind in _INDEXED:
        indices = values.pop(_INDEXED[vmi.kind])
        if not element_of(indices).is_integer:
            raise fail(op, f"needs integers in %{indices.name}")
    elif vmi.kind in ("shl", "shr"):
        if not element_of(values.pop(1)).is_integer:
            raise fail(op, "needs an integer count")
    elif vmi.kind in ("prefix_mask", "remaining_mask"):
        if not all(value.type.is_integer for value in vmi.inputs):
            raise fail(op, "needs an integer count")
        return
    elements = [element_of(value) for value in values if not is_mask(value.type)]
    if vmi.pointer is not None:
        if is_in_gm(vmi.pointer.type):
            raise fail(op, "can only reach UB", "copy the data in with pto.mte_gm_ub")
        pointee = element_of(vmi.pointer)
        if vmi.kind == "unpack_load" and pointee.name not in ELEMENTS:
            raise fail(op, f"cannot load elements of {pointee}")
        if not _resizes_integers(vmi.kind, pointee, elements[0]):
            elements.append(pointee)
    if vmi.kind == "expdif" and (result := elements.pop()).name != "f32":
        raise fail(op, f"gives f32, not {result}")
    classes = {f"i{e.bits}" if e.is_integer else e.name for e in elements}
    if vmi.kind not in _RETYPING and len(classes) > 1:
        raise fail(op, f"mixes the element types {' and '.join(sorted(classes))}")


def _resizes_integers(kind: str, pointee: Type, element: Type) -> bool:
    """A group store may truncate each lane, and a gather may widen bytes."""
    if not (pointee.is_integer and element.is_integer):
        return False
    if kind == "gather":
        return (pointee.bits, element.bits) == (8, 16)
    return kind == "group_store" and (pointee.bits or 0) < (element.bits or 0)


def _check_halves(vmi: Vmi) -> None:
    """Two vectors of one type stand against one whose elements are twice, or half, as wide."""
    op = vmi.op
    pair, single = (op.operands, op.result) if vmi.kind == "zip" else (op.results, op.operands[0])
    first, second, whole = map(element_of, (*pair, single))
    if vmi.kind == "deinterleave_convert":
        sound = whole.name in ("f16", "bf16") and first.name == "f32"
    else:
        sound = whole.bits == 2 * (first.bits or 0)
    if not sound or first != second:
        raise fail(op, f"cannot pair {first} and {second} with {whole}")


def _check_family(vmi: Vmi) -> None:
    """A legacy conversion's name says which side holds integers."""
    name = vmi.op.name.removeprefix(PREFIX)
    if vmi.kind == "convert" and name != "vcvt":
        source, result = element_of(vmi.inputs[0]), element_of(vmi.op.result)
        if source.is_integer == (name in _FROM_FLOATS) or result.is_integer == (name in _TO_FLOATS):
            raise fail(vmi.op, f"cannot convert {source} to {result}", "use vcvt")
