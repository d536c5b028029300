"""What the custom forms of known ops leave unsaid: result types and block arguments."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from planner.errors import InputError
from planner.ir.attributes import Symbol
from planner.ir.dialects import scf
from planner.ir.dialects.func import FUNCTIONS
from planner.ir.dialects.view import DYNAMIC
from planner.ir.ops import Op, Value
from planner.ir.text.fields import clause
from planner.ir.text.header import Header
from planner.ir.text.known_ops import is_listed
from planner.ir.text.types import parse_type
from planner.ir.types import I1, I32, I64, INDEX, Type

ISOLATED = (*FUNCTIONS, "builtin.module", "llvm.func", "pto.strict_vecscope")
_UNKNOWN = Type("none")
# The least and most regions, and the least operands, of the ops whose structure others rely on.
_STRUCTURES = {
    "scf.for": (1, 1, 3),
    "scf.forall": (1, 1, 0),
    "scf.forall.in_parallel": (1, 1, 0),
    "scf.parallel": (1, 1, 0),
    "scf.if": (1, 2, 1),
    "scf.while": (2, 2, 0),
    "scf.index_switch": (1, None, 1),
    "scf.execute_region": (1, 1, 0),
    "scf.condition": (0, 0, 1),
    "cf.cond_br": (0, 0, 1),
    "cf.switch": (0, 0, 1),
    "pto.vecscope": (1, 1, 0),
    "pto.section.vector": (1, 1, 0),
    "pto.strict_vecscope": (1, 1, 0),
}
# By op, the attribute that has the function in the generic form.
_SYMBOLS = {"func.constant": "value", "pto.simt_launch": "callee"}
_REGIONLESS = re.compile(r"(arith|math|cf|pto\.vmi)\.|\w+\.(return|yield|call)$")


def _with_element(type_: Type, element: Type) -> Type:
    return replace(type_, element=element) if type_.shape or type_.name == "tensor" else element


def _pointee(pointers: Type) -> Type:
    if pointers.name == "tensor" and pointers.element and pointers.element.element:
        return replace(pointers, element=pointers.element.element)
    return pointers.element or _UNKNOWN


def _named(name: str, header: Header) -> list[Type]:
    """A dialect may leave out the name of a type that an op always gives: `<tensor<4xf32>>`."""
    written = header.types[-1]
    return [written if written.name else parse_type(f"{name}{written}")]


def _outputs(header: Header) -> list[Type]:
    outs = clause(header, "outs") or ()
    return [value.type for value in outs if isinstance(value, Value)]


# Ops whose custom form has no `->`, and whose result is not simply the last type written.
_RESULTS: dict[str, Callable[[Header], list[Type]]] = {
    "arith.constant": lambda h: h.types or [I1],
    "arith.cmpi": lambda h: [_with_element(h.types[0], I1)],
    "arith.cmpf": lambda h: [_with_element(h.types[0], I1)],
    **dict.fromkeys(
        ("math.isfinite", "math.isinf", "math.isnan", "math.isnormal"),
        lambda h: [_with_element(h.types[0], I1)],
    ),
    "math.fpowi": lambda h: h.types[:1],
    "linalg.reduce": _outputs,
    "linalg.transpose": _outputs,
    "linalg.broadcast": _outputs,
    "linalg.map": _outputs,
    "tensor.extract": lambda h: [h.types[0].element or _UNKNOWN],
    "tensor.insert": lambda h: h.types[-1:],
    "tensor.dim": lambda h: [INDEX],
    "memref.load": lambda h: [h.types[0].element or _UNKNOWN],
    "memref.dim": lambda h: [INDEX],
    **dict.fromkeys(("tensor.rank", "memref.rank"), lambda h: [INDEX]),
    "bufferization.to_tensor": lambda h: (
        h.arrow_types or [replace(h.types[0], name="tensor", params=())]
    ),
    "affine.apply": lambda h: [INDEX],
    "affine.min": lambda h: [INDEX],
    "affine.max": lambda h: [INDEX],
    "tt.addptr": lambda h: h.types[:1],
    "tt.make_tensor_ptr": lambda h: _named("!tt.ptr", h),
    "tt.make_tensor_descriptor": lambda h: _named("!tt.tensordesc", h),
    "tt.unsplat": lambda h: [h.types[0].element or _UNKNOWN],
    "tt.split": lambda h: (h.arrow_types or [])[-1:] * 2,
    "tt.advance": lambda h: [h.operands[0].type],
    "tt.load": lambda h: [_pointee(h.operands[0].type)],
    "tt.get_program_id": lambda h: [I32],
    "tt.get_num_programs": lambda h: [I32],
    "spyreop.addi32toi32": lambda h: [I32],
    "spyreop.muli32toi32": lambda h: [I32],
    "spyreop.addi64toi64": lambda h: [I64],
    "spyreop.idx32toaddr": lambda h: h.arrow_types or [I32],
    "func.constant": lambda h: [_UNKNOWN],
    **dict.fromkeys(("llvm.icmp", "llvm.fcmp"), lambda h: [_with_element(h.types[0], I1)]),
    "llvm.extractelement": lambda h: [h.types[0].element or _UNKNOWN],
    "llvm.extractvalue": lambda h: [_UNKNOWN],
    "llvm.getelementptr": lambda h: (h.arrow_types or [_UNKNOWN])[:1],
    "pto.addptr": lambda h: [h.operands[0].type],
    **dict.fromkeys(
        ("pto.get_block_idx", "pto.get_block_num", "pto.get_subblock_idx", "pto.get_subblock_num"),
        lambda h: [I64],
    ),
}


def unnamed_results(header: Header) -> int:
    """How many results an op has whose text names none, as MLIR allows where none is used."""
    name = header.name
    if header.generic or name.startswith(("scf.", "func.call", "pto.")):
        return 1 if name in ("pto.vmi.pset", "pto.vmi.pge") else len(header.arrow_types or ())
    if name.startswith(("arith.", "math.")):
        return 2 if name.endswith("_extended") else 1
    return 0


def result_types(header: Header, count: int) -> list[Type]:
    """A result whose type the text does not give has type `none`."""
    if not header.generic and count and header.name in _RESULTS:
        try:
            types = _RESULTS[header.name](header)
        except IndexError:
            raise InputError(f"{header.name} lacks an operand or a type", header.location) from None
        if header.name == "tt.load" and header.arrow_types:
            types = header.arrow_types
    elif header.arrow_types is not None:
        types = header.arrow_types
    elif len(header.types) >= count:
        types = header.types[len(header.types) - count :]
    else:
        types = (header.types[-1:] or [_UNKNOWN]) * count
    if len(types) != count and count:
        message = f"{header.name} names {count} results but gives {len(types)} result types"
        raise InputError(message, header.location)
    return types if count else []


def guesses_results(header: Header) -> bool:
    """Whether `result_types` could only take the last types written, in an unknown grammar."""
    is_known = header.name in _RESULTS or is_listed(header.name)
    return header.arrow_types is None and not is_known


def entry_arguments(header: Header) -> list[Value]:
    """The arguments of the first region, where the op declares them outside it."""
    return header.bound or header.arguments


def name_symbol(header: Header) -> None:
    """Gives an op that takes a function's address, or launches it, the attribute `symbol`."""
    if key := _SYMBOLS.get(header.name):
        written = (header.attributes.pop(key, None), *header.words)
        header.attributes["symbol"] = next((w for w in written if isinstance(w, Symbol)), None)


def _is_sound_forall(op: Op) -> bool:
    lists = [op.attributes[name] for name in scf.Forall.LISTS]
    dynamic = sum(items.count(DYNAMIC) for items in lists)
    shared = len(op.regions[0].entry.arguments) - len(lists[0])
    return shared == len(op.results) == len(op.operands) - dynamic


def _is_sound_parallel(loop: scf.Parallel) -> bool:
    bodies = [region.entry for _, region in loop.reductions]
    are_binary = all(len(body.arguments) == 2 and len(scf.yielded(body)) == 1 for body in bodies)
    counts = len(loop.op.results), len(bodies), len(loop.op.operands) - 3 * loop.rank
    return are_binary and len(set(counts)) == 1


def check_structure(op: Op) -> None:
    if op.regions and _REGIONLESS.match(op.name):
        raise InputError(f"{op.name} cannot have a region", op.location)
    if op.name not in _STRUCTURES:
        return
    least, most, operands = _STRUCTURES[op.name]
    regions = len(op.regions)
    sound = least <= regions and (most is None or regions <= most) and len(op.operands) >= operands
    if sound and op.name == "scf.for":
        sound = len(op.regions[0].entry.arguments) == len(op.operands) - 2
    elif sound and op.name == "scf.forall":
        sound = _is_sound_forall(op)
    elif sound and op.name == "scf.parallel":
        sound = _is_sound_parallel(scf.Parallel(op))
    elif sound and op.name == "scf.index_switch":
        cases = op.attributes.get("cases")
        sound = isinstance(cases, tuple) and len(cases) == regions - 1
    elif sound and op.name == "cf.cond_br":
        sound = len(op.successors) == 2
    elif sound and op.name == "cf.switch":
        sound = bool(op.successors)
    elif sound and op.name == "pto.strict_vecscope":
        sound = len(op.regions[0].entry.arguments) == len(op.operands)
    if not sound:
        raise InputError(f"{op.name} has the wrong operands or regions", op.location)
