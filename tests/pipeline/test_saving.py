import json
from pathlib import Path

import pytest

import planner

CONV = Path("models/custom/conv_block.json")


@pytest.fixture
def saved(cli, tmp_path):
    path = tmp_path / "plan.json"
    assert cli("plan", CONV, "--pin", "joined=NCHW", "--set", "image=4", "--save", path).status == 0
    return path


def test_a_saved_plan_keeps_its_table_and_its_terms(saved):
    plan = planner.load_plan(saved, planner.load(CONV))
    assert (plan.cost, plan.status) == (86, "optimal")
    assert plan.replan().emit() == plan.emit()


def test_the_kernel_may_move_and_be_indented_anew(cli, saved, tmp_path):
    moved = tmp_path / "moved.txt"
    moved.write_bytes(CONV.read_bytes().replace(b"\n  ", b"\r\n\t"))
    assert cli("emit", moved, "--plan", saved) == cli("emit", CONV, "--plan", saved)


def test_another_kernel_is_refused(cli, saved, tmp_path):
    other = tmp_path / "other.json"
    other.write_text(CONV.read_text().replace('"cost": 90', '"cost": 91'))
    status, out, err = cli("emit", other, "--plan", saved)
    assert (status, out) == (2, "")
    assert "belongs to another kernel" in err


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d.pop("saved"), "not a saved plan"),
        (lambda d: d.update(format=2), "format"),
        (lambda d: d["saved"]["pieces"][0]["choices"].pop(0), "do not compute the kernel"),
        (lambda d: d["saved"]["pieces"][0]["choices"].pop(), "do not compute the kernel"),
        (lambda d: d["saved"]["pieces"][0]["choices"].reverse(), "do not compute the kernel"),
        (lambda d: d["saved"]["pieces"][0]["choices"].append("magic"), "does not offer"),
        (lambda d: d["saved"]["keywords"].update(forbid=["planar"]), "given --forbid planar"),
        (lambda d: d["saved"]["table"].append("oops"), "not valid TOML"),
    ],
)
def test_an_edited_plan_is_refused(cli, saved, edit, message):
    document = json.loads(saved.read_text())
    edit(document)
    saved.write_text(json.dumps(document))
    status, out, err = cli("emit", CONV, "--plan", saved)
    assert (status, out) == (2, "")
    assert message in err


def test_only_prices_can_change(cli, saved):
    repriced = json.loads(cli("plan", CONV, "--plan", saved, "--set", "image=24", "--json").out)
    assert (repriced["cost"], repriced["status"]) == (106, "feasible")
    assert "--forbid cannot change" in cli("emit", CONV, "--plan", saved, "--forbid", "direct").err
