"""A type written for an operand must be the one that the operand was defined with."""

from __future__ import annotations

from collections.abc import Container, Iterable

from planner.errors import InputError
from planner.ir.ops import Value
from planner.ir.text.header import Header
from planner.ir.types import Type

_EXACT = ("!pto.vmi.", "!pto.mask", "!pto.vreg")
"""Every op that gives one of these writes its type last."""
_ALL_TYPED = ("func.call", "tt.call", "pto.mte_gm_ub", "pto.mte_ub_gm")
# Custom forms whose types after the colon are those of the operands at these positions.
_TYPED_OPERANDS = {
    **dict.fromkeys(("tt.splat", "tt.expand_dims", "tt.broadcast", "tt.reshape"), (0,)),
    **dict.fromkeys(("tt.trans", "tt.bitcast", "tt.load", "tt.store"), (0,)),
    **dict.fromkeys(("tensor.cast", "tensor.collapse_shape", "tensor.expand_shape"), (0,)),
    **dict.fromkeys(("tensor.extract", "tensor.extract_slice", "memref.load"), (0,)),
    **dict.fromkeys(("ktdp.load", "ktdp.construct_access_tile"), (0,)),
    **dict.fromkeys(("tt.addptr", "tensor.insert_slice", "ktdp.store"), (0, 1)),
    **dict.fromkeys(("tensor.insert", "memref.store"), (1,)),
}


def check_operand_types(header: Header, guessed: Container[Value]) -> None:
    """`guessed` are results of ops whose grammar is not known, so their types may be wrong."""
    for operand, type_ in (*_all_written(header), *_some_written(header)):
        if operand.type is type_:
            continue
        is_vague = operand.type.name == "none" or "" in (type_.name, operand.type.name)
        is_guess = operand in guessed and not operand.type.name.startswith(_EXACT)
        if not (is_vague or is_guess):
            message = f"%{operand.name} is {operand.type}, but is used as {type_}"
            raise InputError(message, header.location)


def _all_written(header: Header) -> Iterable[tuple[Value, Type]]:
    name, operands, written = header.name, header.operands, header.types
    if [operand.type for operand in operands] == written:
        return ()
    if name.startswith("pto.vmi.") and (header.arrow_types or "store" in name):
        operands = [v for v in operands if v.type.name.startswith("!pto.vmi.")]
        written = [type_ for type_ in written if type_.name.startswith("!pto.vmi.")]
    elif not (header.generic or name.endswith((".yield", ".return"))):
        if not name.startswith(("arith.", "math.")) or len(written) != 1:
            return ()
        if name == "arith.select":  # The type of its condition is not written.
            operands = operands[1:]
        written = written * len(operands)
    if len(written) != len(operands):
        message = f"{name} has {len(operands)} such operands but {len(written)} types"
        raise InputError(message, header.location)
    return zip(operands, written, strict=True)


def _some_written(header: Header) -> Iterable[tuple[Value, Type]]:
    """Versions of a dialect differ in what they write, so a list of another length is let be."""
    name, operands, written = header.name, header.operands, header.types
    if name not in _ALL_TYPED and name not in _TYPED_OPERANDS:
        return header.annotated
    if name in ("tt.load", "tt.store") and not any("!tt.ptr" in str(t) for t in written):
        return ()  # Triton 2 writes the data's type here.
    if name not in _ALL_TYPED:
        operands = [operands[at] for at in _TYPED_OPERANDS.get(name, ()) if at < len(operands)]
    fits = len(written) == len(operands)
    return (*header.annotated, *(zip(operands, written, strict=True) if fits else ()))
