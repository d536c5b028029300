import copy
import json
import math

import networkx as nx
import pytest

import planner
from examples.resnet import RULES, resnet


def listed(net):
    """The same graph with every option and conversion written out."""
    net, conversions = copy.deepcopy(net), []
    del net.graph["rules"]
    for name, node in net.nodes(data=True):
        elements = math.prod(node["shape"])
        for rule in RULES["conversions"]:
            ends = {"value": name, "from": rule["from"], "to": rule["to"]}
            conversions.append({**ends, "cost": rule["per_element"] * elements})
        if "op" in node:
            work = node.pop("work", elements)
            node["options"] = [
                {
                    "name": option["name"],
                    "needs": [option["needs"]] * net.in_degree(name),
                    "gives": option["gives"],
                    "cost": option["per_element"] * work,
                }
                for option in RULES["ops"][node["op"]]
            ]
    net.graph["conversions"] = conversions
    return net


def test_rules_give_the_plan_that_listing_gives():
    net = resnet()
    by_rule, by_list = (planner.plan(planner.from_networkx(g)) for g in (net, listed(net)))
    assert len(by_rule.functions[0].steps) == 174
    assert (by_rule.status, by_rule.warnings) == ("optimal", ())
    assert by_rule.cost == pytest.approx(by_list.cost)
    assert len(by_rule.functions[0].conversions) > 2
    assert len(by_rule.table.entries) == 27


def small(rules=None, relu=None, **members):
    options = [{"name": "tiled", "needs": "tiles", "gives": "tiles", "per_element": 2}]
    conversions = [{"from": "rows", "to": "tiles", "per_element": 0.5}]
    graph = {
        "format": 1,
        "target": "custom",
        "rules": {"ops": {"relu": options}, "conversions": conversions} | (rules or {}),
        "inputs": [{"name": "x", "layout": "rows", "shape": [4, 5]}],
        "ops": [{"name": "y", "op": "relu", "inputs": ["x"], "shape": [4, 5]} | (relu or {})],
    }
    return planner.loads(json.dumps(graph | members, indent=1))


def test_a_rule_is_one_entry_and_its_plan_can_be_saved(tmp_path):
    plan = planner.plan(small())
    assert plan.cost == 20 * 2.5
    assert plan.replan(set={"rows->tiles": 1, "relu.tiled": 3}).cost == 20 * 4
    plan.save(tmp_path / "plan.json")
    assert planner.load_plan(tmp_path / "plan.json", small()).reprice(set={"tiled": 0}).cost == 10


def test_what_is_listed_replaces_the_rule():
    dear = {"value": "x", "from": "rows", "to": "tiles", "cost": 99}
    assert planner.plan(small(conversions=[dear])).cost == 139
    own = {"name": "own", "needs": "rows", "gives": "rows", "cost": 500}
    assert planner.plan(small(relu={"options": [own]})).cost == 500
    assert planner.plan(small(relu={"work": 100})).cost == 210


def test_a_rule_without_a_result_makes_no_output():
    rules = {"ops": {"store": [{"name": "plain", "needs": "rows", "cost": 3}]}}
    net = nx.DiGraph([("x", "y")], rules=rules)
    net.nodes["y"]["op"] = "store"
    graph = planner.KernelBuilder("custom", rules=rules)
    graph.effect("store", graph.input("x"), name="y")
    assert planner.plan(planner.from_networkx(net)).cost == planner.plan(graph.build()).cost == 3


def test_a_misspelt_layout_in_a_rule_is_reported():
    rules = {"conversions": [{"from": "rows", "to": "tile", "cost": 1}]}
    assert "did you mean tiles?" in [notice.hint for notice in small(rules).warnings]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"relu": {"op": "rleu"}}, "did you mean relu"),
        ({"relu": {"shape": None}}, "y is priced for each element, so it needs a shape"),
        ({"relu": {"shape": [10**9] * 40}}, "come to over"),
        ({"inputs": [{"name": "x", "layout": "rows", "shape": [-1]}]}, "x is priced for each"),
        ({"rules": {"conversions": [{"from": "a", "to": "b"}]}}, 'either "cost" or "per_element"'),
        ({"rules": {"conversions": [{"from": "a", "to": "b", "cost": 1}] * 2}}, "two prices"),
        ({"rules": {"ops": {"relu": [{"name": "a", "cost": 1}]}}}, "each input of y"),
    ],
)
def test_bad_rules_are_refused_where_they_stand(changes, message):
    with pytest.raises(planner.InputError, match=message) as caught:
        small(**changes)
    assert caught.value.location.line > 1
