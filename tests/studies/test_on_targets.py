"""Every study on a kernel of each target, and what is known of the E2B kernels."""

import dataclasses
import importlib.util
import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import planner
from tests.folders import REPORTS

DEQUANT = "models/ascend/fp4_dequant.pto"
KERNELS = [
    DEQUANT,
    "models/ascend/column_sums.json",
    "models/spyre/layernorm.json",
    "models/memref/embedding.mlir",
    "models/custom/conv_block.json",
]


@pytest.fixture(scope="module", params=KERNELS)
def plan(request):
    return planner.plan(planner.load(request.param))


def lowerings(plan, value):
    return [step.lowering for f in plan.functions for step in f.steps if step.value == value]


def test_nothing_in_a_plan_can_be_changed(plan):
    plan.kernel.graph  # noqa: B018
    function, source = plan.functions[0], plan.kernel.functions[0]
    for record, name in ((plan, "functions"), (function, "cost"), (plan.kernel, "target")):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(record, name, None)
    node = next(iter(plan.kernel.graph.nodes.values()))
    attributes = (plan.kernel.attributes, source.attributes, next(source.walk()).attributes)
    for mapping in (function.loads, function.facts, plan.table.entries, node, *attributes):
        with pytest.raises(TypeError):
            mapping["new"] = 1
    before = json.dumps(plan.to_json())
    plan.to_json()["functions"][0]["loads"].clear()
    assert json.dumps(plan.to_json()) == before


def test_a_pickled_plan_emits_and_replans_from_any_thread(plan):
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(plan))))
    with ThreadPoolExecutor(4) as pool:
        texts = set(pool.map(lambda n: (copy.replan() if n % 2 else copy).emit(), range(8)))
    assert texts == {plan.emit()}
    assert planner.plan(pickle.loads(pickle.dumps(plan.kernel))).emit() == plan.emit()


def test_each_of_the_best_plans_is_distinct_right_and_can_be_saved(plan, tmp_path):
    plans = planner.best_plans(plan, 3)
    assert len({other.emit() for other in plans}) == 3
    assert plans[0].cost == pytest.approx(plan.cost)
    plans[-1].save(tmp_path / "plan.json")
    restored = planner.load_plan(tmp_path / "plan.json", planner.load(plan.kernel.source.name))
    assert (restored.emit(), restored.cost) == (plans[-1].emit(), pytest.approx(plans[-1].cost))
    if plan.kernel.target != "custom":
        assert planner.verify(restored).runs


def test_solving_again_gives_what_solving_from_text_gives(plan):
    rng = random.Random(0)
    prices = {key: e.cost * rng.choice([0.25, 1, 8]) for key, e in plan.table.entries.items()}
    table = plan.table.with_settings(prices)
    afresh = planner.plan(planner.load(plan.kernel.source.name), costs=table)
    assert plan.replan(costs=table).cost == pytest.approx(afresh.cost)
    assert plan.reprice(table).cost >= afresh.cost * (1 - 1e-9)


def test_the_cheapest_alternative_is_the_next_plan_or_dearer(plan):
    explanation = planner.explain(plan)
    json.dumps(explanation.to_json())
    costs = [way.cost for decision in explanation.decisions for way in decision.alternatives]
    assert min(costs) >= planner.best_plans(plan, 2)[1].cost * (1 - 1e-9)
    for advice in (advice for advice in explanation.advice if advice.promises):
        assert plan.replan(assume=advice.promises).cost == pytest.approx(advice.cost)


def test_a_sweep_agrees_with_solving(plan):
    key = plan.table.key(next(i for c in plan._solution.chosen if c.op for i in c.instructions))
    high = 50 * plan.table.entries[key].cost
    (sweep,) = planner.whatif(plan, sweep={key: (0, high)}, steps=2).findings[0].sweeps
    for sample in sweep.samples:
        assert sample.cost == pytest.approx(plan.replan(set={key: sample.at}).cost)


def test_the_report_names_every_layout(plan):
    page = planner.html_report(plan)
    assert all(value.layout in page for f in plan.functions for value in f.values)
    assert ("the element in each lane" in page) == (plan.kernel.target in ("ascend", "spyre"))


def test_explain_shows_e2b_chosen_and_vsldb_misaligned(cli):
    out = cli("explain", REPORTS / "e2b-fp4-dequant.pto", "scale").out
    assert any(line.startswith("chosen") and "E2B" in line for line in out.splitlines())
    assert "vsldb needs 32 B; %scale_at is only a multiple of 16 B" in out


def test_explain_advises_the_alignment_promise(corpus):
    kernel = planner.load(corpus / "ascend-reports/e2b-three-functions.pto")
    keywords = {"function": "e2b_256_bf16_solver_choice", "costs": "a5-count"}
    explanation = planner.explain(kernel, "scale", **keywords)
    best = next(advice for advice in explanation.advice if advice.kind == "promise")
    assert sorted(best.promises) == ["%doff % 2 == 0", "%xoff % 2 == 0"]
    promised = planner.plan(kernel, assume=best.promises, **keywords)
    assert best.saving == explanation.cost - promised.cost > 0


def test_explain_advises_padding_where_it_saves():
    kernel, keywords = planner.load(DEQUANT), {"forbid": "E2B", "costs": "a5-count"}
    (advice,) = planner.explain(kernel, "scale", **keywords).advice
    padded = planner.plan(kernel, assume="%scale_at % 16 == 0", **keywords)
    assert (advice.kind, advice.cost) == ("padding", padded.cost)


@pytest.mark.parametrize("costs", ["a5", "a5-count"])
def test_a_sweep_finds_where_the_group_slot_lowering_takes_over(costs):
    aligned = planner.plan(planner.load(DEQUANT), assume="%scale_at % 16 == 0", costs=costs)
    (sweep,) = planner.whatif(aligned, sweep={"E2B": (1, 40)}, steps=2).findings[0].sweeps
    change = sweep.changes[-1]
    assert change.proved
    below, above = (aligned.replan(set={"E2B": change.at + step}) for step in (-0.01, 0.01))
    assert "E2B" in lowerings(below, "scale")[0]
    assert "vsldb" in lowerings(above, "scale")[0]


def test_a_sweep_of_a_trip_count_agrees_with_trips():
    kernel = planner.load("models/ascend/column_sums.json")
    (sweep,) = planner.whatif(kernel, sweep={"trips.row": (0, 100)}, steps=3).findings[0].sweeps
    assert all(segment.proved for segment in sweep.segments)
    for sample in sweep.samples:
        assert sample.cost == pytest.approx(planner.plan(kernel, trips={"row": sample.at}).cost)
    (failure,) = planner.whatif(kernel, sweep={"trips.rwo": (0, 9)}).failures
    assert "did you mean row?" in str(failure.error)


def chain(ops):
    graph = planner.KernelBuilder("ascend")
    x, out = (graph.input(name, dtype="f32", memory="ub") for name in ("x", "out"))
    with graph.loop("row", 0, 64):
        value = loaded = graph.op("vload", x, "row * 64", shape=[64])
        for op in ops:
            value = graph.op(op, value) if op == "vexp" else graph.op(op, value, loaded)
        graph.effect("vstore", value, out, "row * 64")
    return graph.build()


def test_calibration_from_a_shipped_table_recovers_the_true_one(tmp_path):
    rng = random.Random(1)
    true = {"vadd": 3, "vmul": 1, "vexp": 11, "vsts": 2.5}
    truth = planner.load_table("a5").with_settings(true)
    mixes = [rng.choices(["vadd", "vmul", "vexp"], k=length) for length in (0, 3, 4, 6)]
    mixes += [["vadd"] * 4, ["vmul"] * 8, ["vexp"]]
    plans = [planner.plan(chain(ops)) for ops in mixes]
    runs = [(p, p.reprice(truth).cost * rng.lognormvariate(0, 0.01)) for p in plans * 4]
    result = planner.calibrate(runs)
    determined = {entry.key: entry.after for entry in result.entries if entry.determined}
    assert {key.partition(".")[0] for key in determined} >= {"vadd", "vmul", "vexp"}
    assert determined == pytest.approx({k: truth.entries[k].cost for k in determined}, rel=0.05)
    assert result.after.mean < result.before.mean
    result.save(tmp_path / "device.toml")
    assert 'extends = "a5"' in (tmp_path / "device.toml").read_text()
    assert planner.load_table(tmp_path / "device.toml").entries == result.table.entries


def test_the_optuna_example_finds_the_best_of_its_trials(capsys):
    pytest.importorskip("optuna")
    spec = importlib.util.spec_from_file_location("tune", Path("examples/tune_dequant.py"))
    example = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(example)
    example.main(["--trials", "4"])
    *trials, best = capsys.readouterr().out.splitlines()
    assert len(trials) == 4
    assert best.endswith(f" {min(float(line.split()[-1]) for line in trials):g} cycles")
    packed, padded = (planner.plan(example.dequant(128, size)) for size in (2, 16))
    assert padded.cost < packed.cost
    assert planner.verify(padded).runs
