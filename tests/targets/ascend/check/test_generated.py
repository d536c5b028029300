"""scripts/fuzz_ascend.py is the long form of this test."""

import random

import pytest
from hypothesis import HealthCheck, Phase, assume, given, note, settings
from hypothesis import strategies as st

import planner
from planner.errors import NotCheckedError
from planner.targets.ascend.read.vmi import decode, is_vmi
from planner.targets.ascend.read.vmi.spellings import LOADS, SPELLINGS, STORES
from tests.targets.ascend.check.generator import kernel


@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],  # The script minimises a failure in far fewer plans.
    suppress_health_check=[HealthCheck.too_slow],
)
@given(st.integers(0, 1 << 32))
def test_a_legal_kernel_gets_a_plan_that_verifies(seed):
    text = kernel(random.Random(seed), depth=2)
    note(f"python scripts/fuzz_ascend.py --seed {seed} --count 1 --depth 2 --out .\n{text}")
    plan = planner.plan(planner.loads(text))
    try:
        result = planner.verify(plan)
    except NotCheckedError as error:
        assume("simulator" in error.message)  # A kernel may give nothing defined.
        raise
    assert result.runs["generated"] >= 1
    assert not [warning for warning in result.warnings if "disagree" in warning.message]


@pytest.mark.parametrize("shape", ["in_place", "views", "synchronised", "callers", "streams"])
@pytest.mark.parametrize("may_alias", [False, True])
def test_each_kind_of_hazard_gets_a_plan_that_verifies(shape, may_alias):
    text = kernel(random.Random(may_alias), depth=1, shape=shape, lanes=128)
    plan = planner.plan(planner.loads(text), may_alias=may_alias, time_limit=2)
    assert planner.verify(plan).runs["generated"] >= 1


def test_the_generator_reaches_every_kind_of_op():
    wanted = {s.kind for table in (SPELLINGS, LOADS, STORES) for s in table.values()}
    wanted -= {"pack", "unpack"}  # Only a compiler writes these.
    wanted |= {"scf.for", "scf.while", "scf.if", "scf.index_switch", "cf.cond_br", "func.call"}
    for seed in range(3000):
        for function in planner.loads(kernel(random.Random(seed), depth=3)).functions:
            wanted -= {decode(op).kind if is_vmi(op) else op.name for op in function.walk()}
        if not wanted:
            break
    assert not wanted
