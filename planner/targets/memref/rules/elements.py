"""The lowerings that move one element at a time. An inactive lane makes no access."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from planner.errors import InputError
from planner.targets.memref.emit.builder import Builder, Lane
from planner.targets.memref.emit.code import I1, Ref, listed, memref
from planner.targets.memref.rules.pointers import Access

_ATOMIC_KINDS = {
    **{"and": "andi", "or": "ori", "add": "addi", "fadd": "addf", "exch": "assign"},
    **{"max": "maxs", "min": "mins", "umax": "maxu", "umin": "minu"},
}


def _place(code: Builder, access: Access, lane: Lane) -> tuple[Ref, Ref]:
    """A lane's buffer and index."""
    pointer = access.pointer
    base = pointer.bases[0]
    if pointer.which:
        which = code.indices.ref(code.evaluate(pointer.which, lane))
        for number, other in enumerate(pointer.bases[1:], 1):
            test = code.pure(f"arith.cmpi eq, {which}, {code.constant(number)} : index", I1)
            base = code.select(test, other, base)
    return base, code.indices.ref(code.evaluate(pointer.lanes, lane))


def _load(code: Builder, access: Access, lane: Lane) -> Ref:
    base, index = _place(code, access, lane)
    return code.op(f"memref.load {base}[{index}] : {base.type}", access.element, "loaded")


def _store(code: Builder, access: Access, lane: Lane) -> None:
    assert access.value is not None
    base, index = _place(code, access, lane)
    code.do(f"memref.store {lane.element(access.value)}, {base}[{index}] : {base.type}")


def _update(code: Builder, access: Access, lane: Lane) -> Ref:
    assert access.value is not None
    (base, index), element = _place(code, access, lane), access.element
    value, signature = lane.element(access.value), base.type
    if access.atomic in _ATOMIC_KINDS:
        text = f"memref.atomic_rmw {_ATOMIC_KINDS[access.atomic]} {value}, {base}[{index}]"
        text += f" : ({element}, {signature}) -> {element}"
        return code.add(text, [element], effect=True)[0]
    if not element.is_integer:
        hint = "cast the pointer and the values to integers"
        raise InputError(f"this atomic cannot be lowered for {element}", access.op.location, hint)
    expected = access.expected and lane.element(access.expected)
    with code.inside("memref.atomic_yield") as body:
        old = code.argument(element, "old")
        if expected is None:
            body.yields = [code.op(f"arith.xori {old}, {value} : {element}", element)]
        else:
            same = code.op(f"arith.cmpi eq, {old}, {expected} : {element}", I1, "same")
            body.yields = [code.select(same, value, old)]
    text = f'"memref.generic_atomic_rmw"({base}, {index}) ('
    tail = f") : ({signature}, index) -> {element}"
    return code.add(text, [element], bodies=[body], tail=tail, effect=True)[0]


def _if_active(code: Builder, access: Access, lane: Lane, read: Callable[..., Ref]) -> Ref:
    active = code.is_active(access.mask, lane)
    if active is None:
        return read(code, access, lane)
    with code.inside() as then:
        then.yields = [read(code, access, lane)]
    with code.inside() as otherwise:
        otherwise.yields = [access.other.splat or lane.element(access.other.value)]
    return code.add(f"scf.if {active}", [access.element], bodies=[then, otherwise], kind="if")[0]


def gather(code: Builder, access: Access) -> Ref:
    """A `linalg.generic`, or for a scalar pointer the bare access."""
    read = _update if access.atomic else _load
    return code.generate(
        access.shape, access.element, lambda at: _if_active(code, access, at, read)
    )


def ordered(code: Builder, access: Access, buffer: Ref | None) -> None:
    """A loop nest in row-major order; whatever it reads goes into the buffer."""
    with code.each_lane(access.mask) as lane:
        if buffer is None:
            _store(code, access, lane)
        else:
            value = (_update if access.atomic else _load)(code, access, lane)
            at = listed(map(code.indices.ref, lane.point))
            code.do(f"memref.store {value}, {buffer}[{at}] : {buffer.type}")


def parallel_scatter(code: Builder, access: Access) -> None:
    """The output only spans the lanes. As a memref, it keeps even LLVM 19 from erasing the op."""

    def scatter(inner: Lane, held: Sequence[Ref]) -> Sequence[Ref]:
        lane = code.lane(inner.point)
        with code.when(code.is_active(access.mask, lane)):
            _store(code, access, lane)
        return [code.constant(0, I1)]

    type_ = memref(access.shape, I1)
    code.generic(access.shape, [code.op(f"memref.alloc() : {type_}", type_, "lanes")], scatter)
