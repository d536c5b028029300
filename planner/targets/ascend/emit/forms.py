"""The custom forms of the VPTO ops that we emit. Most have the usual one, and need no row."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from planner.ir import Op
from planner.ir.text.writer import Form, Writer, dictionary, joined, types
from planner.targets.ascend.read import forms as host_forms


def _usual(out: Writer, op: Op) -> str:
    """`%a, %b {attributes} : A, B -> R`"""
    results = f"-> {types(op.results)}" if op.results else ""
    return joined(
        out.names(op.operands), dictionary(op.attributes), f": {types(op.operands)}", results
    )


def _ending_in(attribute: str) -> str:
    return f"$0..., ${attribute} : type($0...) -> type(results)"


def _vector_store(typed: Sequence[int], out: Writer, op: Op) -> str:
    """`typed` are the operands whose types are written. The post-update form has a result."""
    value, pointer, offset, mask = map(out.name, op.operands)
    return joined(
        f"{value}, {pointer}[{offset}], {mask}",
        dictionary(op.attributes),
        f": {types(op.operands[at] for at in typed)}",
        f"-> {types(op.results)}" if op.results else "",
    )


_LOADS = ("pto.vlds", "pto.load", "pto.ld_dev")
_STORES = ("pto.store", "pto.st_dev")
FORMS: dict[str, Form] = {
    **host_forms.FORMS,
    "pto.*": _usual,
    **dict.fromkeys(("pto.vcmp", "pto.vcmps"), _ending_in("cmp_mode")),
    **dict.fromkeys(("pto.vexpdif", "pto.vpack", "pto.ppack", "pto.punpack"), _ending_in("part")),
    **dict.fromkeys(("pto.pset_b8", "pto.pset_b16", "pto.pset_b32"), "$pattern : type(results)"),
    "pto.vzunpack": "$0, $1 : type($0) -> type(results)",
    **dict.fromkeys(_LOADS, "$0[$1] attr-dict : type($0) -> type(results)"),
    **dict.fromkeys(_STORES, "$0, $1[$2] attr-dict : type($1), type($0)"),
    "pto.vldsx2": "$0[$1], $dist : type($0...) -> type(results)",
    "pto.vsts": partial(_vector_store, (0, 1, 3)),
    "pto.vstsx2": "$0, $1, $2[$3], $dist, $4 : type($0...)",
    "pto.vstur": _ending_in("mode"),
    "pto.init_align": ": type(results)",
    "pto.sprclr": "$spr",
}
WITH_OFFSET_TYPES: dict[str, Form] = {
    **FORMS,
    "pto.addptr": _usual,
    **dict.fromkeys(_LOADS, "$0[$1] attr-dict : type($0...) -> type(results)"),
    **dict.fromkeys(_STORES, "$0, $1[$2] attr-dict : type($1...), type($0)"),
    "pto.vsts": partial(_vector_store, (0, 1, 2, 3)),
}
