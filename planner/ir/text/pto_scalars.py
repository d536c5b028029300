"""Reads PTOAS's own scalar ops as the upstream ops that they mean.

    %t = pto.floordiv %n, %c64 signed : index        is read as arith.floordivsi

The op keeps its spelling, so it is printed as it came, and no later stage needs to know of it. One
that upstream cannot say keeps its name: `pto.negi`, an op on builtin vectors, or a conversion that
saturates or rounds another way.
"""

from __future__ import annotations

import re
from typing import Any

from planner.ir.attributes import Opaque
from planner.ir.dialects import arith
from planner.ir.text.fields import clause, malformed
from planner.ir.text.header import Header

_SAME_NAME = "addf addi addui_extended bitcast cmpf constant divf mulf muli negf remf select subf"
_MEANINGS = {
    **{name: f"arith.{name}" for name in (*_SAME_NAME.split(), "subi", "trunci")},
    **{name: f"arith.{name}i" for name in ("and", "or", "xor", "shl")},
    **{name: f"math.{name}" for name in ("absf", "exp", "fma", "log", "sqrt")},
    "pow": "math.powf",
    "maxf": "arith.maxnumf",
    "minf": "arith.minnumf",
    "maximum": "arith.maximumf",
    "minimum": "arith.minimumf",
    "ftof": "arith.truncf",
}
# What each means with `signed`, and with `unsigned`.
_BY_SIGN = {
    "absi": ("math.absi", "builtin.unrealized_conversion_cast"),
    "ceildiv": ("arith.ceildivsi", "arith.ceildivui"),
    "cmpi": ("arith.cmpi", "arith.cmpi"),
    "divi": ("arith.divsi", "arith.divui"),
    "exti": ("arith.extsi", "arith.extui"),
    "floordiv": ("arith.floordivsi", "arith.divui"),
    "ftoi": ("arith.fptosi", "arith.fptoui"),
    "index_cast": ("arith.index_cast", "arith.index_castui"),
    "itof": ("arith.sitofp", "arith.uitofp"),
    "maxi": ("arith.maxsi", "arith.maxui"),
    "mini": ("arith.minsi", "arith.minui"),
    "mul_extended": ("arith.mulsi_extended", "arith.mului_extended"),
    "remi": ("arith.remsi", "arith.remui"),
    "shr": ("arith.shrsi", "arith.shrui"),
}
_NAMES = frozenset(f"pto.{name}" for name in (*_MEANINGS, *_BY_SIGN))
_SIGNS = ("signed", "unsigned")
_ORDERINGS = ("lt", "le", "gt", "ge")


def read_as_upstream(header: Header) -> None:
    """Changes the header of such an op, and of no other."""
    if header.name not in _NAMES:
        return
    name = header.name.removeprefix("pto.")
    types = (*header.types, *(header.arrow_types or ()))
    if not all(type_.is_integer or type_.is_float for type_ in types) or _rounds_apart(header):
        return
    sign = _sign(header) if name in _BY_SIGN else ""
    flag_words = [word for word in header.words if "<" in str(word)]
    if name in ("cmpi", "cmpf"):
        header.words = [_predicate(header, sign), *flag_words]
    elif name != "constant":
        header.words = flag_words
    for attribute, keyword in arith.FLAGS.items():
        if isinstance(flags := header.attributes.get(attribute), Opaque):
            header.attributes[attribute] = Opaque(f"#arith.{keyword}<{flags.case}>")
    header.name = _BY_SIGN[name][_SIGNS.index(sign)] if sign else _MEANINGS[name]
    if name == "ftof" and (types[0].bits or 0) < (types[-1].bits or 0):
        header.name = "arith.extf"


def _last_word(written: Any) -> str:
    """`signed` alone, in `#pto.signedness<signed>` or in `#pto<signedness signed>`."""
    words = re.findall(r"\w+", str(written))
    return words[-1].lower() if words else ""


def _rounds_apart(header: Header) -> bool:
    rounds = clause(header, "round") is not None or "roundingmode" in header.attributes
    saturation = _last_word(header.attributes.get("saturation", "nosat"))
    return rounds or "sat" in header.words or saturation not in ("nosat", "disable")


def _sign(header: Header) -> str:
    for written in (header.attributes.pop("signedness", ""), *header.words):
        if _last_word(written) in _SIGNS:
            return _last_word(written)
    raise malformed(header, "needs `signed` or `unsigned`")


def _predicate(header: Header, sign: str) -> str:
    """`lt` alone is ordered between floats, and takes the op's sign between integers."""
    written = header.words[0] if header.words else header.attributes.get("predicate", "")
    word = _last_word(written)
    if sign:
        return sign[0] + word if word in _ORDERINGS else word
    return f"o{word}" if word in ("eq", "ne", *_ORDERINGS) else word
