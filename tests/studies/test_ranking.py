import itertools
import json
import re
from collections import Counter

import pytest

import planner
from examples.resnet import LAYOUTS, resnet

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


def mix(plan):
    steps = [*plan.functions[0].steps, *plan.functions[0].conversions]
    return Counter(name for step in steps for name in step.instructions)


def test_the_best_mixes_are_those_that_enumeration_finds():
    net = resnet(blocks=())
    kernel = planner.from_networkx(net)
    names = [name for name in net if name != "image"][:3]
    held = dict.fromkeys([name for name in net if name != "image"][3:], "NHWC")
    pins = (dict(zip(names, p, strict=True)) for p in itertools.product(LAYOUTS, repeat=3))
    expected = []
    for plan in sorted((planner.plan(kernel, pin=p | held) for p in pins), key=lambda p: p.cost):
        if not any(mix(earlier) <= mix(plan) for earlier in expected):
            expected.append(plan)
    plans = planner.best_plans(kernel, 6, distinct="mix", pin=held)
    assert [plan.cost for plan in plans] == pytest.approx([plan.cost for plan in expected[:6]])


def test_plans_that_differ_in_mix_have_different_instructions(cli):
    path = "models/ascend/fp4_dequant.pto"
    plans = planner.best_plans(planner.load(path), 4, distinct="mix", effort="quick")
    assert len({frozenset(mix(plan).items()) for plan in plans}) == 4
    assert planner.verify(plans[-1]).runs
    out = cli("alternatives", path, "-k", 2, "--distinct", "mix", "--effort", "quick").out
    assert "registers" in out
    assert re.search(r"-\d+ v\w+.*\+\d+ v\w+", out)


def test_fewer_registers_take_more_cycles():
    graph = planner.KernelBuilder("ascend")
    x, out = (graph.input(name, dtype="f32", memory="ub") for name in ("x", "out"))
    with graph.loop("row", 0, 64):
        value = loaded = graph.op("vload", x, "row * 64", shape=[64])
        for _ in range(24):
            value = graph.op("vmul", value, loaded)
        graph.effect("vstore", value, out, "row * 64")
    plans = planner.best_plans(graph.build(), 3, distinct="registers")
    facts = [plan.functions[0].facts for plan in plans]
    assert len(plans) > 1
    for one, other in itertools.pairwise(facts):
        assert one["peak_vector_registers"] > other["peak_vector_registers"]
        assert one["cycles"] < other["cycles"]


@pytest.mark.parametrize(
    ("word", "message"), [("registers", "do not count registers"), ("mixes", "did you mean mix?")]
)
def test_a_distinction_that_cannot_be_made_is_refused(cli, word, message):
    status, _, err = cli("alternatives", CONV, "--distinct", word)
    assert (status, message in err) == (2, True)


@pytest.mark.parametrize("distinct", ["choices", "mix"])
def test_the_second_best_may_take_a_way_that_planning_leaves_out(distinct):
    plan = planner.plan(planner.load("models/ascend/fp4_dequant.pto"), effort="quick")
    assert "US_B8" not in {c.lowering for c in plan._basis.proposal.problem.candidates}
    best, second = planner.best_plans(plan, 2, distinct=distinct)
    assert (best, second.cost) == (plan, plan.cost)
    assert '"US_B8"' in second.emit()
    assert planner.verify(second).runs
