"""The lowerings that move one element at a time. An inactive lane makes no access."""

from __future__ import annotations

from collections.abc import Sequence

from planner.algebra.integers import Integer
from planner.errors import InputError
from planner.ir import Value
from planner.ir.types import I1, memref
from planner.targets.memref.facts.accesses import Access
from planner.targets.memref.rules.tensor_builder import Lane, TensorBuilder

_ATOMIC_KINDS = {
    **{"and": "andi", "or": "ori", "add": "addi", "fadd": "addf", "exch": "assign"},
    **{"max": "maxs", "min": "mins", "umax": "maxu", "umin": "minu"},
}


def _place(code: TensorBuilder, access: Access, lane: Lane) -> tuple[Value, Value]:
    """A lane's buffer and index."""
    pointer = access.pointer
    base = pointer.bases[0]
    if pointer.which:
        which = code.evaluate(pointer.which, lane)
        for number, other in enumerate(pointer.bases[1:], 1):
            base = code.select(code.indices.compare("eq", which, Integer(number)), other, base)
    return base, code.indices.value(code.evaluate(pointer.lanes, lane))


def _load(code: TensorBuilder, access: Access, lane: Lane) -> Value:
    return code.value("memref.load", _place(code, access, lane), access.element, stem="loaded")


def _store(code: TensorBuilder, access: Access, lane: Lane) -> None:
    assert access.value is not None
    place = _place(code, access, lane)
    code.op("memref.store", [lane.element(access.value), *place])


def _update(code: TensorBuilder, access: Access, lane: Lane) -> Value:
    """`memref.atomic_rmw` has no kind for `xor` or `cas`, so these are written out."""
    assert access.value is not None
    place, element = _place(code, access, lane), access.element
    value = lane.element(access.value)
    is_for_floats = access.atomic == "fadd"
    if access.atomic != "exch" and element.is_float != is_for_floats:
        hint = None if is_for_floats else "cast the pointer and the values to integers"
        raise InputError(f"this atomic cannot be lowered for {element}", access.op.location, hint)
    if access.atomic in _ATOMIC_KINDS:
        kind = {"kind": _ATOMIC_KINDS[access.atomic]}
        return code.value("memref.atomic_rmw", [value, *place], element, kind)
    expected = access.expected and lane.element(access.expected)
    with code.inside() as body:
        old = code.argument(element, "old")
        if expected is None:
            new = code.value("arith.xori", [old, value], element)
        else:
            same = code.value("arith.cmpi", [old, expected], I1, {"predicate": "eq"}, "same")
            new = code.select(same, value, old)
        code.op("memref.atomic_yield", [new])
    return code.op("memref.generic_atomic_rmw", place, [element], regions=[body.region()]).result


def _if_active(code: TensorBuilder, access: Access, lane: Lane) -> Value:
    read = _update if access.atomic else _load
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
        if buffer is None:
            _store(code, access, lane)
        else:
            read = _update if access.atomic else _load
            value = read(code, access, lane)
            code.op("memref.store", [value, buffer, *map(code.indices.value, lane.point)])


def parallel_scatter(code: TensorBuilder, access: Access) -> None:
    """The output only spans the lanes. As a memref, it keeps even LLVM 19 from erasing the op."""

    def scatter(inner: Lane, held: Sequence[Value]) -> Sequence[Value]:
        lane = code.lane(inner.point)
        with code.when(code.is_active(access.mask, lane)):
            _store(code, access, lane)
        return [code.constant(0, I1)]

    lanes = code.value("memref.alloc", (), memref(access.shape, I1), stem="lanes")
    code.generic(access.shape, [lanes], scatter)
