"""Binds an op's operands and attributes to the fields of its record."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from planner.errors import InputError, suggest
from planner.ir import Op, Type, Value
from planner.ir.numbers import dense_values
from planner.targets.ascend.read.vmi.record import (
    PREFIX,
    Vmi,
    element_of,
    is_mask,
    is_planned,
    lanes_of,
)
from planner.targets.ascend.read.vmi.spellings import LOADS, SPELLINGS, STORES, Syntax
from planner.targets.ascend.read.words import mode, mode_word

_ANYWHERE = ("pmode", "operandSegmentSizes", "resultSegmentSizes", "origin")
PRECISE = "high_precision"
_PRECISIONS = ("default", "intrinsic", PRECISE)
_LOAD_MODES = tuple(dict.fromkeys(dist for dist, *_ in LOADS))
_STORE_MODES = tuple(dict.fromkeys(dist for dist, *_ in STORES))
_RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")


def fail(op: Op, problem: str, hint: str | None = None) -> InputError:
    return InputError(f"{op.name} {problem}", op.location, hint)


def bind(op: Op) -> Vmi:
    name = op.name.removeprefix(PREFIX)
    spelling = _spelling(op, name)
    for key in op.attributes:
        if key not in spelling.attributes and key not in _ANYWHERE and "." not in key:
            raise fail(op, f"has no attribute {key}", suggest(key, (*spelling.attributes, "pmode")))
    if spelling.results not in (None, len(op.results)):
        raise fail(op, f"has {spelling.results} results, not {len(op.results)}")
    if _choice(op, "pmode", ("zero", "merge")) == "merge" and op.results and name != "vsel":
        raise fail(op, "has no old value to merge with", "use pmode zero, then vsel")
    fields = _roles(op, spelling)
    if spelling.kind in ("interleave", "deinterleave"):
        fields.pop("mask", None)  # The syntax asks for one, but it has no effect.
    if spelling.order:
        fields["inputs"] = tuple(fields["inputs"][at] for at in spelling.order)
    return Vmi(spelling.kind, op, **fields, **_attributes(op, name, spelling, fields["inputs"]))


def _spelling(op: Op, name: str) -> Syntax:
    if name in ("vload", "vstore"):
        modes, known = (LOADS, _LOAD_MODES) if name == "vload" else (STORES, _STORE_MODES)
        dist = _choice(op, "dist_mode", known)
        blocks = "i16" in [operand.type.name for operand in op.operands]
        if found := modes.get((dist, "group" in op.attributes, blocks)):
            return found
        raise fail(op, "cannot combine this dist_mode, group and strides")
    if name not in SPELLINGS:
        hint = suggest(name, (*SPELLINGS, "vload", "vstore"))
        raise InputError(f"there is no op {op.name}", op.location, hint)
    return SPELLINGS[name]


def _fits(role: str, type_: Type) -> bool:
    if role in ("v", "passthru"):
        return is_planned(type_) and not is_mask(type_)
    if role in ("k", "mask"):
        return is_mask(type_)
    if role == "pointer":
        return type_.name in ("!pto.ptr", "memref")
    return role == "a" or type_.is_integer or (role == "s" and type_.is_float)


@lru_cache(maxsize=1024)
def _roles_of(operands: str, types: tuple[Type, ...]) -> tuple[str, ...] | None:
    """The role of each operand, by the words of a `Syntax`; None if the types do not fit those."""
    roles: list[str] = []
    for word in operands.split():
        role, first = word.rstrip("?*"), len(roles)
        for type_ in types[first:] if word.endswith("*") else types[first : first + 1]:
            if not _fits(role, type_):
                break
            roles.append(role)
        if len(roles) == first and not word.endswith("?"):
            return None
    return tuple(roles) if len(roles) == len(types) else None


def _roles(op: Op, spelling: Syntax) -> dict[str, Any]:
    roles = _roles_of(spelling.operands, tuple([operand.type for operand in op.operands]))
    if roles is None:
        raise _wrong_operands(op, spelling)
    fields: dict[str, Any] = {"inputs": ()}
    for role, operand in zip(roles, op.operands, strict=True):
        if len(role) == 1:
            fields["inputs"] += (operand,)
        else:
            fields[role] = operand
    return fields


def _wrong_operands(op: Op, spelling: Syntax) -> InputError:
    words = {"v": "vector", "k": "mask", "s": "scalar", "a": "value"}
    expected = ", ".join(words.get(word, word) for word in spelling.operands.split())
    return fail(op, f"takes ({expected}), not ({', '.join(str(v.type) for v in op.operands)})")


def _choice(op: Op, key: str, allowed: tuple[str, ...]) -> str:
    """An attribute that is one of some words; the first by default."""
    if key not in op.attributes:
        return allowed[0]
    word = op.attributes[key]
    if word not in allowed:
        raise fail(op, f"has no {key} {word}", suggest(str(word), allowed))
    return str(word)


def _is_precise(op: Op) -> bool:
    return "precisionType" in op.attributes and mode(op, "precisionType", _PRECISIONS) == PRECISE


def _attributes(op: Op, name: str, spelling: Syntax, inputs: tuple[Value, ...]) -> dict[str, Any]:
    attributes, kind = dict(op.attributes.items()), spelling.kind
    groups = attributes.get("group", attributes.get("num_groups", 1))
    if not isinstance(groups, int) or groups < 1:
        raise fail(op, f"cannot have {groups} groups")
    if "group" in name and not {"group", "num_groups"} & attributes.keys():
        raise fail(op, "needs its number of groups")
    fields: dict[str, Any] = {"groups": groups}
    if inputs:
        fields["signed"] = _reads_signed(op, spelling, element_of(inputs[0]))
    if kind == "convert":
        fields |= _conversion(op, name, element_of(inputs[0]))
    elif kind == "cmp":
        fields |= _comparison(op, spelling, element_of(inputs[0]))
    elif kind == "reduce_add":
        fields["reassoc"] = attributes.get("reassoc", False) is not False
    elif kind == "div":
        fields["precise"] = _is_precise(op)
    elif kind == "iota":
        fields["descending"] = _choice(op, "order", ("ASC", "DESC")) == "DESC"
    elif kind == "constant":
        element = element_of(op.result)
        fields["numbers"] = tuple(dense_values(attributes.get("value"), element, op.location))
    elif kind == "shuffle":
        indices = attributes.get("indices")
        if not isinstance(indices, tuple) or not all(isinstance(i, int) for i in indices):
            raise fail(op, "needs `indices = array<i64: ...>`")
        fields["numbers"] = tuple(map(int, indices))
    elif name in ("pset", "pge"):
        pattern = mode_word(op, "pattern") or ""
        match = re.fullmatch(r"PAT_ALL|PAT_VL(\d{1,9})", pattern)
        if match is None:
            raise fail(op, f'has no pattern "{pattern}"', "write PAT_ALL or PAT_VL<n>")
        fields["numbers"] = (int(match[1] or lanes_of(op.result)),)
    return fields


def _reads_signed(op: Op, spelling: Syntax, source: Type) -> bool:
    if spelling.signed is not None:
        return spelling.signed
    if not source.name.startswith("i"):
        return source.name.startswith("si")
    if spelling.kind == "convert":
        return element_of(op.result).is_float
    return spelling.signless_is_signed


def _conversion(op: Op, name: str, source: Type) -> dict[str, Any]:
    result = element_of(op.result).name
    roundings = ("A", "H") if result == "!pto.hif8" else tuple("RAFCZOH")
    # The instruction for these turns a negative number into 0.
    always_saturates = name == "vcvt" and source.name == "si16" and result in ("ui32", "i32")
    return {
        "rounding": _choice(op, "rounding", roundings),
        "signed_result": {"fptosi": True, "fptoui": False}.get(name, result.startswith("si")),
        "saturate": _choice(op, "saturate", ("NOSAT", "SAT")) == "SAT" or always_saturates,
    }


def _comparison(op: Op, spelling: Syntax, source: Type) -> dict[str, Any]:
    """`lt` may be written `olt` between floats, and `slt` or `ult` between integers."""
    written = mode_word(op, spelling.attributes[0]) or ""
    prefixes = "o" if source.is_float else "su"
    known = (*_RELATIONS, *(prefix + relation for prefix in prefixes for relation in _RELATIONS))
    if written not in known:
        raise fail(op, f'cannot compare by "{written}"', suggest(written, known))
    prefix, relation = written[:-2], written[-2:]
    # Only `one` differs from its plain twin: it is false for a NaN.
    fields: dict[str, Any] = {"predicate": written if written == "one" else relation}
    if prefix in ("s", "u"):
        fields["signed"] = prefix == "s"
    return fields
