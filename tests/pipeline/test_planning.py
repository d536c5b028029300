import dataclasses
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import planner
from planner.pipeline.conflicts import minimal
from planner.targets.custom.target import Custom


@pytest.fixture(scope="module")
def conv():
    return planner.load("models/custom/conv_block.json")


def layouts(plan):
    return {value.name: value.layout for value in plan.functions[0].values}


@pytest.mark.parametrize(
    ("keywords", "cost", "layout"),
    [
        ({}, 92, "NHWC"),
        ({"pin": {"%features": "NCHW"}}, 108, "NCHW"),
        ({"prefer": {"features": "NCHW"}}, 108, "NCHW"),
        ({"forbid": "matrix-unit"}, 108, "NCHW"),
        ({"set": {"direct": np.int64(10)}}, 28, "NCHW"),
        ({"surcharge": {"matrix-unit": 10}}, 102, "NHWC"),
        ({"surcharge": {"matrix-unit": 20}}, 108, "NCHW"),
        ({"surcharge": {"image=NHWC": 20}}, 108, "NCHW"),
        ({"surcharge": {"features=NHWC": 20}}, 108, "NCHW"),
    ],
)
def test_the_terms_of_a_call_steer_that_call_alone(conv, keywords, cost, layout):
    first = planner.plan(conv)
    for plan in (planner.plan(conv, **keywords), first.replan(**keywords)):
        assert (plan.cost, plan.status, layouts(plan)["features"]) == (cost, "optimal", layout)
    assert first.replan().cost == 92


def test_a_surcharge_is_reported_apart(conv):
    assert planner.plan(conv, surcharge={"matrix-unit": 10}).functions[0].surcharge == 10


def test_a_preference_that_no_plan_has_is_dropped_with_a_warning(conv):
    plan = planner.plan(conv, prefer={"features": "NCHW"}, forbid=["direct"])
    assert plan.cost == 92
    assert "--prefer features=NCHW is dropped" in plan.warnings[0].message


def test_new_prices_need_no_new_analysis(conv, monkeypatch):
    plan = planner.plan(conv, pin={"joined": "NCHW"})
    monkeypatch.setattr(Custom, "propose", None)
    again = plan.replan(set={"direct": 1}, forbid=["packed"])
    assert (again.cost, layouts(again)["joined"]) == (19, "NCHW")


def test_repricing_keeps_the_choices_and_claims_no_bound(conv):
    plan = planner.plan(conv, set={"image": 14})
    dearer = plan.reprice(set={"matrix-unit": 100})
    assert (dearer.cost, dearer.status, dearer.bound) == (142, "feasible", 0)
    assert dearer.emit() == plan.emit()
    lacking = dataclasses.replace(plan.table, forbidden=("matrix-unit",))
    with pytest.raises(planner.NoPlanError, match="ban on matrix-unit"):
        plan.reprice(lacking)


def test_a_conflict_names_only_the_demands_that_clash(conv):
    with pytest.raises(planner.ConflictError) as caught:
        planner.plan(conv, pin={"pooled": "NCHW", "features": "NCHW"}, forbid=["direct", "packed"])
    assert caught.value.demands == ("--forbid direct", "--pin features=NCHW")
    assert pickle.loads(pickle.dumps(caught.value)).demands == caught.value.demands


def test_a_conflict_includes_the_layouts_that_the_source_writes(conv):
    with pytest.raises(planner.ConflictError) as caught:
        planner.plan(conv, pin={"features": "NHWC"}, forbid=["image"])
    assert caught.value.demands == (
        "--forbid image",
        "--pin features=NHWC",
        "the layout NCHW of %image (line 6)",
    )


@pytest.mark.parametrize("needed", [set(), {0}, {10}, {2, 3, 9}, set(range(11))])
def test_minimal_keeps_exactly_what_is_needed(needed):
    assert minimal(range(11), needed.issubset) == sorted(needed)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"pins": {}}, "did you mean pin"),
        ({"pin": ["features=NCHW"]}, "takes a dictionary"),
        ({"forbid": [3]}, "forbid takes strings, not int"),
        ({"assume": 3}, "assume takes a list of strings"),
        ({"stagger": "abc"}, "stagger takes lane numbers"),
        ({"function": 3}, "function takes a name"),
        ({"costs": 3}, "costs takes a name, a path or a table"),
        ({"assume_aligned": "no"}, "takes True or False"),
        ({"precision": "relax"}, "did you mean relaxed"),
        ({"time_limit": float("nan")}, "0 or more seconds"),
        ({"surcharge": {"direct": -1}}, "must be from 0"),
        ({"surcharge": {"drect": 1}}, "did you mean direct"),
    ],
)
def test_a_bad_keyword_is_refused(conv, keywords, message):
    with pytest.raises(planner.InputError, match=message):
        planner.plan(conv).replan(**keywords)


@pytest.mark.parametrize(
    "call",
    [
        lambda plan: planner.plan("kernel.pto"),
        lambda plan: planner.verify("kernel.pto"),
        lambda plan: planner.verify(plan, seed=-1),
        lambda plan: planner.verify(plan, emitted=Path("kernel.pto")),
        lambda plan: planner.verify(plan, inputs=[1]),
        lambda plan: planner.run(plan, {}),
        lambda plan: planner.loads(Path("kernel.pto")),
        lambda plan: planner.load(plan.kernel.source.name, limits={"ops": 1}),
        lambda plan: planner.plan_many([3]),
    ],
)
def test_an_argument_of_the_wrong_kind_is_refused(conv, call):
    with pytest.raises(planner.InputError, match=r"takes|needed|must be"):
        call(planner.plan(conv))


def test_threads_that_share_a_plan_get_their_own_answers(conv):
    plan = planner.plan(conv)
    with ThreadPoolExecutor(8) as pool:
        costs = list(pool.map(lambda price: plan.replan(set={"direct": price}).cost, range(60, 90)))
    assert costs == [min(92, price + 18) for price in range(60, 90)]


def test_every_public_name_can_be_imported():
    assert all(getattr(planner, name) for name in (*planner.__all__, "algebra"))
    with pytest.raises(AttributeError):
        _ = planner.nothing


@pytest.mark.parametrize("is_running", [True, False])
def test_the_collector_is_left_as_it_was_found(is_running):
    kernel = planner.load("models/custom/conv_block.json")
    (gc.enable if is_running else gc.disable)()
    try:
        planner.plan(kernel).emit()
        with pytest.raises(planner.InputError):
            planner.plan(kernel, pin={"nothing": "NCHW"})
        assert gc.isenabled() == is_running
    finally:
        gc.enable()
