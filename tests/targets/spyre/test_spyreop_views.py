"""Planner and checker read `spyreop` through the same views, so their answers are held here."""

import pytest

from planner.ir import Op, Value
from planner.ir.types import F16
from planner.targets.spyre.read import spyreop


@pytest.mark.parametrize(
    ("word", "relation"),
    [
        ("equal", "eq"),
        ("notequal", "ne"),
        ("greaterthan", "gt"),
        ("greaterequal", "ge"),
        ("lesserthan", "lt"),
        ("lesserequal", "le"),
    ],
)
def test_a_comparison_has_its_relation(word, relation):
    assert spyreop.relation(Op("spyreop.compare", attributes={"predicate": word})) == relation


@pytest.mark.parametrize(("written", "number"), [(-2.5, -2.5), (0x3C00, 1.0)])
def test_a_constant_is_a_number_or_its_bits(written, number):
    op = Op("spyreop.constant", (), (Value("c", F16),), {"value": written})
    assert spyreop.constant(op) == number
