"""Each folder here is a release: its public names, its cost tables, and plans that it saved."""

import json
from pathlib import Path

import pytest

import planner
from tests.released import corrections, surface

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.txt"))
KERNELS = [path for release in RELEASES for path in sorted(release.glob("*/kernel.*"))]


def case_name(path):
    return f"{path.parents[1].name}/{path.parent.name}"


def layouts(document):
    functions = document["functions"]
    return {(f["name"], v["name"], v["layout"]) for f in functions for v in f["values"]}


def saved_plans(kernel_path):
    paths = sorted(kernel_path.parent.glob("*.plan.json"))
    assert paths
    return paths


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_every_public_name_remains(release):
    offered = {*surface.python_names(), *surface.command_names()}
    for path in release.glob("*/kernel.*"):
        kernel = planner.load(path)
        document = planner.plan(kernel).to_json()
        offered.update(surface.json_names(f"JSON of a {kernel.target} plan", document))
        for saved in saved_plans(path):
            document = planner.load_plan(saved, kernel).to_json()
            offered.update(surface.json_names(f"JSON of a {kernel.target} plan", document))
    promised = (release / "surface.txt").read_text().splitlines()
    assert [name for name in promised if name not in offered] == []


@pytest.mark.parametrize("path", KERNELS, ids=case_name)
def test_a_saved_plan_opens_whole(path):
    kernel, verified = planner.load(path), set()
    for saved in saved_plans(path):
        stored, plan = json.loads(saved.read_text()), planner.load_plan(saved, kernel)
        assert corrections.of(plan) == corrections.expected(saved)
        if not corrections.of(plan):
            assert layouts(plan.to_json()) == layouts(stored)
            assert plan.cost == pytest.approx(stored["cost"])
        # Several tables often gave one text, and verifying it takes most of this test's time.
        if kernel.target != "custom" and plan.emit() not in verified:
            assert planner.verify(plan).runs
            verified.add(plan.emit())


@pytest.mark.parametrize("path", KERNELS, ids=case_name)
def test_a_full_cost_table_still_plans(path):
    kernel = planner.load(path)
    table = path.parents[1] / f"{kernel.target}.toml"
    plan = planner.plan(kernel, costs=table if table.exists() else None, effort="quick")
    assert plan.status == "optimal"
    assert plan.replan(effort="full").emit()
