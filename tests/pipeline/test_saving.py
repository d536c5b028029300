import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

import planner
from planner.costs import Instruction
from planner.pipeline import saving
from planner.targets.registry import target_named
from tests.released import corrections

CONV = Path("models/custom/conv_block.json")
FP4 = Path("models/ascend/fp4_dequant.pto")
MODELS = [CONV, FP4, Path("models/spyre/layernorm.json"), Path("models/memref/embedding.mlir")]
FIRST = Path("tests/released/679b4e7")


@pytest.fixture
def saved(cli, tmp_path):
    path = tmp_path / "plan.json"
    assert cli("plan", CONV, "--pin", "joined=NCHW", "--set", "image=4", "--save", path).status == 0
    return path


def rewrite(path, edit):
    document = json.loads(path.read_text())
    edit(document)
    path.write_text(json.dumps(document))


def test_a_saved_plan_keeps_its_table_and_its_terms(saved):
    plan = planner.load_plan(saved, planner.load(CONV))
    assert (plan.cost, plan.status) == (86, "optimal")
    assert plan.replan().emit() == plan.emit()


@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.stem)
def test_a_saved_plan_emits_and_reprices_with_no_rules_at_all(model, tmp_path, monkeypatch):
    kernel = planner.load(model)
    plan = planner.plan(kernel)
    used = next(step.instructions[0] for step in plan.functions[0].steps if step.instructions)
    settings = {plan.table.key(Instruction(used.split()[0], tuple(used.split()[1:]))): 1000}
    text, dearer = plan.emit(), plan.reprice(set=settings)
    plan.save(tmp_path / "plan.json")
    for method in ("propose", "emit"):
        monkeypatch.setattr(type(target_named(kernel.target)), method, None)
    again = planner.load_plan(tmp_path / "plan.json", kernel)
    assert (again.emit(), again.to_json(), again.warnings) == (text, plan.to_json(), plan.warnings)
    assert dearer.cost > plan.cost
    repriced = again.reprice(set=settings)
    assert (repriced.cost, repriced.status) == (pytest.approx(dearer.cost), "feasible")
    assert repriced.functions[0].steps == dearer.functions[0].steps
    assert repriced.functions[0].loads == pytest.approx(dearer.functions[0].loads)


def test_a_plan_that_is_not_the_best_is_explained_as_it_was_saved(tmp_path):
    kernel = planner.load(FP4)
    third = planner.best_plans(kernel, 3)[2]
    third.save(tmp_path / "plan.json")
    again = planner.load_plan(tmp_path / "plan.json", kernel)
    assert again.emit() == third.emit() != planner.plan(kernel).emit()
    assert dict(again.graph.nodes(data="layout")) == dict(third.graph.nodes(data="layout"))


def test_the_kernel_may_move_and_be_indented_anew(cli, saved, tmp_path):
    moved = tmp_path / "moved.txt"
    moved.write_bytes(CONV.read_bytes().replace(b"\n  ", b"\r\n\t"))
    assert cli("emit", moved, "--plan", saved) == cli("emit", CONV, "--plan", saved)


def test_a_comment_may_be_edited_and_the_lines_follow(tmp_path):
    plan = planner.plan(planner.load(FP4))
    plan.save(tmp_path / "plan.json")
    edited = planner.loads("// Two more\n// lines.\n" + FP4.read_text().replace("// ", "// the "))
    again = planner.load_plan(tmp_path / "plan.json", edited)
    assert again.emit() == plan.emit()
    lines = [[step.line for step in p.functions[0].steps if step.line] for p in (plan, again)]
    assert [line + 2 for line in lines[0]] == lines[1]


@pytest.mark.parametrize(
    ("model", "old", "new"),
    [
        (CONV, '"cost": 90', '"cost": 91'),
        (FP4, "vmi.vmul", "vmi.vadd"),
        (FP4, "constant 32 :", "constant 64 :"),
    ],
)
def test_another_kernel_is_refused(model, old, new, tmp_path):
    planner.plan(planner.load(model)).save(tmp_path / "plan.json")
    assert old in model.read_text()
    with pytest.raises(planner.InputError, match="belongs to another kernel"):
        planner.load_plan(
            tmp_path / "plan.json", planner.loads(model.read_text().replace(old, new))
        )


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d.pop("saved"), "not a saved plan"),
        (lambda d: d.update(format=3), "from a later version"),
        (lambda d: d["saved"]["code"].pop(3), "have been edited"),
        (lambda d: d["saved"]["charges"][0].reverse(), "have been edited"),
        (lambda d: d["functions"][0]["steps"].pop(), "have been edited"),
        (lambda d: d["saved"]["keywords"].update(forbid=["planar"]), "given --forbid planar"),
        (lambda d: d["saved"]["keywords"].update(forbdi=[]), "did you mean forbid?"),
        (lambda d: d["saved"]["table"].append("oops"), "not valid TOML"),
    ],
)
def test_an_edited_plan_is_refused(cli, saved, edit, message):
    rewrite(saved, edit)
    status, out, err = cli("emit", CONV, "--plan", saved)
    assert (status, out) == (2, "")
    assert message in err


def test_only_prices_can_change(cli, saved):
    repriced = json.loads(cli("plan", CONV, "--plan", saved, "--set", "image=24", "--json").out)
    assert (repriced["cost"], repriced["status"]) == (106, "feasible")
    assert "--forbid cannot change" in cli("emit", CONV, "--plan", saved, "--forbid", "direct").err


@pytest.mark.parametrize("is_wrong", [False, True])
def test_a_later_version_corrects_only_code_that_it_finds_wrong(is_wrong, tmp_path, monkeypatch):
    kernel, path = planner.load(FP4), tmp_path / "plan.json"
    plan = planner.plan(kernel, forbid=["E2B"])
    right = plan.emit()
    then = right.replace("pto.vmul", "pto.vadd") if is_wrong else f"// As it was then.\n{right}"
    with monkeypatch.context() as patch:
        patch.setattr(planner.Plan, "emit", lambda _: then)
        plan.save(path)
    monkeypatch.setattr(saving, "VERSION", "9.0")
    again = planner.load_plan(path, kernel)
    assert again.emit() == (right if is_wrong else then)
    assert any(w.message.startswith("corrected: ") for w in again.warnings) == is_wrong


def later_rules(monkeypatch, target, change):
    """As a later version might propose."""
    kind = type(target_named(target))
    propose = kind.propose

    def changed(self, kernel, options):
        proposal = propose(self, kernel, options)
        candidates = change(list(proposal.problem.candidates))
        return replace(proposal, problem=replace(proposal.problem, candidates=candidates))

    monkeypatch.setattr(kind, "propose", changed)


def added_to_and_reordered(candidates):
    """Each step gains a rival that no old table prices, and one that does all its work twice."""
    steps = [c for c in candidates if c.op and c.instructions]
    candidates += [replace(c, instructions=(Instruction("brand_new"),)) for c in steps]
    candidates += [replace(c, instructions=c.instructions * 2) for c in steps]
    random.Random(0).shuffle(candidates)
    return candidates


@pytest.mark.parametrize("path", sorted(FIRST.glob("*/kernel.*")), ids=lambda p: p.parent.name)
def test_a_release_outlasts_added_and_reordered_candidates(path, monkeypatch):
    kernel = planner.load(path)
    later_rules(monkeypatch, kernel.target, added_to_and_reordered)
    for saved in path.parent.glob("*.plan.json"):
        stored, plan = json.loads(saved.read_text()), planner.load_plan(saved, kernel)
        assert corrections.of(plan) == corrections.expected(saved)
        if corrections.of(plan):
            continue
        assert plan.cost == pytest.approx(stored["cost"])
        assert plan.to_json()["functions"][0]["values"] == stored["functions"][0]["values"]
    if kernel.target != "custom":
        assert planner.verify(plan).runs
        old_table = planner.plan(kernel, costs=FIRST / f"{kernel.target}.toml")
        assert any("no price for brand_new" in w.message for w in old_table.warnings)


def test_a_first_format_plan_outlasts_renamed_lowerings(monkeypatch):
    case = FIRST / "ascend-fp4_dequant"
    later_rules(monkeypatch, "ascend", lambda old: [replace(c, lowering="new") for c in old])
    plan = planner.load_plan(case / "no-e2b.plan.json", planner.load(case / "kernel.pto"))
    assert plan.cost == json.loads((case / "no-e2b.plan.json").read_text())["cost"]


def test_a_first_format_plan_that_the_rules_now_refuse_is_corrected(monkeypatch):
    case = FIRST / "ascend-fp4_dequant"
    later_rules(monkeypatch, "ascend", lambda old: [c for c in old if "E2B" not in c.lowering])
    plan = planner.load_plan(case / "default.plan.json", planner.load(case / "kernel.pto"))
    assert plan.warnings[0].message.startswith("corrected: the saved pto.vmi.vload of %scale is")
    assert planner.verify(plan).runs
