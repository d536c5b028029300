"""Each op of `linalg` in the general form: maps, reduced dimensions and a body."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from planner.check.linalg.structured import Structured
from planner.errors import InputError
from planner.ir import Block, Op, Type, Value
from planner.ir.affine import AffineMap
from planner.ir.attributes import Opaque
from planner.ir.dialects import linalg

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
_BINARY = ("add", "sub", "mul", "div", "max", "max_signed", "min", "min_signed", "powf")
_DEFAULTS = {"elemwise_unary": "exp", "elemwise_binary": "add"}


class _Body:
    """Builds the block that a named op leaves unwritten."""

    def __init__(self, op: Op) -> None:
        self._op = op
        self._ops: list[Op] = []
        self.arguments = [Value("", operand.type.scalar) for operand in op.operands]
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
        if value.type == self.type:
            return value
        sign = "u" if "unsigned" in str(self._op.attributes.get("cast")) else "s"
        return self.add(_cast(value.type, self.type, sign), value)

    def block(self, result: Value) -> Block:
        return Block(tuple(self.arguments), (*self._ops, Op("linalg.yield", (result,))))


def _cast(source: Type, target: Type, sign: str) -> str:
    if source.is_integer:
        return f"arith.ext{sign}i" if target.is_integer else f"arith.{sign}itofp"
    return f"arith.fpto{sign}i" if target.is_integer else "arith.extf"


def _rank(op: Op, operand: int = -1) -> int:
    return len(op.operands[operand].type.shape)


def _written_maps(op: Op) -> Sequence[AffineMap]:
    return linalg.Structured(op).maps


def _identities(op: Op) -> list[AffineMap]:
    """A scalar operand is read at every point."""
    if any(len(operand.type.shape) > _rank(op) for operand in op.operands):
        raise InputError(f"this {op.name} has an input of higher rank than its output", op.location)
    return [AffineMap.picking(_rank(op), tuple(range(len(v.type.shape)))) for v in op.operands]


def _generic(op: Op) -> Structured:
    view = linalg.Structured(op)
    reduced = tuple(dim for dim, kind in enumerate(view.iterators) if kind == linalg.REDUCTION)
    return Structured(op, len(view.inputs), view.maps, reduced, view.body)


def _reduce(op: Op) -> Structured:
    view, rank = linalg.Structured(op), _rank(op, 0)
    maps = [AffineMap.identity(rank)] * len(view.inputs)
    maps += [AffineMap.identity(rank, without=view.dimensions)] * len(view.outputs)
    return Structured(op, len(view.inputs), maps, view.dimensions, view.body)


def _map(op: Op) -> Structured:
    """Its body may leave out the argument for the output."""
    written, output = linalg.Structured(op).body, _Body(op).arguments[-1]
    block = Block((*written.arguments, output)[: len(op.operands)], written.ops)
    return Structured(op, len(op.operands) - 1, _identities(op), (), block)


def _move(op: Op) -> Structured:
    source, result = _identities(op)
    if op.name == "linalg.broadcast":
        source = AffineMap.identity(result.dims, linalg.Structured(op).dimensions)
    elif op.name == "linalg.transpose":
        result = AffineMap.picking(result.dims, linalg.Structured(op).dimensions)
    body = _Body(op)
    return Structured(op, 1, (source, result), (), body.block(body.converted(body.arguments[0])))


def contraction(op: Op, notation: str) -> Structured:
    """`out += a * b`, over the dimensions that `out` lacks."""
    letters = "".join(dict.fromkeys(notation.replace(",", "")))
    maps: Sequence[AffineMap] = _written_maps(op) or [
        AffineMap.picking(len(letters), tuple(map(letters.index, part)))
        for part in notation.split(",")
    ]
    body = _Body(op)
    a, b, total = body.arguments
    total = body.named("add", total, body.named("mul", body.converted(a), body.converted(b)))
    reduced = tuple(dim for dim in range(maps[-1].dims) if dim not in maps[-1].picked)
    return Structured(op, 2, maps, reduced, body.block(total))


def _elementwise(op: Op, name: str) -> Structured:
    count = 3 if name == "select" else 2 if name in _BINARY else 1
    if len(op.operands) != count + 1:
        raise InputError(f"this {op.name} needs {count} inputs for {name}", op.location)
    body = _Body(op)
    inputs = body.arguments[:-1]
    if op.name.startswith("linalg.elemwise_"):
        inputs = list(map(body.converted, inputs))
    block = body.block(body.named(name, *inputs))
    return Structured(op, len(op.operands) - 1, _written_maps(op) or _identities(op), (), block)


_FORMS: dict[str, Callable[[Op], Structured]] = {
    "generic": _generic,
    "reduce": _reduce,
    "map": _map,
    **dict.fromkeys(("fill", "copy", "broadcast", "transpose"), _move),
}


def general_form(op: Op) -> Structured | None:
    """None for an op that is not a structured op known here."""
    name = op.name.removeprefix("linalg.")
    if linalg.Structured.of(op) is None:
        return None
    if name in _FORMS:
        return _FORMS[name](op)
    if name in _CONTRACTIONS:
        return contraction(op, _CONTRACTIONS[name])
    if name in ("elementwise", "elemwise_unary", "elemwise_binary"):
        kind = op.attributes.get("kind") or op.attributes.get("fun") or _DEFAULTS.get(name)
        name = Opaque(str(kind)).case
    return _elementwise(op, name) if name in (*_ELEMENTWISE, "square", "reciprocal") else None
