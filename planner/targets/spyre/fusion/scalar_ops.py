"""The scalar ops that replacements are written in, and which of them the device has."""

from __future__ import annotations

from typing import NamedTuple

from planner.targets.spyre.ops import COMPARISONS, ELEMENTWISE, FLOATS, HALVES
from planner.targets.spyre.read.spyreop import EPS, PREDICATES

_ANY_FLOAT = (*FLOATS, "bf16", "f64")
_INTEGERS = ("i32", "i64")
_SIGNED = {"eq": "eq", "ne": "ne", "lt": "slt", "le": "sle", "gt": "sgt", "ge": "sge"}


class ScalarOp(NamedTuple):
    """An MLIR op whose operands and result have one of `types`, but for an `i1` mask.

    A replacement's last arguments become the attributes named in `literals`. `tags` pick its entry
    in the cost table.
    """

    name: str
    types: tuple[str, ...]
    attributes: tuple[tuple[str, str], ...] = ()
    literals: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    takes_mask: bool = False
    gives_mask: bool = False


def _comparisons() -> dict[str, ScalarOp]:
    found = {}
    for relation in COMPARISONS:
        own, ordered, signed = PREDICATES[relation], f"o{relation}", _SIGNED[relation]
        found[relation] = ScalarOp("spyreop.compare", FLOATS, (("predicate", own),))
        found[f"cmpf_{relation}"] = ScalarOp(
            "arith.cmpf", _ANY_FLOAT, (("predicate", ordered),), gives_mask=True
        )
        found[f"cmpi_{relation}"] = ScalarOp(
            "arith.cmpi", _INTEGERS, (("predicate", signed),), gives_mask=True
        )
    return found


_MATH = (*(name for name, row in ELEMENTWISE.items() if row.is_math), "absf", "powf")
SCALAR_OPS: dict[str, ScalarOp] = {
    **{
        name: ScalarOp(f"spyreop.{name}", row.intrinsic)
        for name, row in ELEMENTWISE.items()
        if row.intrinsic
    },
    **{f"math_{name}": ScalarOp(f"math.{name}", _ANY_FLOAT) for name in _MATH},
    **{
        name: ScalarOp(f"spyreop.{name}", FLOATS)
        for name in ("silu", "realdiv", "select", "layernormnorm")
    },
    "gelu": ScalarOp("spyreop.gelu", HALVES),
    "softplus": ScalarOp("spyreop.softplus", HALVES, literals=("beta", "threshold")),
    "layernormscale": ScalarOp("spyreop.layernormscale", FLOATS, literals=(EPS,)),
    "addi32toi32": ScalarOp("spyreop.addi32toi32", ("i32",)),
    "addi64toi64": ScalarOp("spyreop.addi64toi64", ("i64",)),
    "muli32toi32": ScalarOp("spyreop.muli32toi32", ("i32",)),
    "address": ScalarOp("spyreop.idx32toaddr", ("i32",), tags=("operands",)),
    "fixed_address": ScalarOp(
        "spyreop.idx32toaddr", ("i32",), literals=("base", "stride"), tags=("literals",)
    ),
    **{
        name: ScalarOp(f"arith.{name}", _ANY_FLOAT)
        for name in ("addf", "subf", "mulf", "divf", "maximumf", "minimumf")
    },
    **{n: ScalarOp(f"arith.{n}", _INTEGERS) for n in ("addi", "subi", "muli", "maxsi", "minsi")},
    **_comparisons(),
    "choose": ScalarOp("arith.select", (*_ANY_FLOAT, *_INTEGERS), takes_mask=True),
}

# What the scheduler accepts in a body, besides the spyreop dialect.
ACCEPTED = frozenset(
    f"arith.{name}"
    for name in (
        *("addf", "mulf", "subf", "addi", "maximumf", "minimumf", "maxnumf", "cmpf", "select"),
        *("constant", "index_castui", "extf", "truncf"),
    )
) | {"math.absf"}
# The math that the device itself has, by width, whether or not the scheduler accepts it yet.
ON_DEVICE = {
    32: ("math.exp", "math.sqrt", "math.rsqrt", "math.floor", "math.absf"),
    16: ("math.exp", "math.sqrt", "math.rsqrt", "math.floor", "math.absf", "math.log", "math.tanh"),
}
