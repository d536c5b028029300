import json

import pytest

import planner
from tests.folders import MODELS
from tests.targets.ascend.timing.vpto_text import COPY, function, loop, scope, timed

SOFTMAX = MODELS / "ascend" / "softmax.pto"
EXTENDS = 'format = 1\nextends = "a5"\n'


@pytest.fixture
def vpto(tmp_path):
    path = tmp_path / "copy.mlir"
    path.write_text(function(loop(scope(COPY))))
    return path


@pytest.fixture(scope="module")
def plan():
    return planner.plan(planner.load(SOFTMAX))


def test_text_and_json(cli, vpto):
    text = cli("time", vpto, "--arg", "n=4").out
    assert "@f: 200 cycles" in text
    assert "a dependence chain" in text
    done = cli("time", vpto, "--json", "--forbid", "vlds")
    assert json.loads(done.out) == {"format": 1, "functions": [{"name": "f", "cycles": 800}]}
    assert "guessed to run 16 times" in done.err
    assert "--forbid is ignored" in done.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--arg n=1.5", "not a whole number"),
        ("--arg m=1", "no entry point has that integer argument"),
        ("--arg p=1", "no entry point has that integer argument"),
        ("--arg n=1 --arg arg1=2", "two different values"),
        (f"--arg n={1 << 64}", "does not fit index"),
        ("--arg n=9 --assume n<=8", "contradicts --assume"),
        ("--trips j=2", "no loop has that counter"),
    ],
)
def test_bad_options(cli, vpto, words, message):
    done = cli("time", vpto, *words.split())
    assert (done.status, message in done.err) == (2, True)


def test_other_targets_have_no_model(cli):
    assert "no cycle-level model" in cli("time", MODELS / "spyre" / "rmsnorm_2.json").err


def test_logical_code_takes_the_time_of_its_emitted_code(cli, plan, tmp_path):
    expected = planner.time(planner.loads(plan.emit()), arg={"rows": 20}).to_json()
    assert planner.time(plan, arg={"rows": 20}).to_json() == expected
    plan.save(tmp_path / "plan.json")
    for words in ((), ("--plan", tmp_path / "plan.json")):
        printed = cli("time", SOFTMAX, "--json", "--arg", "rows=20", *words).out
        assert json.loads(printed) == expected


def test_an_argument_is_found_after_a_vector_that_is_split():
    wide = "!pto.vmi.vreg<256xf32>"
    body = f"pto.vmi.store %v, %p[%c0] : {wide}, !pto.ptr<f32, ub>\n"
    kernel = planner.loads(function(loop(body)).replace("@f(", f"@f(%v: {wide}, "))
    (time,) = planner.time(kernel, arg={"n": 5}).functions
    assert (time._loops[0].trips, time.notes) == (5, ())


def test_the_report_has_a_timeline(plan):
    (time,) = planner.time(plan).functions
    page = planner.html_report(plan)
    assert f"{time.cycles} simulated cycles" in page
    assert f"bound by {time._loops[0].bound_by}" in page


def test_figures_are_inherited_and_saved(plan, tmp_path):
    path = tmp_path / "slow.toml"
    path.write_text(EXTENDS + "timing.scope_end.value = 112\ntiming.instructions.vsts.latency = 19")
    table = planner.load_table(path)
    assert timed(scope(COPY), costs=table).cycles == 50 + 100 + 10
    table.save(tmp_path / "whole.toml")
    assert planner.load_table(tmp_path / "whole.toml") == table
    plan.reprice(table).save(tmp_path / "plan.json")
    assert planner.load_plan(tmp_path / "plan.json", plan.kernel).table == table


def test_a_table_without_figures_takes_those_of_a5():
    time = timed(scope(COPY), costs="a5-count")
    assert time.cycles == 50
    assert time.notes == ("the table a5-count has no [timing], so the shipped a5's is used",)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("timing.queu.value = 3", "queue"),
        ("timing.queue.value = 0", "greater than or equal to 1"),
        ("timing.queue.value = 1001", "less than or equal to 1000"),
        ("timing.queue = 32", "value = "),
        ("timing.instructions.vexp.latncy = 3", "latency"),
        ("timing.instructions.vexp.ports = 3", "less than or equal to 2"),
        ("timing.instructions.vepx.latency = 3", "must give its unit, ports, interval"),
    ],
)
def test_bad_figures(tmp_path, line, message):
    (tmp_path / "bad.toml").write_text(EXTENDS + line)
    with pytest.raises(planner.InputError, match=message) as raised:
        planner.load_table(tmp_path / "bad.toml")
    assert raised.value.location.line == 3


def test_whatever_has_a_price_has_a_timing():
    table = planner.load_table("a5")
    names = {key.partition(".")[0] for key in table.entries}
    assert names - set(table._timing.instructions) == set()
