"""At full effort, the plan is the fastest of a few; and all that takes a plan takes such a one."""

import json

import pytest

import planner

RESHAPED = "models/ascend/mx_quant.pto"


@pytest.fixture(scope="module")
def kernel():
    return planner.load(RESHAPED)


@pytest.fixture(scope="module")
def full(kernel):
    return planner.plan(kernel)


@pytest.fixture(scope="module")
def quick(kernel):
    return planner.plan(kernel, effort="quick")


def made(plan):
    return {each["name"] for function in plan.functions for each in function.facts["reshapings"]}


def cycles(plan):
    return planner.time(plan).functions[0].cycles


def test_full_effort_is_the_default_and_is_faster(full, quick):
    assert made(full) - {"pipelining"} and not made(quick)
    assert cycles(full) == full.to_json()["functions"][0]["cycles"] < 0.9 * cycles(quick)
    assert "cycles" not in quick.to_json()["functions"][0]
    assert planner.verify(full).runs


def test_forbid_takes_each_reshaping(full):
    assert not made(full.replan(forbid=made(full))) & made(full)
    with pytest.raises(planner.InputError) as error:
        full.replan(forbid=["pipelinig"])
    assert "pipelining" in error.value.hint


def test_every_value_of_the_source_is_still_listed(full, quick):
    layouts = {value.name: value.layout for value in full.functions[0].values}
    assert {value.name for value in quick.functions[0].values} <= layouts.keys()
    assert "(fused)" in layouts.values()


def test_a_value_that_a_reshaping_removes_can_be_pinned_and_explained(full, quick):
    gone = next(value.name for value in full.functions[0].values if value.layout == "(fused)")
    layout = next(value.layout for value in quick.functions[0].values if value.name == gone)
    pinned = full.replan(pin={gone: layout})
    assert (gone, layout) in {(value.name, value.layout) for value in pinned.functions[0].values}
    assert planner.explain(full, gone).decisions[0].value == gone


def test_all_that_a_plan_shows_can_be_pinned(full):
    shown = {value.name: value.layout for value in full.functions[0].values}
    again = {value.name: value.layout for value in full.replan(pin=shown).functions[0].values}
    assert all(label in ("(fused)", again[name]) for name, label in shown.items())


def test_a_saved_plan_keeps_its_reshapings(kernel, full, tmp_path):
    full.save(tmp_path / "plan.json")
    opened = planner.load_plan(tmp_path / "plan.json", kernel)
    assert (opened.emit(), made(opened)) == (full.emit(), made(full))
    assert opened.graph.graph["cost"] == pytest.approx(full.cost)
    assert planner.verify(kernel, emitted=planner.loads(opened.emit(offset_types=True))).runs


def test_with_no_time_left_the_source_keeps_its_shape(kernel):
    assert made(planner.plan(kernel, time_limit=0)) <= {"pipelining"}


@pytest.mark.parametrize("keywords", [{"costs": "a5-count"}, {"set": {"vsts": 9}}])
def test_prices_that_the_timing_does_not_follow_are_never_overruled(kernel, keywords):
    assert (
        planner.plan(kernel, **keywords).cost
        <= planner.plan(kernel, effort="quick", **keywords).cost
    )


def test_a_plan_that_gives_up_cost_for_cycles_says_so():
    source = planner.KernelBuilder("ascend", "k")
    x, y = (source.input(name, dtype="f32", memory="ub") for name in "xy")
    rows = source.op("vadds", source.op("vload", x, 0, shape=[256]), 1.0)
    sums = source.op("vcadd", rows, attrs={"group": 8})
    source.effect("vstore", sums, y, 0, 1, attrs={"group": 8})
    plan, quick = (planner.plan(source.build(), effort=effort) for effort in ("full", "quick"))
    assert cycles(plan) < cycles(quick) and plan.cost > quick.cost
    assert (plan.status, plan.bound) == ("feasible", quick.cost)
    assert f"the cheapest plan costs {quick.cost:g}" in plan.functions[0].notes[-1]
    assert planner.best_plans(plan, 1)[0].cost == quick.cost


def test_the_command_line_takes_the_effort_and_names_the_reshapings(cli):
    assert "late-widening on line" in cli("plan", RESHAPED).out
    document = json.loads(cli("plan", RESHAPED, "--effort", "quick", "--json").out)
    assert document["functions"][0]["reshapings"] == []


def nest(depth):
    lines = [f"%c{n} = arith.constant {n} : index" for n in range(3)]
    lines += [f"scf.for %i{level} = %c0 to %c2 step %c1 {{" for level in range(depth)]
    pointer, vector = "!pto.ptr<f32, ub>", "!pto.vmi.vreg<64xf32>"
    lines.append(f"%v = pto.vmi.vload %x[%c0] : {pointer} -> {vector}")
    lines.append(f"pto.vmi.vstore %v, %y[%c0] : {vector}, {pointer}")
    body = "\n".join([*lines, *"}" * depth, "return"])
    return planner.loads(f"func.func @f(%x: {pointer}, %y: {pointer}) {{\n{body}\n}}")


@pytest.mark.parametrize(
    ("depth", "limit", "is_timed"), [(3, 0.1, True), (14, 0.1, False), (16, None, False)]
)
def test_timing_is_not_begun_if_it_cannot_end_in_time(monkeypatch, depth, limit, is_timed):
    if not is_timed:
        monkeypatch.delattr("planner.targets.ascend.code.time_function")
    (function,) = planner.plan(nest(depth), time_limit=limit).functions
    assert ("cycles" in function.facts) == is_timed
