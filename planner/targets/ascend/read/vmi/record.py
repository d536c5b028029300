"""One VMI op with its operands named.

`kind` is one of these. `inputs` are in the order shown; `mask` is None where all lanes are active.

    load            dense; `masked_load` adds `mask` and `passthru`
    group_load      `groups` rows, `stride` apart; a slot load if each has one lane
    broadcast_load  one element for each of `groups`, `stride` apart (None for one group)
    deinterleave_load, unpack_load, expand_load
    block_load      `block_stride`; `repeat_stride` may be None, meaning 0
    gather, gather_bytes (indices)          inactive lanes take `passthru`, or 0; a gather
                                            may zero-extend bytes to 16 bits
    store, group_store, block_store, compress_store (value)
    interleave_store (even, odd)            scatter (value, indices)
    add, abs and every other lane-wise kind in `spellings.py` (a[, b])    b may be a scalar
                                            and, or, xor and not also take masks
    fma (acc, a, b)                         b may be a scalar
    addc, subc (a, b[, carry])              cmp (a, b), with `predicate`; b may be a scalar
    select (mask, true, false)              convert (a), bitcast (a), identity (a)
    deinterleave_convert (a)                its even lanes and its odd ones, widened
    unzip (a), zip (low, high)              the two halves of every lane's bits
    broadcast (scalar, or a vector of `groups` lanes)       iota (base), with `descending`
    reduce_add, reduce_max, reduce_min (a)  permute (a, indices)
    interleave, deinterleave (a, b)         dhist, chist (acc, bytes)
    prefix_mask ([count])                   in each of `groups`; without an input, `numbers[0]`
    remaining_mask (count)                  also gives what is left of the count
    constant                                `numbers`: one for a splat, or one for each lane
    shuffle (a), by `numbers`               channel_split (a), channel_merge (a, b, ...)
    compress (a), prefix_index ()           pack (registers), unpack (a)
"""

from __future__ import annotations

from dataclasses import dataclass

from planner.ir import Kernel, Op, Type, Value
from planner.ir.numbers import Number
from planner.ir.slots import quick_init

PREFIX = "pto.vmi."
_TYPES = f"!{PREFIX}"


@quick_init
@dataclass(frozen=True, eq=False, slots=True)
class Vmi:
    """`signed` says how integer inputs are read, with signless types resolved for this op.

    `signed_result` says the same of what a conversion gives. Floats in `numbers` keep their bits.
    `reassoc` says that a sum may be taken in any order, and `precise` that a quotient is to be
    corrected in its last place.
    """

    kind: str
    op: Op
    inputs: tuple[Value, ...] = ()
    mask: Value | None = None
    passthru: Value | None = None
    pointer: Value | None = None
    offset: Value | None = None
    stride: Value | None = None
    block_stride: Value | None = None
    repeat_stride: Value | None = None
    groups: int = 1
    signed: bool = False
    predicate: str = ""
    rounding: str = "R"
    saturate: bool = False
    descending: bool = False
    numbers: tuple[Number, ...] = ()
    signed_result: bool = False
    reassoc: bool = False
    precise: bool = False


def is_vmi(op: Op) -> bool:
    return op.name.startswith(PREFIX)


def is_planned(type_: Type) -> bool:
    return type_.name in ("!pto.vmi.vreg", "!pto.vmi.mask")


def external_with_vectors(kernel: Kernel) -> Op | None:
    """A function that has vectors in its signature but no body, if there is one."""
    defined = {function.op for function in kernel.functions}
    declared = (op for top in kernel.ops for op in top.walk() if op.name == "func.func")
    external = (op for op in declared if op not in defined)
    return next((op for op in external if _TYPES in str(op.attributes.get("function_type"))), None)


def is_mask(type_: Type) -> bool:
    return type_.name == "!pto.vmi.mask"


def lanes_of(value: Value) -> int:
    return value.type.size or 0


def element_of(value: Value) -> Type:
    """A vector's element, a pointer's pointee, or a scalar's own type."""
    return value.type.scalar
