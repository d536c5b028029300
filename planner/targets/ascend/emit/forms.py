"""The custom forms of the VPTO ops that we emit. Most have the usual one, and need no row."""

from __future__ import annotations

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


FORMS: dict[str, Form] = {
    **host_forms.FORMS,
    "pto.*": _usual,
    **dict.fromkeys(("pto.vcmp", "pto.vcmps"), _ending_in("cmp_mode")),
    **dict.fromkeys(("pto.vexpdif", "pto.vpack", "pto.ppack", "pto.punpack"), _ending_in("part")),
    **dict.fromkeys(("pto.pset_b8", "pto.pset_b16", "pto.pset_b32"), "$pattern : type(results)"),
    "pto.vzunpack": "$0, $1 : type($0) -> type(results)",
    "pto.vlds": "$0[$1] attr-dict : type($0) -> type(results)",
    "pto.vldsx2": "$0[$1], $dist : type($0...) -> type(results)",
    "pto.vsts": "$0, $1[$2], $3 attr-dict : type($0), type($1), type($3)",
    "pto.vstsx2": "$0, $1, $2[$3], $dist, $4 : type($0...)",
    "pto.vstur": _ending_in("mode"),
    "pto.init_align": ": type(results)",
    "pto.sprclr": "$spr",
}
