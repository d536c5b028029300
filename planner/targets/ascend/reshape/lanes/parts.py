"""Stores each part of a narrowed vector under a mask of its own, so that none has to be merged.

    %q = vcvt %x : f32 -> f8            for each part, where %m is on in every fourth lane:
    vstore %q, %out[%at]                    %q = vcvt %x, %m
                                            vstore %q, %out[%at], %m

A narrowing `vcvt` fills every second or fourth lane, and a `vor` for each further part makes one
register of them. This moves that work to the store unit, which is often idle. The masks are
disjoint and cover the vector, so every byte is written once, as before.
"""

from __future__ import annotations

from dataclasses import replace

from planner.ir import Function, Op, Value
from planner.ir.attributes import Opaque
from planner.ir.builder import Builder
from planner.ir.dialects import scf
from planner.targets.ascend.hardware.machine import REGISTER_BYTES
from planner.targets.ascend.read.vmi import Vmi, decode, element_of, is_vmi, lanes_of
from planner.targets.ascend.read.vmi.record import PREFIX
from planner.targets.ascend.reshape.lanes.operators import MASK
from planner.targets.ascend.reshape.lanes.reading import is_fixed
from planner.targets.ascend.reshape.lanes.writing import vector_type
from planner.targets.ascend.reshape.shape import Changes, Reshaping

_STORES = (f"{PREFIX}vstore", f"{PREFIX}store")


def _store_parts(function: Function, changes: Changes) -> None:
    for op in function.walk():
        producer = function.producer.get(op.operands[0]) if op.name in _STORES else None
        if producer is None or not is_vmi(producer) or not _is_in_loop(function, op):
            continue
        store, cast = decode(op), decode(producer)
        if store.kind != "store" or store.mask or cast.kind != "convert" or cast.mask:
            continue
        wide, narrow = cast.inputs[0], producer.result
        is_free = function.users[narrow] == [op] and not is_fixed(narrow, changes.shape)
        if is_free and not wide.type.params and (parts := _parts(wide, narrow)) > 1:
            changes.rewriter.replace(producer, [])
            changes.rewriter.replace(op, _stores(cast, store, parts))
            changes.made(function, op, f"%{narrow.name} is stored in {parts} parts")


def _is_in_loop(function: Function, op: Op) -> bool:
    """Elsewhere the masks would take as many instructions as the merging does."""
    return any(map(scf.is_loop, function.enclosing(function.block_of[op])))


def _parts(wide: Value, narrow: Value) -> int:
    """How many wide registers make one narrow one."""
    wide_bits, narrow_bits = (element_of(value).bits or 0 for value in (wide, narrow))
    registers = lanes_of(wide) * wide_bits // (8 * REGISTER_BYTES)
    return next((n for n in (4, 2) if n * narrow_bits <= wide_bits and n <= registers), 1)


def _stores(cast: Vmi, store: Vmi, parts: int) -> list[Op]:
    narrow = cast.op.result
    builder, lanes = Builder(narrow.name, store.op.location), lanes_of(narrow)
    for part in range(parts):
        pattern = ", ".join(str(lane % parts == part).lower() for lane in range(lanes))
        attributes = {"value": Opaque(f"dense<[{pattern}]>")}
        mask = builder.value(f"{PREFIX}constant_mask", [], vector_type(MASK, lanes), attributes)
        piece = builder.new(narrow.type)
        operands = (*cast.op.operands, mask)
        builder.add(replace(cast.op, operands=operands, results=(piece,), spelling=None))
        builder.op(f"{PREFIX}vstore", [piece, *store.op.operands[1:], mask])
    return builder.take()


STORE_PARTS = Reshaping("store-parts", _store_parts)
