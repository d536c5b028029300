"""The custom forms of the `ktdp` and `spyreop` ops that we write."""

from __future__ import annotations

from planner.ir import Op
from planner.ir.numbers import Float, literal
from planner.ir.text.writer import Form, Writer, attribute_text, dictionary


def _bare(number: float, op: Op) -> str:
    """A number with no type after it."""
    return literal(number, number.type if isinstance(number, Float) else op.result.type)


def _constant(out: Writer, op: Op) -> str:
    return f"{_bare(op.attributes['value'], op)} : {op.result.type}"


def _compare(out: Writer, op: Op) -> str:
    return f"<{op.attributes['predicate']}> {out.names(op.operands)} : {op.result.type}"


def _softplus(out: Writer, op: Op) -> str:
    beta, threshold = (_bare(op.attributes[key], op) for key in ("beta", "threshold"))
    return f"{out.names(op.operands)} beta {beta} threshold {threshold} : {op.result.type}"


def _address(out: Writer, op: Op) -> str:
    """The base and the stride are operands, or in the dialect's first form literals."""
    index, *others = map(out.name, op.operands)
    base, stride = others or [_bare(op.attributes[key], op) for key in ("base", "stride")]
    return f"{index} base {base} stride {stride}"


def _memory_view(out: Writer, op: Op) -> str:
    lists = ("static_sizes", "static_strides")
    sizes, strides = (attribute_text(op.attributes[key]) for key in lists)
    head = f"{out.names(op.operands)}, sizes: {sizes}, strides: {strides}"
    return f"{head} {dictionary(op.attributes, lists)} : {op.result.type}"


FORMS: dict[str, Form] = {
    "ktdp.construct_memory_view": _memory_view,
    "ktdp.construct_access_tile": "$0[$1...] attr-dict : type($0) -> type(results)",
    "ktdp.load": "$0 attr-dict : type($0) -> type(results)",
    "ktdp.store": "$0, $1 attr-dict : type($0), type($1)",
    "spyreop.*": "$0... attr-dict : type($0)",
    "spyreop.constant": _constant,
    "spyreop.compare": _compare,
    "spyreop.softplus": _softplus,
    "spyreop.numeric_cast": "$0 attr-dict : type($0) -> type(results)",
    "spyreop.layernormscale": "$0 squares $1 attr-dict : type($0)",
    "spyreop.layernormnorm": "$0 squares $1 scale $2 weight $3 bias $4 attr-dict : type($0)",
    "spyreop.idx32toaddr": _address,
    **dict.fromkeys(
        ("spyreop.addi32toi32", "spyreop.addi64toi64", "spyreop.muli32toi32"), "$0, $1 attr-dict"
    ),
}
