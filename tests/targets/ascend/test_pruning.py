"""Only cost prunes: what the rules leave out under some prices is offered under others."""

import random
import time

import pytest

import planner
from planner.costs.dominance import Dominance
from planner.costs.files import load_table
from planner.pipeline.basis import unpruned
from planner.pipeline.choosing import choose
from planner.targets.ascend.layouts.lanes import dense
from planner.targets.ascend.layouts.routing import routes
from planner.targets.ascend.rules.steps import inputs
from tests.targets.ascend.kernels import checked, instructions, kernel

ACCESSES = ("vlds", "vldsx2", "vsldb", "vldas", "vldus", "vgather2", "pset")
ACCESSES += ("vsts", "vstsx2", "vsstb", "vstus", "vstas", "vscatter")
NAMED = ("c", "d2", "d4", "bd2", "bd4", "ls2", "ls4", "gs8")


def copy(element="f32", lanes=64):
    body = f"""%v = vload %x[%c0] : *{element} -> <{lanes}x{element}>
    vstore %v, %y[%c0] : <{lanes}x{element}>, *{element}"""
    return kernel(f"%x: *{element}, %y: *{element}", body)


def drawn(draw):
    """A loop from one unknown offset to another, through a cast, a group's maximum or neither."""
    element, lanes = draw.choice(("f16", "f32")), draw.choice((64, 128, 256))
    vector, wide = f"<{lanes}x{element}>", f"<{lanes}xf32>"
    widen = "vcvt" if element == "f16" else "vabs"
    lines = [
        f"%all = create_mask %c{lanes} : index -> <{lanes}xpred>",
        f"scf.for %i = %c0 to %c1024 step %c{lanes} {{",
        "%in = arith.addi %i, %from : index",
        "%out = arith.addi %i, %to : index",
        f"%v = vload %x[%in] : *{element} -> {vector}",
        f"%w = {widen} %v : {vector} -> {wide}",
    ]
    if draw.random() < 0.5:
        groups = draw.choice((2, 4, 8))
        few, group = f"<{groups}xf32>", f"{{group = {groups}}}"
        lines.append(f"%top = vcmax %w, %all {group} : {wide}, <{lanes}xpred> -> {few}")
        lines.append(f"%each = vbrc %top {group} : {few} -> {wide}")
        lines.append(f"%r = vsub %w, %each : {wide}, {wide} -> {wide}")
    else:
        lines.append(f"%r = vneg %w : {wide} -> {wide}")
    lines += [f"vstore %r, %y[%out] : {wide}, *f32", "}"]
    return kernel(f"%x: *{element}, %y: *f32, %from: index, %to: index", "\n".join(lines))


def prices(draw):
    dear = {word: draw.choice((0, 3, 1000)) for word in draw.sample(ACCESSES, 4)}
    return {"costs": draw.choice(("a5", "a5-count")), "set": dear, "effort": "quick"}


@pytest.mark.parametrize(
    ("forbid", "used"),
    [
        (["vlds", "vldsx2", "vsldb"], "vldus"),
        (["vlds", "vldsx2", "vldus"], "vsldb"),
        (["vlds", "vldsx2", "vsldb", "vldus"], "vgather2"),
        (["vsts", "vstsx2", "vstus"], "vsstb"),
        (["vsts", "vstsx2", "vsstb", "vstus"], "vscatter"),
    ],
)
def test_an_aligned_access_has_every_fallback(forbid, used):
    first = planner.plan(copy(), costs="a5-count")
    for plan in (checked(copy(), forbid=forbid), first.replan(forbid=forbid)):
        assert instructions(plan.emit())[used] == 1
        assert not any(instructions(plan.emit())[name] for name in forbid)


@pytest.mark.parametrize("option", ["set", "surcharge"])
def test_a_dear_load_is_avoided_however_its_price_arrives(option):
    dear = {option: {"vlds": 1000, "vsldb": 1000, "vldsx2": 1000}}
    first = planner.plan(copy(), costs="a5-count")
    assert planner.plan(copy(), costs="a5-count", **dear).cost == first.replan(**dear).cost == 4


def test_the_last_mode_that_fits_is_offered_too():
    others = ["BRC_B8", "BRC_B16", "BRC_B32", "vlds.NORM", "E2B", "UNPK", "UNPK4", "DINTLV", "US"]
    assert '"BRC_BLK"' in checked(copy("f16", 1), forbid=[*others, "vsldb", "vldus"]).emit()


def test_a_sweep_finds_the_fallback():
    terms = {"costs": "a5-count", "forbid": ["vsldb", "vldsx2"]}
    (finding,) = planner.whatif(copy(), sweep={"vlds": (1, 9)}, **terms).findings
    assert [(change.at, change.cost) for change in finding.sweeps[0].changes] == [(2, 4)]


def test_a_search_over_prices_proposes_again_only_once():
    first = planner.plan(copy(), effort="quick")
    one, other = (first.replan(set={"vlds": cost})._basis.proposal for cost in (50, 60))
    assert one is other is not first._basis.proposal
    assert first.replan(set={"vldus": 50})._basis.proposal is first._basis.proposal


def test_what_is_offered_does_not_depend_on_earlier_prices():
    def offered(first):
        proposal = first.replan(set={"vlds": 50})._basis.proposal
        return [(c.lowering, c.instructions) for c in proposal.problem.candidates]

    fresh, used = (planner.plan(copy(), effort="quick") for _ in range(2))
    used.replan(set={"vlds": 50, "vsts": 50, "vsldb": 90})
    assert offered(used) == offered(fresh)


@pytest.mark.parametrize("seed", range(12))
def test_a_promise_never_raises_the_cost(seed):
    draw = random.Random(seed)
    source, terms = drawn(draw), prices(draw)
    promises = draw.sample(("%from % 16 == 0", "%to % 8 == 0", "%from % 2 == 0"), 3)
    plans = [planner.plan(source, assume=promises[:n], **terms) for n in range(4)]
    costs = [plan.cost for plan in plans]
    assert costs == sorted(costs, reverse=True)
    everything = choose(unpruned(plans[-1]._basis), time.monotonic())
    assert everything.cost == costs[-1]
    planner.verify(plans[-1])


@pytest.mark.parametrize("seed", range(8))
def test_no_pin_of_a_named_layout_beats_the_bound(seed):
    draw = random.Random(seed)
    source, terms = drawn(draw), {"effort": "quick"}
    terms["assume"] = ("%from % 16 == 0", "%to % 8 == 0")
    bound, value = planner.plan(source, **terms).bound, draw.choice("vwr")
    for layout in NAMED:
        assert planner.plan(source, pin={value: layout}, **terms).cost >= bound


@pytest.mark.parametrize("seed", range(4))
def test_selections_that_shuffles_beat_come_back_when_shuffles_are_dear(seed):
    source = drawn(random.Random(seed))
    dear = {"vintlv": 50, "vdintlv": 50, "vpack": 50, "vzunpack": 50}
    again = planner.plan(source, effort="quick", pin={"w": "d4"}).replan(set=dear)
    assert again.cost == choose(unpruned(again._basis), time.monotonic()).cost


def test_only_a_search_that_minds_latency_is_offered_a_beaten_selection():
    table, source, target = load_table("a5"), dense(128, 4), dense(128, 4, parts=2)

    def offered(**terms):
        dominance = Dominance(table, terms.pop("forbid", ()), {}, frozenset(), **terms)
        found = routes(source, inputs(0, 2), target, "f32", dominance, certain=True)
        return [route.name for route in found]

    assert offered() == ["interleave"]
    assert offered(minds_latency=True) == offered(forbid=["vdintlv"]) == ["interleave", "vselr"]
