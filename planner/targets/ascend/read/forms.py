"""The custom forms of the `pto` ops, other than VMI's, that a graph can build."""

from __future__ import annotations

from planner.ir.text.writer import Form

FORMS: dict[str, Form] = {
    "pto.addptr": "$0, $1 : type($0) -> type(results)",
    "pto.castptr": "$0 : type($0) -> type(results)",
    "pto.mem_bar": "$kind",
    "pto.vecscope": "region",
}
