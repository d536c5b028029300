"""Gives each op that we know one form, whichever way it was written, and checks that form.

The form is MLIR's generic one, made plain where that is awkward: an enum is its word and not its
number, a dynamic entry of a list is None, and a default is left out. `forms.py` is the way back.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from planner.errors import InputError, suggest
from planner.ir.affine import AffineMap
from planner.ir.attributes import UNIT, DenseArray, Int, Opaque, Symbol, freeze_attributes
from planner.ir.dialects import arith, func, linalg, scf, shaped
from planner.ir.dialects.view import DYNAMIC
from planner.ir.numbers import scalar_value
from planner.ir.ops import Block, Op, Region, Value
from planner.ir.text import triton
from planner.ir.text.fields import (
    are_integers,
    clause,
    enum,
    first_word,
    integers,
    malformed,
    static_lists,
)
from planner.ir.text.header import Header
from planner.ir.text.types import parse_type, split_parameters
from planner.ir.types import I32, Type
from planner.slips import refuse_slip

Regions = tuple[Region, ...]
_ITERATORS = (linalg.PARALLEL, linalg.REDUCTION)


def canonical(header: Header, results: Sequence[Type], regions: Regions) -> Regions:
    """Changes the header's attributes, and gives the regions that the op is to have."""
    name = header.name
    if name.startswith(("arith.", "math.")):
        _flags(header)
    if name == "arith.constant":
        _constant(header, results)
    elif name == "ub.poison":
        _poison(header, results)
    elif name in _RULES:
        _RULES[name](header)
    elif name in func.FUNCTIONS:
        _function(header, regions)
    elif name == "scf.index_switch":
        return _switch(header, regions)
    elif name.startswith(("tt.", "tts.")):
        triton.canonical(header, results)
    elif name.startswith("linalg.") and name != "linalg.yield":
        return _structured(header, len(results), regions)
    return regions


def _flags(header: Header) -> None:
    if not (header.words or header.attributes):
        return
    for attribute, keyword in arith.FLAGS.items():
        for word in header.words:
            if isinstance(word, Opaque) and word.startswith(f"{keyword}<"):
                header.attributes[attribute] = Opaque(f"#arith.{word}")
        if header.attributes.get(attribute) == f"#arith.{keyword}<none>":
            del header.attributes[attribute]


def _constant(header: Header, results: Sequence[Type]) -> None:
    if len(results) != 1 or not (header.words or "value" in header.attributes):
        raise malformed(header, "needs one result and a value")
    written = header.words[0] if header.words else header.attributes["value"]
    value = scalar_value(written, results[0])
    if isinstance(value, Int):
        value = int(value)
    elif isinstance(value, Opaque):
        value = Opaque(value, results[0])  # As the generic form has it.
    header.attributes["value"] = value


def _poison(header: Header, results: Sequence[Type]) -> None:
    if len(results) != 1 or header.operands:
        raise malformed(header, "has one result and no operand")
    header.arrow_types = list(results)  # Its one type is the result's, and so no guess.


def _rounding(header: Header) -> None:
    if "roundingmode" in header.attributes or any("<" not in str(w) for w in header.words):
        enum("roundingmode", arith.ROUNDINGS, header)


def _call(header: Header) -> None:
    written = (*header.words, header.attributes.get("callee"))
    callees = [word for word in written if isinstance(word, Symbol)]
    if not callees:
        raise InputError("a call needs a `@callee`", header.location)
    header.attributes["callee"] = callees[0]


def _module(header: Header) -> None:
    if header.words and isinstance(header.words[0], Symbol):
        header.attributes["sym_name"] = str(header.words[0])


def _for(header: Header) -> None:
    if "unsigned" in header.words:
        header.attributes[scf.For.UNSIGNED] = UNIT


def _forall(header: Header) -> None:
    """`in (4, %n)` is short for `= (0, 0) to (4, %n) step (1, 1)`."""
    attributes = header.attributes
    if not header.generic:
        lower, upper, step = (clause(header, word) for word in ("", "to", "step"))
        if (counts := clause(header, "in")) is not None:
            lower, upper, step = (0,) * len(counts), counts, (1,) * len(counts)
        if lower is None or upper is None or step is None:
            raise malformed(header, "needs `in (...)` or `= (...) to (...) step (...)`")
        for name, items in zip(scf.Forall.LISTS, (lower, upper, step), strict=True):
            attributes[name] = DenseArray(DYNAMIC if isinstance(x, Value) else x for x in items)
        sizes = [attributes[name].count(DYNAMIC) for name in scf.Forall.LISTS]
        shared = len(header.operands) - sum(sizes)
        attributes["operandSegmentSizes"] = DenseArray((*sizes, shared), I32)
    lists = [attributes.get(name) for name in scf.Forall.LISTS]
    if not all(map(are_integers, lists)) or len({len(items or ()) for items in lists}) != 1:
        raise malformed(header, "needs as many lower bounds, upper bounds and steps")


def _cf_switch(header: Header) -> None:
    """Its successors say as much, and stay right when one operand becomes several."""
    header.attributes.pop("operandSegmentSizes", None)
    header.attributes.pop("case_operand_segments", None)


def _buffer_flags(header: Header) -> None:
    header.attributes |= {word: UNIT for word in ("restrict", "writable") if word in header.words}


def _concat(header: Header) -> None:
    integers("dim", header)
    if len(header.attributes["dim"]) != 1:
        raise malformed(header, "takes one dim")
    (header.attributes["dim"],) = header.attributes["dim"]


def _reshape(header: Header) -> None:
    groups = header.attributes.get("reassociation") if header.generic else clause(header, "")
    if not isinstance(groups, tuple) or not all(map(are_integers, groups)):
        raise malformed(header, "needs its groups of dimensions")
    header.attributes["reassociation"] = tuple(tuple(map(int, group)) for group in groups)
    header.attributes.pop("static_output_shape", None)  # The result's type says as much.


def _function(header: Header, regions: Regions) -> None:
    attributes = header.attributes
    if not isinstance(attributes.get("sym_name"), str):
        raise InputError("this function has no name", header.location)
    for name in ("arg_attrs", "res_attrs"):
        found = attributes.get(name, ())
        if not isinstance(found, tuple) or not all(isinstance(entry, dict) for entry in found):
            raise InputError(f"{name} must be a list of dictionaries", header.location)
    if header.generic:
        _, arrow, results = str(attributes.get("function_type", "")).rpartition(") ->")
        if not arrow:
            raise InputError("this function has no function_type", header.location)
        listed = split_parameters(results.strip().removeprefix("(").removesuffix(")"))
        attributes["result_types"] = tuple(parse_type(text) for text in listed if text)
    arguments = regions[0].entry.arguments if regions else ()
    for argument, extra in zip(arguments, attributes.get("arg_attrs", ()), strict=False):
        freeze_attributes(argument, {**argument.attributes, **extra})


def _switch(header: Header, regions: Regions) -> Regions:
    if not header.generic:
        header.attributes["cases"] = tuple(word for word in header.words if isinstance(word, int))
        return regions
    header.regions = header.regions[1:] + header.regions[:1]  # The default goes last.
    return regions[1:] + regions[:1]


def _structured(header: Header, results: int, regions: Regions) -> Regions:
    attributes, count = header.attributes, len(header.operands)
    if not header.generic and isinstance(attributes.get("attrs"), dict):
        attributes |= attributes.pop("attrs")
    for word in (*attributes, *(keyword for keyword, _ in header.clauses)):
        known = ("indexing_maps", "iterator_types", "ins", "outs")
        refuse_slip("keyword", word, known, header.location)
    if not header.generic and clause(header, "outs") is None:
        return regions  # Such as `linalg.pack`, which is no structured op.
    sizes = attributes.get("operandSegmentSizes")
    if not header.generic:
        outputs = len(clause(header, "outs") or ())
    elif isinstance(sizes, tuple) and are_integers(sizes) and len(sizes) == 2:
        outputs = sizes[1]
    elif header.name in (*linalg.LISTS, *linalg.WITH_BODY):
        outputs = count // 2 if header.name == "linalg.reduce" else 1
    else:
        return regions
    if not 0 <= outputs <= count or results > outputs:
        raise malformed(header, "needs an output for each result")
    attributes["operandSegmentSizes"] = (count - outputs, outputs)
    attributes.pop("linalg.memoized_indexing_maps", None)
    _loops(header)
    if header.name in linalg.LISTS:
        integers(linalg.LISTS[header.name], header)
    if header.name in linalg.WITH_BODY:
        return regions or (_short_body(header),)
    header.regions = []  # The generic form spells out what the name already says.
    return ()


def _loops(header: Header) -> None:
    attributes = header.attributes
    maps = clause(header, "indexing_maps") or attributes.get("indexing_maps")
    if maps is not None or header.name == "linalg.generic":
        if not isinstance(maps, tuple) or not all(isinstance(x, AffineMap) for x in maps):
            raise malformed(header, "needs a list of affine maps as its indexing_maps")
        attributes["indexing_maps"] = maps
    if header.name != "linalg.generic":
        return
    kinds = attributes.get("iterator_types")
    if not isinstance(kinds, tuple):
        raise malformed(header, "lacks its iterator_types")
    attributes["iterator_types"] = tuple(Opaque(str(kind)).case for kind in kinds)
    for kind in attributes["iterator_types"]:
        if kind not in _ITERATORS:
            hint = suggest(kind, _ITERATORS)
            raise InputError(f"there is no iterator type {kind}", header.location, hint)


def _short_body(header: Header) -> Region:
    """`linalg.reduce { arith.addf }` names the one op of its body."""
    if header.payload is None or not header.operands:
        raise malformed(header, "has no body")
    name, attributes = header.payload
    new = partial(Value, "lane", location=header.location, is_new=True)
    *inputs, output = (new(operand.type.scalar) for operand in header.operands)
    is_reduce = header.name == "linalg.reduce"
    operands = (output, *inputs) if is_reduce else tuple(inputs)
    payload = Header(name, header.location, True, list(operands), attributes)
    canonical(payload, [output.type], ())
    combine = Op(name, operands, (new(output.type),), payload.attributes, location=header.location)
    end = Op("linalg.yield", combine.results, location=header.location)
    return Region((Block((*inputs, output) if is_reduce else operands, (combine, end)),))


_RULES: dict[str, Callable[[Header], None]] = {
    **{name: partial(enum, "predicate", cases) for name, cases in arith.PREDICATES.items()},
    "arith.truncf": _rounding,
    "builtin.module": _module,
    **dict.fromkeys(func.Call.NAMES, _call),
    "cf.switch": _cf_switch,
    "cf.assert": partial(first_word, "msg", str),
    **dict.fromkeys(
        ("affine.apply", "affine.min", "affine.max"), partial(first_word, "map", AffineMap)
    ),
    "scf.for": _for,
    "scf.forall": _forall,
    "linalg.index": partial(first_word, "dim", int),
    **dict.fromkeys(shaped.Window.NAMES, partial(static_lists, shaped.Window.LISTS)),
    **dict.fromkeys(shaped.Reshape.NAMES, _reshape),
    "tensor.pad": partial(static_lists, shaped.Pad.LISTS),
    "tensor.concat": _concat,
    "bufferization.to_tensor": _buffer_flags,
    "bufferization.materialize_in_destination": _buffer_flags,
    "memref.atomic_rmw": partial(enum, "kind", shaped.AtomicUpdate.KINDS),
}
