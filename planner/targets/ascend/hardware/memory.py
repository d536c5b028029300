"""VPTO's loads and stores, and their types."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache

from planner.costs import Instruction
from planner.ir.types import I16, I32, INDEX, Type
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import (
    ALIGN,
    BLOCK_BYTES,
    FLOATS,
    REGISTER_BYTES,
    movable,
    pointer_type,
    predicate,
    unsigned,
    vreg,
    width_of,
)
from planner.targets.ascend.hardware.modes import NORM, Mode
from planner.targets.ascend.hardware.pointers import Address, Start
from planner.targets.ascend.hardware.trees import Const, OpNode, Ref, Signature, signature
from planner.targets.ascend.layouts.lanes import CACHED

VSLDB, VLDAS, VLDUS, VGATHER2 = map(Instruction, ("vsldb", "vldas", "vldus", "vgather2"))
VSSTB, VSCATTER = Instruction("vsstb"), Instruction("vscatter")
"""As they are priced, for a rule that asks what they would cost before it builds them."""
STREAM_FOOTPRINT = REGISTER_BYTES + BLOCK_BYTES
SQUEEZE_NUMBER = "planner.squeeze"
"""An attribute that tells equal `vsqz` apart, because each `vstur` needs one of its own."""
_NO_STRIDE = Const(0, "i16")


def _moved(mode: Mode, start: Start) -> str:
    """The element: later passes misread a register whose type is not as wide as its mode."""
    return start.element if mode.width in (0, start.size) else unsigned(mode.width)


def _moving(mode: Mode, operands: tuple[Type | None, ...], results: tuple[Type, ...]) -> Signature:
    dist = None if mode.name == NORM else {"dist": mode.name}
    name, tags, _ = mode.instruction
    return isa.priced(name, operands, results, dist, tags, uses_memory=True)


@cache
def _load(mode: Mode, element: str) -> Signature:
    registers = (vreg(element),) * len(mode.maps)
    return _moving(mode, (None, INDEX), registers)


@lru_cache(CACHED)
def load(mode: Mode, start: Start) -> OpNode:
    element = _moved(mode, start)
    return OpNode(_load(mode, element), start.base_and_offset(element))


def predicate_width(mode: Mode, size: int) -> int:
    return min(4, (mode.width or size) * mode.spread)


@cache
def _store(mode: Mode, element: str) -> Signature:
    registers = (vreg(element),) * len(mode.maps)
    mask = predicate(predicate_width(mode, width_of(element)))
    return _moving(mode, (*registers, None, INDEX, mask), ())


def store(mode: Mode, registers: Sequence[Ref], start: Start, mask: Ref) -> OpNode:
    element = _moved(mode, start)
    return OpNode(_store(mode, element), (*registers, *start.base_and_offset(element), mask))


def _access(
    name: str, types: tuple[Type, ...], results: tuple[Type, ...], *operands: Ref
) -> OpNode:
    return OpNode(_accessing(name, types, results), operands)


@cache
def _accessing(name: str, types: tuple[Type, ...], results: tuple[Type, ...]) -> Signature:
    return isa.priced(name, types, results, uses_memory=True)


def load_blocks(start: Start, stride: Ref, mask: Ref) -> OpNode:
    """In post-update form: Bisheng 15 takes the plain one for an earlier load of that address."""
    type_ = pointer_type(start.element)
    types, results = (type_, I16, I16, predicate(start.size)), (vreg(start.element), type_)
    return _access("vsldb", types, results, start.pointer(), stride, _NO_STRIDE, mask)


def store_blocks(register: Ref, start: Start, stride: Ref, mask: Ref) -> OpNode:
    element = start.element
    types = (vreg(element), pointer_type(element), I16, I16, predicate(start.size))
    return _access("vsstb", types, (), register, start.pointer(), stride, _NO_STRIDE, mask)


def open_load(pointer: Ref, element: str) -> OpNode:
    return _access("vldas", (pointer_type(element),), (ALIGN,), pointer)


def load_next(pointer: Ref, align: Ref, element: str) -> OpNode:
    """Gives the register, then the stream's new state: its align and its pointer."""
    type_, lanes = pointer_type(element), Const(isa.lane_count(width_of(element)), "index")
    return _access(
        "vldus", (type_, ALIGN, INDEX), (vreg(element), ALIGN, type_), pointer, align, lanes
    )


def open_store(stream: int) -> OpNode:
    """Each align value may feed one successor only, so no two streams share one."""
    return OpNode(signature("pto.init_align", (), (ALIGN,), uses_memory=True), (), salt=stream)


def store_next(align: Ref, count: Ref, register: Ref, pointer: Ref, element: str) -> OpNode:
    type_ = pointer_type(element)
    types = (ALIGN, I32, vreg(element), type_)
    return _access("vstus", types, (ALIGN, type_), align, count, register, pointer)


def flush(align: Ref, pointer: Ref, element: str) -> OpNode:
    return _access(
        "vstas", (ALIGN, pointer_type(element), I32), (), align, pointer, isa.number(0, 4)
    )


def _indexed_element(element: str) -> str:
    return element if element in FLOATS else unsigned(width_of(element))


def index_width(size: int) -> int:
    """Bytes are gathered into, and scattered from, the even lanes."""
    return max(2, size)


def gather(base: Address | Start, indices: Ref, mask: Ref, element: str) -> OpNode:
    element, width = _indexed_element(element), index_width(width_of(element))
    types = (pointer_type(element), vreg(unsigned(width)), predicate(width))
    return _access(
        "vgather2", types, (vreg(movable(element, width)),), base.pointer(element), indices, mask
    )


def scatter(register: Ref, base: Address | Start, indices: Ref, mask: Ref) -> OpNode:
    element, width = _indexed_element(base.element), index_width(base.size)
    types = (vreg(element), pointer_type(element), vreg(unsigned(width)), predicate(width))
    return _access("vscatter", types, (), register, base.pointer(element), indices, mask)


def store_squeezed(squeezed: Sequence[Ref], address: Address) -> list[OpNode]:
    """Appends what each `vsqz` kept. The hardware counts in its AR register."""
    element = movable(address.element, address.size)
    pointer = address.pointer(element)
    clear = OpNode(isa.priced("sprclr", (), (), {"spr": "AR"}, uses_memory=True), ())
    types = (ALIGN, vreg(element), pointer_type(element))
    append = isa.priced("vstur", types, (ALIGN,), {"mode": "POST_UPDATE"}, uses_memory=True)
    align = open_store(0)
    for register in squeezed:
        align = OpNode(append, (align, register, pointer))
    return [clear, _access("vstar", (ALIGN, pointer_type(element)), (), align, pointer)]
