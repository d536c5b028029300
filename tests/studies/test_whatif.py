import csv
import io
import json
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest

import planner
from planner.costs import Entry
from planner.studies.answers import answer_to

CONV = "models/custom/conv_block.json"


def only_sweep(subject, key, low, high, **keywords):
    study = planner.whatif(subject, sweep={key: (low, high)}, **keywords)
    assert not study.failures
    (sweep,) = study.findings[0].sweeps
    return sweep


def test_a_change_is_found_between_grid_points():
    sweep = only_sweep(CONV, "image", 0, 100, steps=2)
    assert [(c.at, c.before, c.after, c.cost, c.proved) for c in sweep.changes] == [
        (40, "today", "A", 108, True)
    ]
    assert all(segment.proved for segment in sweep.segments)
    assert (sweep.samples[-1].cost, sweep.samples[-1].keeping) == (108, 168)


@pytest.mark.parametrize(
    ("seed", "key"), list(enumerate(["tiles", "rows", "units.alu", "v1", "units.load", "rows"]))
)
def test_a_sweep_agrees_with_enumeration_everywhere(
    seed, key, random_kernel, on_two_units, every_plan
):
    kernel = random_kernel(seed, size=3)
    costs = on_two_units(kernel, seed) if seed else None
    plans = [plan for _, plan in every_plan(kernel, costs=costs)]
    today = planner.plan(kernel, costs=costs)
    sweep = only_sweep(today, key, 0.25, 30)
    for sample in sweep.samples:
        assert sample.cost == pytest.approx(
            min(p.reprice(set={key: sample.at}).cost for p in plans)
        )
        assert sample.keeping == pytest.approx(today.reprice(set={key: sample.at}).cost)
    for segment in sweep.segments:
        inside = [segment.low + (segment.high - segment.low) * n / 8 for n in range(1, 8)]
        prices = [[plan.reprice(set={key: x}).cost for plan in plans] for x in inside]
        best = [{i for i, cost in enumerate(row) if cost < min(row) + 1e-6} for row in prices]
        assert set.intersection(*best), "no one plan is best throughout the segment"
    for change in sweep.changes:
        below, above = (today.replan(set={key: change.at * f}) for f in (0.999, 1.001))
        assert below.emit() != above.emit()


def test_a_rising_stretch_on_several_units_is_not_called_proved(random_kernel, on_two_units):
    kernel = random_kernel(1)
    sweep = only_sweep(kernel, "v1", 0, 1000, costs=on_two_units(kernel, 1))
    assert not sweep.segments[-1].proved


def test_a_change_that_the_solver_did_not_prove_is_marked(cli, monkeypatch):
    def with_half_a_bound(basis, started):
        answer = answer_to(basis, started)
        return replace(answer, bound=answer.cost / 2, solved_best=False)

    monkeypatch.setattr("planner.studies.sweep.answer_to", with_half_a_bound)
    out = cli("whatif", CONV, "--sweep", "image=0..100").out
    assert "at image = 40 (not proved)" in out
    assert out.count("proved") == 1


def test_two_keys_give_a_sweep_for_each_value_of_the_second():
    study = planner.whatif(CONV, sweep={"image": (0, 100), "matrix-unit": (10, 100)}, steps=3)
    found = [(s.second_value, [c.at for c in s.changes]) for s in study.findings[0].sweeps]
    assert found == [(10, [70]), (55, [25]), (100, [])]


def test_scenarios_say_what_keeping_the_plan_would_cost():
    today = planner.plan(planner.load(CONV))
    slow = today.table.with_settings({"matrix-unit": 100})
    cheap = planner.CostTable(
        "cheap", {"t": 1}, {k: Entry(e.cost / 2, {"t": 1}) for k, e in today.table.entries.items()}
    )
    study = planner.whatif(today, compare=[slow, cheap], without=["matrix-unit", "pooled"])
    found = [
        (s.status, s.cost, s.keeping, bool(s.differences)) for s in study.findings[0].scenarios
    ]
    assert found == [
        ("optimal", 108, 152, True),
        ("optimal", 46, 46, False),
        ("optimal", 108, None, True),
        ("infeasible", None, None, True),
    ]


def test_a_tie_is_not_reported_as_a_change():
    graph = planner.KernelBuilder("custom")
    for name in ("tied", "forced"):
        options = [{"name": f"{name}-{n}", "gives": "rows", "cost": 1 + n} for n in range(2)]
        graph.op("make", name=name, options=options)
    today = planner.plan(graph.build(), set={"tied-0": 3})
    other = today.table.with_settings({"tied-0": 2, "forced-0": 9})
    (scenario,) = planner.whatif(today, compare=other).findings[0].scenarios
    assert scenario.differences == ("forced: forced-0 in rows -> forced-1 in rows",)


def test_forbid_alone_is_taken_as_the_question(cli):
    (finding,) = json.loads(cli("whatif", CONV, "--forbid", "matrix-unit", "--json").out)[
        "findings"
    ]
    assert (finding["cost"], finding["scenarios"][0]["cost"]) == (92, 108)


def test_a_folder_gives_a_table_a_sheet_and_a_plot_despite_one_bad_file(cli, tmp_path):
    folder = tmp_path / "kernels"
    folder.mkdir()
    shutil.copy(CONV, folder / "a $b$.json")
    (folder / "broken.json").write_text("{")
    (folder / "README.md").write_text("not a kernel")
    sheet, plot = tmp_path / "out.csv", tmp_path / "out.svg"
    status, out, err = cli(
        *("whatif", folder, "--sweep", "image=0..100", "--without", "direct"),
        *("--csv", sheet, "--plot", plot, "-j", 1),
    )
    assert status == 2
    assert "the plan changes from today to A at image = 40" in out
    assert "broken.json:1:2: error" in err
    rows = list(csv.DictReader(io.StringIO(sheet.read_text())))
    assert [(r["value"], r["cost"]) for r in rows if r["kind"] == "change"] == [("40", "108")]
    assert rows[-1]["kind"] == "failure"
    assert ElementTree.parse(plot).getroot().tag.endswith("svg")


def test_two_keys_are_plotted(tmp_path):
    study = planner.whatif(CONV, sweep={"image": (0, 100), "direct": (10, 100)}, steps=2)
    planner.study_plot(study, tmp_path / "regions.png")
    assert (tmp_path / "regions.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "nothing to study"),
        (("--sweep", "image=5"), "takes LOW..HIGH"),
        (("--sweep", "image=5..1"), "must rise"),
        (("--sweep", "image=0..inf"), "must be from 0"),
        (("--sweep", "imag=0..1"), "did you mean image?"),
        (("--sweep", "units.time=0..1"), "capacity must be at least"),
        (("--sweep", "a=0..1", "--sweep", "b=0..1", "--sweep", "c=0..1"), "at most two"),
        (("--sweep", "image=0..1", "--steps", 1), "from 2 to 100"),
        (("--sweep", "image=0..1", "--plot", "out.bmp"), "end the name in .svg"),
        (("--without", "drect"), "did you mean direct?"),
        (("--compare", "no-such-table"), "neither a shipped cost table nor a file"),
    ],
)
def test_a_bad_question_is_refused(cli, arguments, message):
    status, out, err = cli("whatif", CONV, *arguments)
    assert (status, out) == (2, "")
    assert message in err
