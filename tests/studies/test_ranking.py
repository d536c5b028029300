import json

import pytest

import planner

CONV = "models/custom/conv_block.json"


@pytest.mark.parametrize("seed", range(4))
def test_the_best_plans_are_those_that_enumeration_finds(
    seed, random_kernel, on_two_units, every_plan
):
    kernel = random_kernel(seed)
    costs = on_two_units(kernel, seed) if seed % 2 else None
    expected = sorted(plan.cost for _, plan in every_plan(kernel, costs=costs))[:6]
    plans = planner.best_plans(kernel, 6, costs=costs)
    assert [plan.cost for plan in plans] == pytest.approx(expected)
    assert len({plan.emit() for plan in plans}) == 6


def test_there_may_be_fewer_than_asked_for_and_only_the_best_is_optimal():
    plans = planner.best_plans(planner.load(CONV), 50)
    assert [(plan.cost, plan.bound, plan.status) for plan in plans] == [
        (92, 92, "optimal"),
        (106, 92, "feasible"),
        (106, 92, "feasible"),
        (108, 92, "feasible"),
    ]


def test_plans_that_emit_the_same_code_count_once():
    plans = planner.best_plans(planner.load("models/ascend/rope.pto"), 8)
    assert len({plan.emit() for plan in plans}) == 8


def test_each_saved_alternative_can_be_emitted(cli, tmp_path):
    listed = json.loads(cli("alternatives", CONV, "-k", 4, "--save", tmp_path, "--json").out)
    assert [plan["cost"] for plan in listed["plans"]] == [92, 106, 106, 108]
    assert '"option": "direct"' in cli("emit", CONV, "--plan", tmp_path / "plan-4.json").out
