"""The custom forms of upstream's ops: what follows the op's name. `canonical.py` reads them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from planner.ir.attributes import Attributes, DenseArray, Symbol
from planner.ir.dialects import arith, func, linalg, scf, shaped
from planner.ir.dialects.view import Entry
from planner.ir.numbers import literal
from planner.ir.ops import Op, Value
from planner.ir.text.writer import (
    Form,
    Writer,
    attribute_text,
    dictionary,
    joined,
    listed,
    types,
)
from planner.ir.types import I32, INDEX, Type


def typed(out: Writer, values: Sequence[Value]) -> str:
    """`%a, %b : A, B`; empty for no values."""
    return f"{out.names(values)} : {types(values)}" if values else ""


def entries(out: Writer, items: Iterable[Entry]) -> str:
    return f"[{listed(out.name(x) if isinstance(x, Value) else x for x in items)}]"


def _arrow(results: Sequence[Value]) -> str:
    return f"-> ({types(results)})" if results else ""


def _keyword_attributes(op: Op, without: Iterable[str] = ()) -> str:
    rest = dictionary(op.attributes, set(without))
    return f"attributes {rest}" if rest else ""


def _terminator(out: Writer, op: Op) -> str:
    return joined(dictionary(op.attributes), typed(out, op.operands))


# builtin, func and cf


def _module(out: Writer, op: Op) -> str:
    name = attribute_text(Symbol(op.attributes["sym_name"])) if "sym_name" in op.attributes else ""
    return joined(name, _keyword_attributes(op, ["sym_name"]), out.region(op.regions[0]))


def _declaration(op: Op) -> str:
    name = attribute_text(Symbol(op.attributes["sym_name"]))
    arguments, results = (
        listed(map(str, op.attributes[key])) for key in ("argument_types", "result_types")
    )
    return f"private {name}({arguments}) -> ({results})"


def _function(out: Writer, op: Op) -> str:
    if "argument_types" in op.attributes:
        return _declaration(op)
    attributes, body = op.attributes, op.regions[0]
    arguments = listed(
        joined(f"{out.name(a)}: {a.type}", dictionary(a.attributes)) for a in body.entry.arguments
    )
    result_types = attributes["result_types"]
    notes = attributes.get("res_attrs") or [{}] * len(result_types)
    results = listed(
        joined(str(t), dictionary(n)) for t, n in zip(result_types, notes, strict=True)
    )
    visibility = attributes.get("sym_visibility", "public")
    return joined(
        "" if visibility == "public" else visibility,
        f"{attribute_text(Symbol(attributes['sym_name']))}({arguments})",
        f"-> ({results})" if results else "",
        _keyword_attributes(op, func.SIGNATURE),
        out.region(body, declared=True),
    )


def _branch(out: Writer, op: Op) -> str:
    passed = sum(len(successor.operands) for successor in op.successors)
    parts = [out.name(value) for value in op.operands[: len(op.operands) - passed]]
    for label, values in op.successors:
        parts.append(f"^{label}({typed(out, values)})" if values else f"^{label}")
    return joined(listed(parts), dictionary(op.attributes, ["operandSegmentSizes"]))


def generic_attributes(op: Op) -> Attributes:
    """With those that the generic form needs and `canonical.py` leaves out."""
    if op.name != "cf.switch":
        return op.attributes
    default, *cases = (len(successor.operands) for successor in op.successors)
    return {
        **op.attributes,
        "case_operand_segments": DenseArray(cases, I32),
        "operandSegmentSizes": DenseArray((1, default, sum(cases)), I32),
    }


# scf


def _bindings(out: Writer, arguments: Sequence[Value], initial: Sequence[Value]) -> str:
    pairs = zip(arguments, initial, strict=True)
    return f"({listed(f'{out.name(name)} = {out.name(value)}' for name, value in pairs)})"


def _for(out: Writer, op: Op) -> str:
    loop = scf.For(op)
    lower, upper, step = map(out.name, loop.bounds)
    return joined(
        "unsigned" if loop.is_unsigned else "",
        f"{out.name(loop.counter)} = {lower} to {upper} step {step}",
        f"iter_args{_bindings(out, loop.carried, loop.initial)}" if loop.initial else "",
        _arrow(op.results),
        "" if loop.counter.type == INDEX else f": {loop.counter.type}",
        out.region(loop.region, declared=True),
        dictionary(op.attributes, [loop.UNSIGNED]),
    )


def _while(out: Writer, op: Op) -> str:
    loop = scf.While(op)
    return " " + joined(
        _bindings(out, loop.before.entry.arguments, loop.initial) if loop.initial else "",
        f": ({types(loop.initial)}) -> ({types(op.results)})",
        out.region(loop.before, declared=True),
        f"do {out.region(loop.after)}",
        _keyword_attributes(op),
    )


def _if(out: Writer, op: Op) -> str:
    branch = scf.If(op)
    head = joined(out.name(branch.condition), _arrow(op.results), out.region(branch.then))
    if branch.otherwise is not None and branch.otherwise.entry.ops:
        head += f" else {out.region(branch.otherwise)}"
    return joined(head, dictionary(op.attributes))


def _switch(out: Writer, op: Op) -> str:
    switch = scf.IndexSwitch(op)
    return joined(
        out.name(switch.selector),
        dictionary(op.attributes, ["cases"]),
        f"-> {types(op.results)}" if op.results else "",
        *(f"case {case} {out.region(region)}" for case, region in switch.cases.items()),
        f"default {out.region(switch.default)}",
    )


def _execute_region(out: Writer, op: Op) -> str:
    return joined(_arrow(op.results), out.region(op.regions[0]), dictionary(op.attributes))


def _condition(out: Writer, op: Op) -> str:
    return joined(f"({out.name(op.operands[0])})", typed(out, op.operands[1:]))


# arith and math


def _constant(out: Writer, op: Op) -> str:
    value, type_ = op.attributes["value"], op.result.type
    text = value if isinstance(value, str) else literal(value, type_)
    return joined(
        dictionary(op.attributes, ["value"]), text, "" if type_.bits == 1 else f": {type_}"
    )


def _signature(op: Op) -> str:
    """Most ops write one type, which is that of all their operands."""
    first = op.operands[0].type
    if op.name in arith.CASTS:
        return f"{first} to {op.result.type}"
    if op.name == "arith.select":
        return f"{first}, {op.result.type}" if first.element else str(op.result.type)
    if op.name == "math.fpowi":
        return types(op.operands)
    return types(op.results) if op.name == "arith.addui_extended" else str(first)


def _elementwise(out: Writer, op: Op) -> str:
    attributes = op.attributes
    flags = (attributes[key].removeprefix("#arith.") for key in arith.FLAGS if key in attributes)
    operands = out.names(op.operands)
    if op.name == "math.clampf":
        operands = f"{out.name(op.operands[0])} to [{out.names(op.operands[1:])}]"
    return joined(
        f"{attributes['predicate']}," if "predicate" in attributes else "",
        operands,
        attributes.get("roundingmode", ""),
        *flags,
        dictionary(attributes, ["predicate", "roundingmode", *arith.FLAGS]),
        f": {_signature(op)}",
    )


# tensor, memref and bufferization


def _other_attributes(op: Op) -> str:
    return dictionary(op.attributes, [key for key in op.attributes if key.startswith("static_")])


def _window(out: Writer, op: Op) -> str:
    window = shaped.Window(op)
    offsets, sizes, strides = (entries(out, items) for items in window.lists)
    whole, first = window.whole, op.operands[0]
    if op.name == "memref.reinterpret_cast":
        head = f"{out.name(whole)} to offset: {offsets}, sizes: {sizes}, strides: {strides}"
    else:
        head = f"{out.name(whole)}{offsets} {sizes} {strides}"
    if "insert" in op.name:
        signature = f": {first.type} into {whole.type}"
        return joined(f"{out.name(first)} into {head}", _other_attributes(op), signature)
    return joined(head, _other_attributes(op), f": {whole.type} to {op.result.type}")


def _extents(out: Writer, type_: Type, dynamic: Sequence[Value]) -> str:
    given = iter(dynamic)
    return entries(out, (next(given) if extent is None else extent for extent in type_.shape))


def _reshape(out: Writer, op: Op) -> str:
    source, *sizes = op.operands
    head = f"{out.name(source)} {attribute_text(shaped.Reshape(op).groups)}"
    if "expand" in op.name:
        head += f" output_shape {_extents(out, op.result.type, sizes)}"
    rest = dictionary(op.attributes, ["reassociation"])
    return joined(head, rest, f": {source.type} into {op.result.type}")


def _pad(out: Writer, op: Op) -> str:
    low, high = (entries(out, items) for items in shaped.Pad(op).lists)
    source = op.operands[0]
    head = f"{out.name(source)} low{low} high{high} {out.region(op.regions[0])}"
    return joined(head, _other_attributes(op), f": {source.type} to {op.result.type}")


def _optional_list(out: Writer, values: Sequence[Value]) -> str:
    return f"[{out.names(values)}]" if values else ""


def _splat(out: Writer, op: Op) -> str:
    head = out.name(op.operands[0]) + _optional_list(out, op.operands[1:])
    return joined(head, dictionary(op.attributes), f": {op.result.type}")


def _alloc(out: Writer, op: Op) -> str:
    """After a size for each `?` come the symbols of the layout."""
    count = op.result.type.shape.count(None)
    head = f"({out.names(op.operands[:count])}){_optional_list(out, op.operands[count:])}"
    return joined(head, dictionary(op.attributes), f": {op.result.type}")


def _atomic(out: Writer, op: Op) -> str:
    value, buffer, *indices = op.operands
    access = f"{out.name(value)}, {out.name(buffer)}[{out.names(indices)}]"
    signature = f"({value.type}, {buffer.type}) -> {op.result.type}"
    return f"{shaped.AtomicUpdate(op).kind} {access} : {signature}"


def _materialize(out: Writer, op: Op) -> str:
    source, destination = map(out.name, op.operands)
    flags = [flag for flag in ("restrict", "writable") if flag in op.attributes]
    signature = f": ({types(op.operands)}) -> ({types(op.results)})"
    return joined(source, "in", *flags, destination, dictionary(op.attributes, flags), signature)


# linalg and affine


def _ins_and_outs(out: Writer, op: Op) -> str:
    view = linalg.Structured(op)
    inputs = f"ins({typed(out, view.inputs)})" if view.inputs else ""
    return joined(inputs, f"outs({typed(out, view.outputs)})")


def _returns(op: Op) -> str:
    return f"-> {op.result.type}" if len(op.results) == 1 else _arrow(op.results)


def _generic(out: Writer, op: Op) -> str:
    loops = {key: op.attributes[key] for key in ("indexing_maps", "iterator_types")}
    rest = dictionary(op.attributes, [*loops, "operandSegmentSizes"])
    return joined(
        dictionary(loops),
        _ins_and_outs(out, op),
        f"attrs = {rest}" if rest else "",
        out.region(op.regions[0]),
        _returns(op),
    )


def _named(out: Writer, op: Op) -> str:
    listing = linalg.LISTS.get(op.name, "")
    rest = dictionary(op.attributes, [listing, "operandSegmentSizes"])
    parts = [_ins_and_outs(out, op)]
    if op.name == "linalg.softmax":
        return joined(rest, f"dimension({op.attributes[listing][0]})", *parts, _returns(op))
    if listing:
        parts.append(f"{listing} = {attribute_text(op.attributes[listing])}")
    if op.regions:
        arguments = listed(f"{out.name(a)}: {a.type}" for a in op.regions[0].entry.arguments)
        return joined(*parts, rest, f"({arguments})", out.region(op.regions[0], declared=True))
    return joined(*parts, rest) if listing else joined(rest, *parts, _returns(op))


def _affine(out: Writer, op: Op) -> str:
    index_map = op.attributes["map"]
    dims, symbols = op.operands[: index_map.dims], op.operands[index_map.dims :]
    return f"{index_map}({out.names(dims)}){_optional_list(out, symbols)}"


_CAST = "$0 attr-dict : type($0) to type(results)"
FORMS: dict[str, Form] = {
    "builtin.module": _module,
    "builtin.unrealized_conversion_cast": "$0... : type($0...) to type(results) attr-dict",
    **dict.fromkeys(func.FUNCTIONS, _function),
    **dict.fromkeys(func.Call.NAMES, "$callee($0...) attr-dict : (type($0...)) -> (type(results))"),
    **dict.fromkeys(("func.return", "tt.return", "scf.yield", "linalg.yield"), _terminator),
    **dict.fromkeys(("tensor.yield", "memref.atomic_yield"), _terminator),
    **dict.fromkeys(("cf.br", "cf.cond_br"), _branch),
    "cf.assert": "$0, $msg attr-dict",
    "scf.for": _for,
    "scf.while": _while,
    "scf.if": _if,
    "scf.index_switch": _switch,
    "scf.execute_region": _execute_region,
    "scf.condition": _condition,
    "arith.constant": _constant,
    **dict.fromkeys(("arith.*", "math.*"), _elementwise),
    **dict.fromkeys(shaped.Window.NAMES, _window),
    **dict.fromkeys(shaped.Reshape.NAMES, _reshape),
    **dict.fromkeys(("tensor.cast", "memref.cast"), _CAST),
    **dict.fromkeys(("tensor.dim", "memref.dim"), "attr-dict $0, $1 : type($0)"),
    **dict.fromkeys(("tensor.extract", "memref.load"), "$0[$1...] attr-dict : type($0)"),
    **dict.fromkeys(("memref.alloc", "memref.alloca"), _alloc),
    "tensor.empty": "($0...) attr-dict : type(results)",
    "tensor.splat": _splat,
    "tensor.insert": "$0 into $1[$2...] attr-dict : type($1)",
    "tensor.from_elements": "$0... attr-dict : type(results)",
    "tensor.pad": _pad,
    "tensor.concat": "dim($dim) $0... attr-dict : (type($0...)) -> type(results)",
    "memref.store": "$0, $1[$2...] attr-dict : type($1)",
    "memref.copy": "$0, $1 attr-dict : type($0) to type($1)",
    "memref.dealloc": "$0 attr-dict : type($0)",
    "memref.atomic_rmw": _atomic,
    "memref.view": "$0[$1][$2...] attr-dict : type($0) to type(results)",
    # `bufferization.to_tensor` stays generic: only that form is the same in LLVM 19 and later.
    "bufferization.materialize_in_destination": _materialize,
    "linalg.generic": _generic,
    "linalg.index": lambda out, op: f"{linalg.Index(op).dim} : index",
    "linalg.*": _named,
    **dict.fromkeys(("affine.apply", "affine.min", "affine.max"), _affine),
}
