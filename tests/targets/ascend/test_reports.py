"""The kernels after public bug reports reach the counts in their headers."""

import pytest

import planner
from tests.folders import REPORTS
from tests.targets.ascend.kernels import checked, in_loop, instructions, layouts

A, B, C = (f"e2b_256_bf16_{name}" for name in ("contiguous", "deint2", "solver_choice"))
EVEN = ["%xoff % 2 == 0", "%doff % 2 == 0"]


@pytest.fixture
def three(corpus):
    return planner.load(corpus / "ascend-reports" / "e2b-three-functions.pto")


@pytest.mark.parametrize(
    ("function", "assume", "count"), [(A, [], 2), (B, [], 1), (C, [], 10), (C, EVEN, 5)]
)
def test_the_three_functions_use_e2b(three, function, assume, count):
    text = checked(three, function=function, assume=assume, costs="a5-count").emit()
    found = instructions(text)
    assert found.total() == count
    assert "E2B_B16" in text
    assert not {"vsldb", "vselr"} & found.keys()


def test_group_slots_appear_without_e2b_only_where_they_are_aligned(three):
    options = {"forbid": ["E2B_B16"], "costs": "a5-count"}
    aligned = instructions(checked(three, assume=["%off % 2 == 0"], **options).emit())
    assert {"vsldb", "vselr"} <= aligned.keys()
    assert "vsldb" not in instructions(checked(three, **options).emit())


def test_the_plan_names_the_promise_that_would_help(three):
    notes = " ".join(planner.plan(three, function=C).functions[0].notes)
    assert all(f'--assume "{promise}"' in notes for promise in EVEN)
    assert not planner.plan(three, function=C, assume=EVEN).functions[0].notes


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("e2b-fp4-dequant", 7),
        ("fp8-round-trip", 24),
        ("group-max-then-widen", 6),
        ("half-register-fp8-widen", 6),
        ("half-register-index-ramp", 4),
        ("masked-abs-zeroes-tail", 6),
        ("packed-scales-quantize-fp8", 16),
        ("row-sums-packed-store", 3),
        ("sixteen-group-scales", 8),
    ],
)
def test_best_known_count(name, count):
    source = planner.load(REPORTS / f"{name}.pto")
    text = checked(source, costs="a5-count", effort="quick").emit()
    assert (in_loop if "scf.for" in text else instructions)(text).total() <= count


def test_the_fp4_kernel_keeps_pairs_deinterleaved():
    source = planner.load(REPORTS / "e2b-fp4-dequant.pto")
    plan = planner.plan(source, effort="quick")
    assert layouts(plan)["scaled"] == "deinterleaved = 2, block = 2"
    assert in_loop(plan.emit()).total() == 7
