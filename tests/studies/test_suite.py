import csv
import io
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import pytest

import planner

CONV = "models/custom/conv_block.json"


def pair(name, fast, slow):
    graph = planner.KernelBuilder("custom", name)
    options = [{"name": "fast", "cost": fast}, {"name": "slow", "cost": slow}]
    graph.effect("op", name="a", options=options)
    return graph.build()


@pytest.fixture
def here():
    with ThreadPoolExecutor(1) as executor:
        yield executor


def test_the_summary_has_weighted_ratios(here):
    kernels = [pair("small", 1, 4), pair("large", 100, 100), pair("idle", 1, 1000)]
    weights = {"<small>": 3, "<idle>": 0}
    study = planner.whatif(kernels, without=["fast", "a"], weights=weights, executor=here)
    slower, none = study.summary
    assert (slower.ratio, slower.total) == pytest.approx((4**0.75, 112 / 103))
    assert (slower.kernels, slower.keeping) == (2, None)
    assert (slower.best.kernel, slower.worst.kernel, slower.worst.ratio) == (
        "<large>",
        "<small>",
        4,
    )
    assert (none.kernels, none.infeasible, none.ratio) == (0, 2, None)


def test_a_sweep_is_summed_up_where_every_kernel_was_solved(here):
    kernels = [pair("one", 1, 4), pair("other", 1, 6)]
    study = planner.whatif(kernels, sweep={"fast": (1, 9)}, steps=3, executor=here)
    assert [(each.name, each.total, each.changed) for each in study.summary] == [
        ("fast = 1", 1, 0),
        ("fast = 5", 4.5, 1),
        ("fast = 9", 5, 2),
    ]


def test_costs_of_different_targets_are_not_added(here):
    kernels = [CONV, "models/spyre/rmsnorm_2.json"]
    study = planner.whatif(kernels, sensitivity=True, executor=here)
    for lever in study.sensitivity:
        (own,) = [finding for finding in study.findings if finding.target == lever.target]
        assert lever.share == pytest.approx(lever.saving / own.cost)


@pytest.mark.parametrize("seed", range(3))
def test_sensitivity_agrees_with_halving_each_entry(seed, random_kernel, on_two_units):
    kernel = random_kernel(seed, size=3)
    today = planner.plan(kernel, costs=on_two_units(kernel, seed) if seed else None)
    table = today.table
    faster = {key: {key: entry.cost / 2} for key, entry in table.entries.items()}
    faster |= {f"units.{u}": {u: 2 * size} for u, size in table.units.items() if seed}
    expected = {key: today.cost - today.replan(set=one).cost for key, one in faster.items()}
    levers = planner.whatif(today, sensitivity=True).sensitivity
    assert {x.key: x.saving for x in levers} == {k: x for k, x in expected.items() if x > 1e-9}
    assert [x.saving for x in levers] == sorted((x.saving for x in levers), reverse=True)
    for lever in levers:
        kept = today.reprice(set=faster[lever.key]).cost
        assert lever.keeping == pytest.approx(1 - kept / today.cost)


def test_an_entry_that_no_plan_uses_today_can_come_first():
    graph = planner.KernelBuilder("custom")
    x = graph.input("x", layout="rows")
    options = [{"name": by, "needs": by, "cost": cost} for by, cost in (("rows", 5), ("tiles", 0))]
    graph.effect("f", x, name="y", options=options)
    graph.conversion(x, "rows", "tiles", 6)
    levers = planner.whatif(graph.build(), sensitivity=True).sensitivity
    assert [(x.key, x.saving, x.keeping) for x in levers] == [
        ("y.rows", 2.5, 0.5),
        ("x.rows->tiles", 2, 0),
    ]


@pytest.fixture
def suite(tmp_path):
    folder = tmp_path / "suite"
    for name in ("one", "two"):
        (folder / name).mkdir(parents=True)
        shutil.copy(CONV, folder / name / "kernel.json")
    (folder / "one/case.json").write_text('{"entry": "k", "checks": {}}')
    planner.plan(planner.load(CONV)).save(folder / "one/plan.json")
    (folder / "two/lowered.mlir").write_text("func.func @k(%x: !pto.ptr<f32, ub>) {\n  return\n}\n")
    return folder


def test_a_suite_gives_a_table_a_sheet_and_a_plot(cli, suite, tmp_path):
    (tmp_path / "weights.csv").write_text("kernel,weight\n# hot\ntwo, 9\n")
    sheet, plot = tmp_path / "out.csv", tmp_path / "out.svg"
    status, out, err = cli(
        *("whatif", suite, "--without", "matrix-unit", "--sensitivity", "-j", 1),
        *("--weights", tmp_path / "weights.csv", "--weights", "one/kernel=2"),
        *("--csv", sheet, "--plot", plot),
    )
    assert (status, err) == (0, "")
    assert "2 kernels, weighted" in out
    assert f"1.174 one{os.sep}kernel.json" in out
    rows = list(csv.DictReader(io.StringIO(sheet.read_text())))
    assert sum(row["kind"] == "skipped" for row in rows) == 3
    first = next(row for row in rows if row["kind"] == "sensitivity")
    assert (first["key"], first["saving"]) == ("features.direct", str(11 * 29))
    assert ElementTree.parse(plot).getroot().tag.endswith("svg")


def test_a_batch_passes_over_json_that_is_no_graph(cli, suite):
    status, out, _ = cli("batch", suite / "one", "--json")
    assert (status, len(json.loads(out)["plans"])) == (0, 1)


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ("twoo=2", "did you mean two?"),
        ("two=-1", "must be from 0"),
        ("*=0", "every kernel has the weight 0"),
        (CONV, "conv_block.json:1:1: error: expected a kernel, a comma and its weight"),
    ],
)
def test_bad_weights_are_refused(cli, suite, weight, message):
    status, out, err = cli("whatif", suite, "--sensitivity", "--weights", weight)
    assert (status, out) == (2, "")
    assert message in err


def test_a_study_of_nothing_says_so(cli, suite):
    status, _, err = cli("whatif", suite / "two/lowered.mlir", "--sensitivity")
    assert (status, "nothing to plan" in err) == (2, True)


def test_studies_count_spills_as_a_plan_does(spilling):
    table = spilling.table
    study = planner.whatif(
        spilling, compare=replace(table, name="same"), sweep={"vsts": (1, 3)}, steps=2
    )
    (same,), (sweep,) = study.findings[0].scenarios, study.findings[0].sweeps
    assert same.cost == same.keeping == spilling.cost > spilling.bound
    for sample in sweep.samples:
        assert sample.keeping == spilling.reprice(set={"vsts": sample.at}).cost


def test_a_reshaped_plan_is_studied_on_other_machines_and_trips(tmp_path):
    kernel = planner.load("models/ascend/scale_rows.json")
    fresh = planner.plan(kernel)
    assert {made["name"] for made in fresh.functions[0].facts["reshapings"]} - {"pipelining"}
    fresh.save(tmp_path / "plan.json")
    roomy = fresh.table.with_settings({"machine.vector_registers": 64, "vmul": 3})
    for plan in (fresh, planner.load_plan(tmp_path / "plan.json", kernel)):
        (finding,) = planner.whatif(plan, compare=roomy, without="E2B").findings
        assert finding.scenarios[0].cost > finding.cost
        assert finding.scenarios[0].keeping >= finding.scenarios[0].cost
    (finding,) = planner.whatif(fresh, sweep={"trips.row": (32, 64)}, steps=2).findings
    assert finding.sweeps[0].samples[0].keeping == finding.cost


def test_lowered_code_is_skipped_even_if_it_spills(spilling):
    lowered = planner.loads(spilling.emit(), name="lowered")
    study = planner.whatif(lowered, sensitivity=True, set={"machine.vector_registers": 2})
    assert (study.findings, study.skipped) == ((), ("lowered",))
