import json
from pathlib import Path

import pytest

import planner
from planner.shipped import shipped


def option(name, needs, gives, cost):
    return {"name": name, "needs": needs, "gives": gives, "cost": cost}


def fan_out(users=3, **changes):
    options = [option("by-rows", ["rows"], "rows", 6), option("by-tiles", ["tiles"], "rows", 3)]
    graph = {
        "format": 1,
        "target": "custom",
        "inputs": [{"name": "x", "layout": "rows"}],
        "ops": [{"name": f"y{n}", "inputs": ["x"], "options": options} for n in range(users)],
        "conversions": [{"value": "x", "from": "rows", "to": "tiles", "cost": 5}],
        "outputs": [{"value": f"y{n}", "layout": "rows"} for n in range(users)],
    }
    return planner.loads(json.dumps(graph | changes, indent=1))


def test_a_published_graph_with_a_known_answer(corpus):
    plan = planner.plan(planner.load(corpus / "graphs/trainium-46-ops.json"))
    assert (plan.status, plan.cost, plan.bound) == ("optimal", 1498599, 1498599)


@pytest.mark.parametrize(("users", "cost", "conversions"), [(1, 6, 0), (2, 11, 1), (3, 14, 1)])
def test_a_conversion_is_paid_once(users, cost, conversions):
    plan = planner.plan(fan_out(users))
    assert (plan.cost, len(plan.functions[0].conversions)) == (cost, conversions)


def test_conversions_do_not_chain():
    hops = [("rows", "tiles"), ("tiles", "blocks")]
    kernel = fan_out(
        conversions=[{"value": "x", "from": a, "to": b, "cost": 1} for a, b in hops],
        outputs=[{"value": "x", "layout": "blocks"}],
    )
    with pytest.raises(planner.NoPlanError):
        planner.plan(kernel)


def test_a_free_input_takes_the_best_layout():
    plan = planner.plan(fan_out(inputs=[{"name": "x", "layout": "ANY"}]))
    assert (plan.cost, plan.functions[0].values[0].layout) == (9, "tiles")


def test_options_apply():
    assert planner.plan(fan_out(), forbid=["by-tiles"]).cost == 18
    assert planner.plan(fan_out(), set={"x.rows->tiles": 1}).cost == 10
    assert planner.plan(fan_out(), set={"by-rows": 1}).cost == 3


def test_the_schedule_has_each_step_after_what_it_needs():
    plan = planner.plan(planner.load(shipped("models") / "custom/conv_block.json"))
    assert plan.cost == 92
    assert json.loads(plan.emit())["schedule"] == [
        {"convert": "image", "from": "NCHW", "to": "NHWC"},
        {"compute": "features", "option": "matrix-unit"},
        {"compute": "joined", "option": "packed"},
        {"compute": "pooled", "option": "packed"},
        {"convert": "pooled", "from": "NHWC", "to": "NCHW"},
    ]


def test_a_layout_in_another_case_is_matched_with_a_warning():
    plan = planner.plan(fan_out(inputs=[{"name": "x", "layout": "ROWS"}]))
    assert plan.cost == 14
    assert "rows is read as ROWS" in str(plan.warnings[0])


def test_a_misspelt_layout_is_reported():
    kernel = fan_out(conversions=[{"value": "x", "from": "rows", "to": "tile", "cost": 5}])
    assert "did you mean tile?" in str(kernel.warnings[0])
    with pytest.raises(planner.InputError, match="did you mean rows"):
        fan_out(outputs=[{"value": "y0", "layout": "rws"}])


@pytest.mark.parametrize("key", ["gives", "to"])
def test_a_layout_that_is_given_misspelt_is_reported(key):
    text = Path("models/custom/conv_block.json").read_text()
    kernel = planner.loads(text.replace(f'"{key}": "NHWC"', f'"{key}": "NHWCC"', 1))
    assert [(notice.message, notice.hint) for notice in kernel.warnings] == [
        ("nothing in the graph reads the layout NHWCC", "did you mean NHWC?")
    ]


@pytest.mark.parametrize(("typed", "meant"), [("roqws", "rows"), ("anqy", "any")])
def test_a_misspelt_input_layout_is_refused(typed, meant):
    with pytest.raises(planner.InputError, match=f"did you mean {meant}"):
        fan_out(inputs=[{"name": "x", "layout": typed}])


def test_names_that_would_share_a_price_are_refused():
    ops = [
        {"name": "a", "options": [option("b.c", [], "rows", 1)]},
        {"name": "a.b", "options": [option("c", [], "rows", 2)]},
    ]
    with pytest.raises(planner.InputError, match=r"two prices would be named a\.b\.c"):
        planner.plan(fan_out(ops=ops, outputs=[]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([option("a", [], "rows", 1)], "a layout for each input"),
        ([option("a", ["rows"], "rows", 1)] * 2, "two options named a"),
        ([option("a", ["rows"], "rows", 1), option("b", ["rows"], None, 1)], "either every"),
        ([option("a", ["rows"], None, 1)], "y0 gives no result"),
        ([], "at least 1"),
        *(
            ([option("a", ["rows"], "rows", cost)], "cost")
            for cost in (-1, float("nan"), 1e99, "1")
        ),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(planner.InputError, match=message) as caught:
        fan_out(1, ops=[{"name": "y0", "inputs": ["x"], "options": options}])
    assert caught.value.location.line > 1
