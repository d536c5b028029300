import io
import json
import re
import time

import pytest

import planner
from examples.resnet import resnet
from planner.cli.output import progress_bar
from planner.studies.marginals import marginals_of

CONV = "models/custom/conv_block.json"
DEQUANT = "models/ascend/fp4_dequant.pto"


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


def prices(explanation):
    ways = {
        (number, way.lowering, way.layout): way.cost
        for number, decision in enumerate(explanation.decisions)
        for way in decision.alternatives
    }
    return ways | {(c.value, c.status): c.without for c in explanation.conversions}


def assert_one_pass_agrees_with_solving(plan, monkeypatch):
    monkeypatch.setattr("planner.studies.explain.advise", lambda *_: ())
    assert marginals_of(plan._basis)
    quick = planner.explain(plan)
    monkeypatch.setattr("planner.studies.trials.marginals_of", lambda _: None)
    solved = planner.explain(plan)
    assert prices(quick) == pytest.approx(prices(solved))
    assert [d.illegal for d in quick.decisions] == [d.illegal for d in solved.decisions]


@pytest.mark.parametrize("seed", range(4))
def test_one_pass_prices_random_graphs_as_the_solver_does(seed, random_kernel, monkeypatch):
    terms = {"pin": {"v2": "tiles"}, "surcharge": {"rows": 3}} if seed % 2 else {}
    plan = planner.plan(random_kernel(seed, size=9), **terms)
    assert_one_pass_agrees_with_solving(plan, monkeypatch)


@pytest.mark.parametrize("name", ["swiglu", "softmax", "rmsnorm_3"])
def test_one_pass_prices_fused_and_rearranged_values_as_the_solver_does(name, monkeypatch):
    plan = planner.plan(planner.load(f"models/spyre/{name}.json"))
    assert_one_pass_agrees_with_solving(plan, monkeypatch)


def test_a_whole_network_is_explained_without_a_solve_for_each_value(monkeypatch):
    monkeypatch.setattr("planner.studies.trials.solve", None)
    plan = planner.plan(planner.from_networkx(resnet()))
    decision = planner.explain(plan).decisions[90]
    for way in decision.alternatives:
        assert way.cost == pytest.approx(plan.replan(pin={decision.value: way.layout}).cost)
    assert len(decision.alternatives) == 2


def test_a_graph_too_wide_for_one_pass_is_left_to_the_solver(random_kernel, monkeypatch):
    monkeypatch.setattr("planner.studies.elimination._MOST_ENTRIES", 10)
    assert marginals_of(planner.plan(random_kernel(0))._basis) is None


def test_each_conversion_has_the_cost_of_doing_without_it():
    kernel = planner.load(CONV)
    found = [(c.value, c.readers, c.cost, c.without) for c in planner.explain(kernel).conversions]
    assert found == [
        (value, readers, cost, planner.plan(kernel, forbid=bans).cost)
        for value, readers, cost, bans in (
            ("image", ("features", "joined"), 24, ["image"]),
            ("pooled", (), 6, ["pooled.NHWC->NCHW"]),
        )
    ]
    (forced,) = planner.explain(kernel, "image", forbid="direct").conversions
    assert (forced.without, forced.status) == (None, "infeasible")


def test_among_many_written_layouts_those_that_cost_something_are_found():
    graph = planner.KernelBuilder("custom")
    for n in range(8):
        costs = {"rows": 5, "tiles": 5 - n if n in (2, 3) else 5}
        options = [{"name": by, "needs": by, "cost": cost} for by, cost in costs.items()]
        graph.effect("f", graph.input(f"x{n}", layout="rows"), name=f"y{n}", options=options)
    advice = planner.explain(graph.build()).advice
    found = [(re.findall(r"%(\w+)", each.text), each.saving) for each in advice]
    assert found == [(["x2", "x3"], 5), (["x3"], 3), (["x2"], 2)]


def test_it_opens_with_what_bounds_the_kernel_and_the_advice(cli):
    lines = cli("explain", DEQUANT, "scale", "--effort", "quick").out.splitlines()
    assert "32 runs) is bound by compute: vcvt 67%, vmul 33%; memory is 67% as busy" in lines[1]
    assert lines[2].startswith("advice:")
    assert "the same layout as deinterleaved = 2, block = 2" in lines[5]


@pytest.mark.parametrize("effort", ["quick", "full"])
def test_a_way_that_another_always_beats_is_listed_with_its_cost(effort):
    plan = planner.plan(planner.load(DEQUANT), effort=effort)
    assert "gather" not in {c.lowering for c in plan._basis.proposal.problem.candidates}
    (decision,) = planner.explain(plan, "bytes").decisions
    ways = {way.lowering: way for way in decision.alternatives}
    assert {"stream", "gather", "strided blocks (vsldb)"} <= ways.keys()
    assert all(way.status == "optimal" and way.cost >= plan.cost for way in ways.values())


def test_a_beaten_way_costs_what_the_plan_costs_that_is_left_with_it():
    plan = planner.plan(planner.load(DEQUANT), effort="quick")
    (decision,) = planner.explain(plan, "scale").decisions
    (gather,) = (way for way in decision.alternatives if way.lowering == "gather")
    forced = plan.replan(forbid=["E2B", "BRC", "vldus"])
    assert "gather" in [s.lowering for s in forced.functions[0].steps if s.value == "scale"]
    assert gather.cost == pytest.approx(forced.cost)


def test_beaten_ways_are_found_in_a_reshaped_kernel():
    plan = planner.plan(planner.load("models/ascend/mx_quant.pto"))
    load = next(step.value for step in plan.functions[0].steps if step.op.endswith("vload"))
    decisions = planner.explain(plan, load, time_limit=0).decisions
    assert any("vsldb" in way.lowering for d in decisions for way in d.alternatives)


@pytest.mark.parametrize(
    "call",
    [
        lambda plan: planner.explain(plan, 3),
        lambda plan: planner.whatif(plan, sweep=[1, 2]),
        lambda plan: planner.whatif(plan, sweep={3: (1, 2)}),
        lambda plan: planner.calibrate(3),
        lambda plan: planner.study_csv(plan),
        lambda plan: planner.study_plot(plan, "never.svg"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call):
    with pytest.raises(planner.InputError, match=" takes "):
        call(planner.plan(planner.load(CONV)))


def test_plan_marks_the_steps_on_the_busiest_unit_of_their_own_block(cli):
    def marked(*options):
        rows = cli("plan", DEQUANT, "--effort", "quick", *options).out.splitlines()
        ends = ((row.split()[0], row.split()[-1]) for row in rows[3:] if "  " in row)
        return {name: unit for name, unit in ends if unit.isalpha()}

    assert marked() == {"shared": "compute", "pairs": "compute", "scaled": "compute"}
    slow = marked("--set", "units.memory=0.1")
    assert (slow["bytes"], "pairs" in slow) == ("memory", False)
    assert marked("--costs", "a5-count") == {}


def test_advice_names_a_written_layout_as_the_plan_does():
    graph = planner.KernelBuilder("ascend")
    x, out = (graph.input(name, dtype="f32", memory="ub") for name in ("x", "out"))
    rows = graph.op("vload", x, 0, shape=[512])
    graph.op("vcmax", rows, name="v", attrs={"group": 8}, layout="num_groups = 8, slots = 8")
    graph.effect("vstore", "v", out, 0, 8, attrs={"group": 8})
    explanation = planner.explain(graph.build(), "v", effort="quick")
    assert "contiguous" in [decision.layout for decision in explanation.decisions]
    assert explanation.advice[0].text.endswith("%v (now contiguous)")


def test_an_alternative_costs_what_its_plan_costs_with_spills(spilling):
    plan = spilling.replan(set={"machine.vector_registers": 4, "vlds": 2})  # So vsldb is chosen.
    explanation = planner.explain(plan, "v0")
    way = next(way for way in explanation.decisions[0].alternatives if way.lowering == "NORM")
    assert (way.cost, way.status) == (plan.cost + 1, "feasible")
    assert sum(block.cost for block in explanation.bottlenecks) == plan.cost > plan.bound


@pytest.mark.parametrize("patience", [0, 60])
def test_only_long_work_shows_its_progress_on_a_terminal(patience, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("planner.cli.output._PATIENCE", patience)
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    with progress_bar("explaining") as progress:
        planner.explain(planner.load(CONV), progress=progress)
        while not (patience or terminal.getvalue()):
            time.sleep(0.01)
    assert ("8/8" in terminal.getvalue()) == (patience == 0)
