"""The calling convention, and the types that can be translated."""

from __future__ import annotations

from collections.abc import Sequence

from planner.analysis.assumptions import declared_alignment
from planner.errors import InputError
from planner.ir import Type, Value
from planner.ir.attributes import Int
from planner.ir.dialects import triton
from planner.ir.types import I32, memref
from planner.limits import Limits
from planner.targets.memref.facts.indices import ONE, ZERO
from planner.targets.memref.facts.patterns import Item, Lanes, Pointer
from planner.targets.memref.rules.arithmetic import plain
from planner.targets.memref.rules.tensor_builder import TensorBuilder


def check_type(value: Value, limits: Limits) -> None:
    type_ = value.type
    if type_.name == "!tt.ptr" and type_.scalar is not type_ and type_.scalar.name == "!tt.ptr":
        hint = "load the addresses as i64, and cast them with tt.int_to_ptr"
        raise InputError(f"%{value.name} points to pointers", value.location, hint)
    number = triton.pointee(type_) if triton.is_pointer(type_) else type_.scalar
    is_known = type_.name in ("tensor", "!tt.ptr", "!tt.tensordesc") or type_ == number
    if not (is_known and number.bits and all(triton.lanes_of(type_))):
        hint = "the memref target reads Triton IR: static tensors, numbers and pointers"
        raise InputError(f"%{value.name} has the type {type_}", value.location, hint)
    limits.check("tensor_elements", type_.size or 0, value.location)


def argument(code: TensorBuilder, value: Value) -> Item:
    """Adds the function's argument for one of the source's. A pointer becomes `memref<*xT>`."""
    type_ = value.type
    if not triton.is_pointer(type_):
        return code.opaque(_declare(code, value, plain(type_)), f"%{value.name} is an argument")
    if type_.name == "tensor" or (type_.name == "!tt.ptr" and type_.scalar.element):
        message = f"an argument of type {type_} has no place in the calling convention"
        raise InputError(message, value.location, "pass a pointer to numbers")
    element = triton.pointee(type_)
    if type_.name == "!tt.tensordesc" and element.is_integer:
        element = Type(f"i{element.bits}")  # Only a descriptor's integers have a sign.
    unranked = _declare(code, value, Type("memref", params=(f"*x{element}",)))
    ranked = memref([None], element)
    base = code.pure("memref.cast", [unranked], ranked, stem=f"{value.name}_base")
    code.flows(base, unranked)
    return Item(None, Pointer((base,), Lanes(ZERO)))


def with_descriptors(values: Sequence[Value], items: Sequence[Item]) -> list[Item]:
    """Gives each descriptor its extents and strides. Triton requires the last stride to be 1."""
    completed = list(items)
    for position, value in enumerate(values):
        if value.type.name != "!tt.tensordesc":
            continue
        fields = triton.descriptor_fields(values, position)
        if fields is None:
            message = f"the descriptor %{value.name} is not followed by its extents and strides"
            raise InputError(
                message, value.location, "Triton adds an i32, then an i64, for each axis"
            )
        extents, strides = (tuple(items[at].lanes.offset for at in field) for field in fields)
        lanes, firsts = Lanes(ZERO, (*strides[:-1], ONE)), (ZERO,) * len(extents)
        bases = items[position].pointer.bases
        completed[position] = Item(None, Pointer(bases, lanes, firsts=firsts, extents=extents))
    return completed


def grid_arguments(code: TensorBuilder) -> dict[str, list[Value]]:
    """Adds the last six arguments. For each op of `triton.GRID`, its value on each axis."""
    return {
        name: [code.argument(I32, f"{name.removeprefix('tt.get_')}_{axis}") for axis in triton.AXES]
        for name in ("tt.get_num_programs", "tt.get_program_id")
    }


def _declare(code: TensorBuilder, source: Value, type_: Type) -> Value:
    alignment = declared_alignment(source)
    attributes = {"planner.alignment": Int(alignment, I32)} if alignment else {}
    code.entry.arguments.append(Value(source.name, type_, source.location, attributes, is_new=True))
    return code.entry.arguments[-1]
