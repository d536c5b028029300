"""Each op of `linalg` in the general form: maps, reduced dimensions and a body."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from planner.check.arith import scalar_type
from planner.check.linalg.affine import IndexMap
from planner.check.linalg.arrays import listed
from planner.check.linalg.structured import Structured
from planner.errors import InputError
from planner.ir import Block, Op, Type, Value

# In Einstein's notation; k is summed over.
_CONTRACTIONS = {
    "dot": "k,k,",
    "matvec": "mk,k,m",
    "vecmat": "k,kn,n",
    "matmul": "mk,kn,mn",
    "matmul_transpose_a": "km,kn,mn",
    "matmul_transpose_b": "mk,nk,mn",
    "batch_matvec": "bmk,bk,bm",
    "batch_vecmat": "bk,bkn,bn",
    "batch_matmul": "bmk,bkn,bmn",
    "batch_matmul_transpose_a": "bkm,bkn,bmn",
    "batch_matmul_transpose_b": "bmk,bnk,bmn",
    "batch_reduce_matmul": "bmk,bkn,mn",
    "contract": "",
}
# The scalar op for floats, and for integers.
_ELEMENTWISE = {
    **{name: (f"arith.{name}f", f"arith.{name}i") for name in ("add", "sub", "mul")},
    **dict.fromkeys(("max", "max_signed"), ("arith.maximumf", "arith.maxsi")),
    **dict.fromkeys(("min", "min_signed"), ("arith.minimumf", "arith.minsi")),
    "div": ("arith.divf", "arith.divsi"),
    "abs": ("math.absf", "math.absi"),
    "negf": ("arith.negf",) * 2,
    "select": ("arith.select",) * 2,
    **{
        name: (f"math.{name}",) * 2
        for name in ("exp", "log", "sqrt", "rsqrt", "tanh", "erf", "ceil", "floor", "round", "powf")
    },
}


class _Body:
    """Builds the block that a named op leaves unwritten."""

    def __init__(self, op: Op) -> None:
        self._op = op
        self._ops: list[Op] = []
        self.arguments = [Value("", scalar_type(operand.type)) for operand in op.operands]
        self.type = self.arguments[-1].type

    def add(self, name: str, *operands: Value, **attributes: object) -> Value:
        result = Value("", self.type)
        self._ops.append(Op(name, operands, (result,), attributes, location=self._op.location))
        return result

    def named(self, name: str, *operands: Value) -> Value:
        if name == "square":
            return self.named("mul", *operands, *operands)
        if name == "reciprocal":
            return self.named("div", self.add("arith.constant", value=1), *operands)
        return self.add(_ELEMENTWISE[name][self.type.is_integer], *operands)

    def converted(self, value: Value) -> Value:
        return value if value.type == self.type else self.add(_cast(value.type, self.type), value)

    def block(self, result: Value) -> Block:
        return Block(tuple(self.arguments), (*self._ops, Op("linalg.yield", (result,))))


def _cast(source: Type, target: Type) -> str:
    if source.is_integer:
        return "arith.extsi" if target.is_integer else "arith.sitofp"
    return "arith.fptosi" if target.is_integer else "arith.extf"


def _rank(op: Op, operand: int = -1) -> int:
    return len(op.operands[operand].type.shape)


def _written_maps(op: Op) -> list[IndexMap]:
    texts = op.clause("indexing_maps") or op.attributes.get("indexing_maps") or ()
    return [IndexMap.parse(text, op.location) for text in texts]


def _identities(op: Op) -> list[IndexMap]:
    """A scalar operand is read at every point."""
    return [IndexMap(_rank(op), tuple(range(len(v.type.shape)))) for v in op.operands]


def _input_count(op: Op) -> int:
    if outs := op.clause("outs"):
        return len(op.operands) - len(outs)
    sizes = op.attributes.get("operandSegmentSizes")
    return int(sizes[0]) if sizes else len(op.operands) - max(1, len(op.results))


def _short_form(op: Op) -> str:
    """The op in `linalg.reduce { arith.addf }`, which reads as an attribute."""
    for name in op.attributes:
        if "." in name:
            return name
    raise InputError(f"this {op.name} has no body", op.location)


def _generic(op: Op) -> Structured:
    kinds = listed(op, "iterator_types")
    reduced = tuple(dim for dim, kind in enumerate(kinds) if "reduction" in kind)
    if not op.regions:
        raise InputError(f"this {op.name} has no body", op.location)
    return Structured(op, _input_count(op), _written_maps(op), reduced, op.regions[0].entry)


def _reduce(op: Op) -> Structured:
    count, reduced, rank = len(op.operands) // 2, listed(op, "dimensions"), _rank(op, 0)
    maps = [IndexMap.without(rank)] * count + [IndexMap.without(rank, reduced)] * count
    if op.regions:
        return Structured(op, count, maps, reduced, op.regions[0].entry)
    body = _Body(op)
    block = body.block(body.add(_short_form(op), *reversed(body.arguments)))
    return Structured(op, count, maps, reduced, block)


def _map(op: Op) -> Structured:
    body = _Body(op)
    if op.regions:
        written = op.regions[0].entry
        block = Block((*written.arguments, body.arguments[-1])[: len(op.operands)], written.ops)
    else:
        block = body.block(body.add(_short_form(op), *body.arguments[:-1]))
    return Structured(op, len(op.operands) - 1, _identities(op), (), block)


def _move(op: Op) -> Structured:
    source, result = _identities(op)
    if op.name == "linalg.broadcast":
        source = IndexMap.without(result.dims, listed(op, "dimensions"))
    elif op.name == "linalg.transpose":
        result = IndexMap(result.dims, listed(op, "permutation"))
    body = _Body(op)
    return Structured(op, 1, (source, result), (), body.block(body.converted(body.arguments[0])))


def contraction(op: Op, notation: str) -> Structured:
    """`out += a * b`, over the dimensions that `out` lacks."""
    letters = "".join(dict.fromkeys(notation.replace(",", "")))
    maps: Sequence[IndexMap] = _written_maps(op) or [
        IndexMap(len(letters), tuple(map(letters.index, part))) for part in notation.split(",")
    ]
    body = _Body(op)
    a, b, total = body.arguments
    total = body.named("add", total, body.named("mul", body.converted(a), body.converted(b)))
    reduced = tuple(dim for dim in range(maps[-1].dims) if dim not in maps[-1].results)
    return Structured(op, 2, maps, reduced, body.block(total))


def _elementwise(op: Op, name: str) -> Structured:
    body = _Body(op)
    block = body.block(body.named(name, *body.arguments[:-1]))
    return Structured(op, len(op.operands) - 1, _written_maps(op) or _identities(op), (), block)


_FORMS: dict[str, Callable[[Op], Structured]] = {
    "generic": _generic,
    "reduce": _reduce,
    "map": _map,
    **dict.fromkeys(("fill", "copy", "broadcast", "transpose"), _move),
}


def general_form(op: Op) -> Structured | None:
    """None for an op that is not a structured op known here."""
    dialect, _, name = op.name.partition(".")
    if dialect != "linalg" or not op.operands:
        return None
    if name in _FORMS:
        return _FORMS[name](op)
    if name in _CONTRACTIONS:
        return contraction(op, _CONTRACTIONS[name])
    if name in ("elementwise", "elemwise_unary", "elemwise_binary"):
        kind = op.attributes.get("kind") or op.attributes.get("fun")
        name = str(kind).rpartition("<")[2].removesuffix(">")
    return _elementwise(op, name) if name in (*_ELEMENTWISE, "square", "reciprocal") else None
