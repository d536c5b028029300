import json

import pytest

import planner

CONV = "models/custom/conv_block.json"


@pytest.mark.parametrize("seed", range(4))
def test_each_alternative_costs_what_the_best_plan_that_takes_it_costs(
    seed, random_kernel, on_two_units, every_plan
):
    kernel = random_kernel(seed)
    costs = on_two_units(kernel, seed) if seed % 2 else None
    plans = every_plan(kernel, costs=costs)
    decisions = [d for d in planner.explain(kernel, costs=costs).decisions if d.value != "x"]
    assert [d.value for d in decisions] == ["v0", "v1", "v2", "v3"]
    for decision in decisions:
        assert (len(decision.chosen), len(decision.alternatives)) == (1, 1)
        for way in (*decision.chosen, *decision.alternatives):
            best = min(plan.cost for pin, plan in plans if pin[decision.value] == way.layout)
            assert (way.cost, way.status) == (pytest.approx(best), "optimal")


def test_a_way_that_the_call_rules_out_names_the_option():
    (decision,) = planner.explain(planner.load(CONV), "%features", forbid="direct").decisions
    assert not decision.alternatives
    assert [(i.lowering, i.reason) for i in decision.illegal] == [
        ("direct", "ruled out by --forbid direct")
    ]


def test_a_way_that_nothing_can_feed_is_illegal():
    graph = planner.KernelBuilder("custom")
    options = [{"name": by, "needs": [by], "gives": by, "cost": 1} for by in ("rows", "tiles")]
    graph.op("f", graph.input("x", layout="rows"), name="y", options=options)
    (decision,) = planner.explain(graph.build(), "y").decisions
    assert [(i.lowering, i.reason) for i in decision.illegal] == [
        ("tiles", "no conversions join it to its neighbours")
    ]


def test_past_the_time_limit_alternatives_are_listed_without_a_cost():
    (decision,) = planner.explain(planner.load(CONV), "pooled", time_limit=0).decisions
    assert [(way.cost, way.status) for way in decision.alternatives] == [(None, "unsolved")]


def test_freeing_a_boundary_is_advised_with_its_saving():
    advice = {
        a.text: (a.kind, a.cost, a.saving) for a in planner.explain(planner.load(CONV)).advice
    }
    choose = "let the planner choose the layout of"
    assert advice == {
        f"{choose} %image (now NCHW) and %pooled (now NCHW)": ("layout", 62, 30),
        f"{choose} %image (now NCHW)": ("layout", 68, 24),
        f"{choose} %pooled (now NCHW)": ("layout", 86, 6),
    }


def test_the_command_prints_tables_or_json(cli):
    assert "matrix-unit" in cli("explain", CONV, "features").out
    (decision,) = json.loads(cli("explain", CONV, "features", "--json").out)["decisions"]
    assert [(way["lowering"], way["cost"]) for way in decision["alternatives"]] == [("direct", 108)]


def test_a_misspelt_value_gets_a_suggestion(cli):
    status, out, err = cli("explain", CONV, "featres")
    assert (status, out) == (2, "")
    assert "did you mean features?" in err
