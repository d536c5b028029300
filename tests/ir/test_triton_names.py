"""Planner and checker both ask which upstream op a Triton op is, so the answers are held here."""

import pytest

from planner.ir import Op, Value
from planner.ir.dialects.triton import upstream_name
from planner.ir.types import F32


@pytest.mark.parametrize(
    ("name", "symbol", "expected"),
    [
        ("tt.precise_divf", "", "arith.divf"),
        ("tt.precise_sqrt", "", "math.sqrt"),
        ("tt.extern_elementwise", "__nv_rintf", "math.roundeven"),
        ("tt.extern_elementwise", "__nv_nearbyintf", "math.roundeven"),
        ("tt.extern_elementwise", "__nv_roundf", "math.round"),
        ("tt.extern_elementwise", "__nv_fabsf", "math.absf"),
        ("tt.extern_elementwise", "__nv_erff", "math.erf"),
    ],
)
def test_an_op_has_the_meaning_that_its_manual_gives(name, symbol, expected):
    op = Op(name, (Value("x", F32),), (Value("r", F32),), {"symbol": symbol})
    assert upstream_name(op) == expected
