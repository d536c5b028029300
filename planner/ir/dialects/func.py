"""Functions and calls, upstream's and Triton's."""

from __future__ import annotations

from collections.abc import Sequence

from planner.errors import Location
from planner.ir.attributes import NO_ATTRIBUTES, Attributes
from planner.ir.dialects.view import View
from planner.ir.ops import Op, Region
from planner.ir.types import Type

FUNCTIONS = ("func.func", "tt.func")
SIGNATURE = frozenset(
    ("sym_name", "sym_visibility", "function_type", "result_types", "res_attrs", "arg_attrs")
)
"""The attributes of a function's op that its custom form spells as the signature."""


class Call(View):
    NAMES = ("func.call", "tt.call")

    @property
    def callee(self) -> str:
        return str(self.op.attributes["callee"])


def function(
    name: str,
    body: Region,
    result_types: Sequence[Type] = (),
    attributes: Attributes = NO_ATTRIBUTES,
    *,
    public: bool = True,
    location: Location | None = None,
) -> Op:
    """A `func.func`. The arguments of the body's first block bring their own attributes."""
    signature = {"sym_name": name, "result_types": tuple(result_types)}
    if not public:
        signature["sym_visibility"] = "private"
    return Op("func.func", (), (), {**signature, **attributes}, (body,), location)


def declaration(call: Call) -> Op:
    """A private `func.func` without a body, for the callee of a call."""
    signature = {
        "sym_name": call.callee,
        "sym_visibility": "private",
        "argument_types": tuple(operand.type for operand in call.op.operands),
        "result_types": tuple(result.type for result in call.op.results),
    }
    return Op("func.func", attributes=signature)
