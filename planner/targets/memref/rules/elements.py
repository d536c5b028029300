"""The lowerings that move one element at a time. An inactive lane makes no access."""

from __future__ import annotations

from collections.abc import Sequence

from planner.algebra.integers import Integer
from planner.errors import InputError
from planner.ir import Value
from planner.ir.types import I1, I64, memref
from planner.targets.memref.facts.accesses import Access, bytes_of
from planner.targets.memref.facts.patterns import Mask, Pointer
from planner.targets.memref.rules import atomics
from planner.targets.memref.rules.tensor_builder import Lane, TensorBuilder

_ATOMIC_KINDS = {
    **{"and": "andi", "or": "ori", "add": "addi", "fadd": "addf", "exch": "assign"},
    **{"max": "maxs", "min": "mins", "umax": "maxu", "umin": "minu"},
}


def place(code: TensorBuilder, pointer: Pointer, lane: Lane) -> tuple[Value, Value]:
    """A lane's buffer and index."""
    base = pointer.bases[0]
    if pointer.which:
        which = code.evaluate(pointer.which, lane)
        for number, other in enumerate(pointer.bases[1:], 1):
            base = code.select(code.indices.compare("eq", which, Integer(number)), other, base)
    return base, code.indices.value(code.evaluate(pointer.lanes, lane))


def load(code: TensorBuilder, access: Access, lane: Lane) -> Value:
    return code.value(
        "memref.load", place(code, access.pointer, lane), access.element, stem="loaded"
    )


def _store(code: TensorBuilder, access: Access, lane: Lane) -> None:
    assert access.value is not None
    code.op("memref.store", [lane.element(access.value), *place(code, access.pointer, lane)])


def _update(code: TensorBuilder, access: Access, lane: Lane) -> Value:
    assert access.value is not None and access.atomic is not None
    (base, index), element = place(code, access.pointer, lane), access.element
    value = lane.element(access.value)
    is_for_floats = access.atomic == "fadd"
    if (element.bits or 64) < (16 if is_for_floats else 8):
        message = f"this atomic cannot be lowered for {element}"
        raise InputError(message, access.op.location, "LLVM has none so narrow; use a wider type")
    if access.atomic != "exch" and element.is_float != is_for_floats:
        hint = None if is_for_floats else "cast the pointer and the values to integers"
        raise InputError(f"this atomic cannot be lowered for {element}", access.op.location, hint)
    if access.atomic in _ATOMIC_KINDS:
        kind = {"kind": _ATOMIC_KINDS[access.atomic]}
        return code.value("memref.atomic_rmw", [value, base, index], element, kind)
    address = code.address(base) + code.indices.of(index) * bytes_of(element)
    operands = [lane.element(access.expected), value] if access.expected else [value]
    return atomics.call(code, access.atomic, code.cast_index(address, I64), operands)


def _if_active(code: TensorBuilder, access: Access, lane: Lane) -> Value:
    read = _update if access.atomic else load
    active = code.is_active(access.mask, lane)
    if active is None:
        return read(code, access, lane)
    with code.inside() as then:
        code.yields([read(code, access, lane)])
    with code.inside() as otherwise:
        code.yields([access.other.splat or lane.element(access.other.value)])
    return code.branch(active, then, otherwise)[0]


def gather(code: TensorBuilder, access: Access) -> Value:
    """A `linalg.generic`, or for a scalar pointer the bare access."""
    return code.generate(access.shape, access.element, lambda at: _if_active(code, access, at))


def ordered(code: TensorBuilder, access: Access, buffer: Value | None) -> None:
    """A loop nest in row-major order; whatever it reads goes into the buffer."""
    with code.each_lane(access.mask) as lane:
        if access.writes and not access.atomic:
            _store(code, access, lane)
            return
        value = (_update if access.atomic else load)(code, access, lane)
        if buffer is not None:
            code.op("memref.store", [value, buffer, *map(code.indices.value, lane.point)])


def selected(code: TensorBuilder, access: Access, buffer: Value) -> None:
    """Fills a load's whole buffer, in loops of a fixed length that test each lane."""
    with code.each_lane(Mask.full(access.shape)) as lane:
        point = map(code.indices.value, lane.point)
        code.op("memref.store", [_if_active(code, access, lane), buffer, *point])


def parallel_scatter(code: TensorBuilder, access: Access) -> None:
    """The output only spans the lanes. As a memref, it keeps even LLVM 19 from erasing the op."""

    def scatter(inner: Lane, held: Sequence[Value]) -> Sequence[Value]:
        lane = code.lane(inner.point)
        with code.when(code.is_active(access.mask, lane)):
            _store(code, access, lane)
        return [code.constant(0, I1)]

    lanes = code.value("memref.alloc", (), memref(access.shape, I1), stem="lanes")
    code.generic(access.shape, [lanes], scatter)
