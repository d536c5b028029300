"""Only cost prunes: what the rules leave out under some prices is offered under others."""

import random
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pytest

import planner
from planner.costs import Instruction
from planner.costs.dominance import Dominance, Pruning
from planner.costs.files import load_table
from planner.errors import NoPlanError
from planner.pipeline.basis import unpruned
from planner.pipeline.choosing import choose
from planner.targets.ascend.layouts.lanes import dense, repeated, slotted
from planner.targets.ascend.layouts.routing import routes
from planner.targets.ascend.propose.conversions import Conversions
from planner.targets.ascend.rules.steps import inputs
from tests.targets.ascend.check import generator
from tests.targets.ascend.kernels import checked, instructions, kernel, layouts

ACCESSES = ("vlds", "vldsx2", "vsldb", "vldas", "vldus", "vgather2", "pset")
ACCESSES += ("vsts", "vstsx2", "vsstb", "vstus", "vstas", "vscatter")
NAMED = ("c", "d2", "d4", "bd2", "bd4", "ls2", "ls4", "gs8")


def copy(element="f32", lanes=64):
    body = f"""%v = vload %x[%c0] : *{element} -> <{lanes}x{element}>
    vstore %v, %y[%c0] : <{lanes}x{element}>, *{element}"""
    return kernel(f"%x: *{element}, %y: *{element}", body)


def drawn(draw, lengths=(64, 128, 256)):
    """A loop from one unknown offset to another, through a cast, a group's maximum or neither."""
    element, lanes = draw.choice(("f16", "f32")), draw.choice(lengths)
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
@pytest.mark.parametrize("lengths", [(64, 128, 256), (16, 32, 48, 96)], ids=["whole", "part"])
def test_no_pin_of_a_named_layout_beats_the_bound(lengths, seed):
    draw = random.Random(seed)
    source, terms = drawn(draw, lengths), {"effort": "quick"}
    terms["assume"] = ("%from % 16 == 0", "%to % 8 == 0")
    bound, value = planner.plan(source, **terms).bound, draw.choice("vwr")
    for layout in NAMED:
        assert planner.plan(source, pin={value: layout}, **terms).cost >= bound


@pytest.mark.parametrize("seed", range(16))
def test_no_pin_beats_the_bound_of_a_generated_kernel(seed):
    """Of a few kernels in a hundred this is not true: docs/ascend.md has the limits."""
    draw = random.Random(seed)
    source = planner.loads(generator.kernel(draw, lanes=128))
    plan = planner.plan(source, effort="quick")
    value = draw.choice(sorted(layouts(plan)))
    for layout in NAMED:
        with suppress(NoPlanError):  # The value's type may fix another layout.
            assert planner.plan(source, pin={value: layout}, effort="quick").cost >= plan.bound


TWO_IN_THREE = ", ".join("true" if lane % 3 < 2 else "false" for lane in range(128))
FIRST_BLOCKS = ", ".join("true" if lane % 16 < 8 else "false" for lane in range(256))
ONCE_BEATEN = {
    "short mask that repeats": (
        "bd4",
        """%m = create_group_mask %c3 {num_groups = 8, group_size = 4} : index -> <32xpred>
        %v = vload %f[%c0] : *f32 -> <32xf32>
        vstore %v, %g[%c0], %m : <32xf32>, *f32, <32xpred>""",
    ),
    "unread blocks": (
        "bd2",
        f"""%m = "pto.vmi.constant_mask"() {{value = dense<[{FIRST_BLOCKS}]> : tensor<256xi1>}}
          : () -> (<256xpred>)
        %a = vload %f[%c0] : *f32 -> <256xf32>
        %v = vexp %a : <256xf32> -> <256xf32>
        %s = vcmax %v, %m : <256xf32>, <256xpred> -> <1xf32>
        vstore %s, %g[%c0] : <1xf32>, *f32""",
    ),
    "four levels of shuffles": (
        "d2",
        """%a = vload %u[%n] : *ui32 -> <64xui32>
        %v = vcvt %a {saturate = "NOSAT"} : <64xui32> -> <64xui8>
        %w = pto.vmi.ensure_layout %v : <64xui8> -> <64xui8, #pto.vmi.layout<deinterleaved = 4>>
        return %w : <64xui8, #pto.vmi.layout<deinterleaved = 4>>""",
    ),
    "gathered scales": (
        "d4",
        """%v = vload %h[%n], %c3 {dist_mode = "brc", group = 16} : *f16 -> <64xf16>
        %w = vcvt %v : <64xf16> -> <64xf32>
        vstore %w, %g[%c0] : <64xf32>, *f32""",
    ),
    "blended splats": (
        "ls2",
        """%v = vload %h[%n], %c3 {dist_mode = "brc", group = 4} : *f16 -> <128xf16>
        %w = vabs %v : <128xf16> -> <128xf16>
        return %w : <128xf16>""",
    ),
    "mask of wider lanes": (
        "ls2",
        """%m = create_mask %c6 : index -> <6xpred>
        %v = vload %h[%c0] : *f16 -> <6xf16>
        %w = vcmp %v, %v, %m {cmp = "lt"} : <6xf16>, <6xf16>, <6xpred> -> <6xpred>
        return %w : <6xpred>""",
    ),
    "groups of 25": (
        "d2",
        """%v = vload %f[%n] : *f32 -> <4xf32>
        %w = vbrc %v {group = 4} : <4xf32> -> <100xf32>
        vstore %w, %g[%c0] : <100xf32>, *f32""",
    ),
    "merged splats": (
        "d2",
        """%s = vbrc %x : f16 -> <2xf16>
        %t = "pto.vmi.channel_merge"(%s, %s) : (<2xf16>, <2xf16>) -> (<4xf16>)
        %e = "pto.vmi.shuffle"(%t) {indices = array<i64: 0, 1, 2, 3, 0, 1, 2, 3>}
          : (<4xf16>) -> (<8xf16>)
        %a = vload %h[%c0] : *f16 -> <8xf16>
        %v = vadd %a, %e : <8xf16>, <8xf16> -> <8xf16>
        return %v : <8xf16>""",
    ),
    "converted ramp": (
        "c",
        """%v = vci %k {order = "ASC"} : i8 -> <6xi8>
        %w = vcvt %v : <6xi8> -> <6xui32>
        vstore %w, %u[%c0] : <6xui32>, *ui32""",
    ),
    "scattered bytes": (
        "ls2",
        """%v = vload %b[%c0] : *ui8 -> <16xui8>
        vstore %v, %b[%c64], %c3 {group = 16} : <16xui8>, *ui8""",
    ),
    "a register for each lane": (
        "d2",
        """%a = vload %h[%n] : *f16 -> <2xf16>
        %v = vabs %a : <2xf16> -> <2xf16>
        %w = vcvt %v : <2xf16> -> <2xf32>
        vstore %w, %g[%c1], %c3 {group = 2} : <2xf32>, *f32""",
    ),
    "mask that repeats in a range": (
        "gs8",
        """%m = create_group_mask %c2 {num_groups = 25, group_size = 4} : index -> <100xpred>
        %v = vload %h[%c0] : *f16 -> <100xf16>
        %s = vcmax %v, %m {group = 2} : <100xf16>, <100xpred> -> <2xf16>
        vstore %s, %out[%c0] : <2xf16>, *f16""",
    ),
    "half a register": (
        "ls2",
        """%a = vload %h[%c0] : *f16 -> <64xf16>
        %v = vabs %a : <64xf16> -> <64xf16>
        vstore %v, %out[%c0] : <64xf16>, *f16""",
    ),
    "mask of no pattern": (
        "gs8",
        f"""%m = "pto.vmi.constant_mask"() {{value = dense<[{TWO_IN_THREE}]> : tensor<128xi1>}}
          : () -> (<128xpred>)
        %v = vload %f[%c0] : *f32 -> <128xf32>
        vstore %v, %g[%c0], %m : <128xf32>, *f32, <128xpred>""",
    ),
    "gather of every eighth": (
        "ls4",
        """%m = create_mask %c128 : index -> <128xpred>
        %zero = arith.constant 0 : i32
        %eight = arith.constant 8 : i32
        %lane = vci %zero {order = "ASC"} : i32 -> <128xi32>
        %step = vbrc %eight : i32 -> <128xi32>
        %at = vmul %lane, %step : <128xi32>, <128xi32> -> <128xi32>
        %v = vgather %f, %at, %m : *f32, <128xi32>, <128xpred> -> <128xf32>
        vstore %v, %g[%c0] : <128xf32>, *f32""",
    ),
    "ramp of no formula": (
        "ls4",
        """%first = arith.constant 5 : i16
        %v = vci %first {order = "ASC", group = 8} : i16 -> <192xi16>
        return %v : <192xi16>""",
    ),
    "deinterleave of short vectors": (
        "d2",
        """%m = create_mask %c128 : index -> <128xpred>
        %v = vload %b[%n] : *ui8 -> <128xui8>
        %w = vload %b[%c1] : *ui8 -> <128xui8>
        %even, %odd = vdintlv %v, %w, %m
          : <128xui8>, <128xui8>, <128xpred> -> <128xui8>, <128xui8>
        vstore %odd, %b[%c513] : <128xui8>, *ui8""",
    ),
    "groups of two blocks in one register": (
        "d2",
        f"""%m = "pto.vmi.constant_mask"() {{value = dense<[{TWO_IN_THREE}]> : tensor<128xi1>}}
          : () -> (<128xpred>)
        %v = vload %brain[%c0] : *bf16 -> <128xbf16>
        %s = vcmin %v, %m {{group = 4}} : <128xbf16>, <128xpred> -> <4xbf16>
        return %s : <4xbf16>""",
    ),
    "rows that no shuffle gives": (
        "bd2",
        """%a = vload %short[%c0] : *ui16 -> <128xui16>
        %v = "pto.vmi.vzip"(%a, %a) : (<128xui16>, <128xui16>) -> (<128xui32>)
        vstore %v, %u[%c0], %c24 {group = 8} : <128xui32>, *ui32""",
    ),
}


@pytest.mark.parametrize("case", ONCE_BEATEN)
def test_what_a_pin_would_find_is_offered_without_it(case):
    layout, body = ONCE_BEATEN[case]
    pointers = "%f: *f32, %g: *f32, %h: *f16, %out: *f16, %u: *ui32, %b: *ui8"
    pointers += ", %short: *ui16, %brain: *bf16"
    result = body.partition("return %")[2].partition(" : ")[2]
    source = kernel(f"{pointers}, %n: index, %x: f16, %k: i8", body, result)
    pinned = planner.plan(source, pin={"v": layout}, effort="quick")
    assert checked(source, effort="quick").bound <= pinned.cost


@pytest.mark.parametrize(("work", "is_inside"), [("", True), ("vexp", False)])
def test_a_mask_is_built_in_a_loop_only_where_a_unit_is_idle(work, is_inside):
    changed = f"%w = {work} %v : <128xf16> -> <128xf16>" if work else ""
    body = f"""%m = create_mask %c100 : index -> <128xpred>
    scf.for %i = %c0 to %c512 step %c128 {{
      %v = vload %x[%i] : *f16 -> <128xf16>
      {changed}
      vstore {"%w" if work else "%v"}, %y[%i], %m : <128xf16>, *f16, <128xpred>
    }}"""
    text = checked(kernel("%x: *f16, %y: *f16", body), effort="quick", forbid=["vstus"]).emit()
    assert (text.index("pto.plt") > text.index("scf.for")) == is_inside


def test_a_value_is_loaded_in_the_rows_that_are_stored():
    body = """%v = vload %x[%n] : *f32 -> <128xf32>
    vstore %v, %y[%c0], %n {group = 4} : <128xf32>, *f32"""
    plan = checked(kernel("%x: *f32, %y: *f32, %n: index", body), effort="quick")
    assert instructions(plan.emit()).keys() == {"vldas", "vldus", "vstus", "vstas"}


def test_a_route_passes_through_a_third_layout():
    dominance = Dominance(load_table("a5"), (), {}, Pruning.BY_PROOF)
    source, target = slotted(16, 4, 1), repeated(16, 4, 4)

    def offered(*through):
        found = routes(
            source, inputs(0, 16), target, "f32", dominance, certain=True, through=through
        )
        return {route.name: Counter(i.name for i in route.recipe.instructions) for route in found}

    assert offered().keys() == {"vdup", "vselr"}
    assert offered(dense(16, 4))["interleave, then interleave"] == {"vintlv": 15 + 2}


@pytest.mark.parametrize(
    ("element", "lanes", "most"), [("f32", 64, 12), ("f16", 128, 18), ("ui8", 256, 30)]
)
def test_any_mask_takes_a_few_instructions(element, lanes, most):
    draw = random.Random(lanes)
    flags = ", ".join(draw.choice(("true", "false")) for _ in range(lanes))
    vector, mask = f"<{lanes}x{element}>", f"<{lanes}xpred>"
    body = f"""%m = "pto.vmi.constant_mask"() {{value = dense<[{flags}]> : tensor<{lanes}xi1>}}
      : () -> ({mask})
    %v = vload %x[%c0] : *{element} -> {vector}
    vstore %v, %y[%c0], %m : {vector}, *{element}, {mask}"""
    source = kernel(f"%x: *{element}, %y: *{element}", body)
    assert checked(source, effort="quick", costs="a5-count").cost <= most


def test_rows_are_stored_as_they_were_loaded():
    body = """%v = vload %x[%c0], %pitch {group = 6} : *f16 -> <192xf16>
    vstore %v, %y[%c0] : <192xf16>, *f16"""
    source = kernel("%x: *f16, %y: *f16, %pitch: index", body)
    plan = checked(source, effort="quick", assume=["%pitch % 16 == 0"], set={"vsldb": 50})
    assert instructions(plan.emit()) == {"vlds": 6, "vsts": 6}


def test_a_register_is_cut_into_rows_without_vselr():
    body = """%v = vload %x[%c0] : *f32 -> <64xf32>
    %w = vcvt %v {saturate = "SAT"} : <64xf32> -> <64xf16>
    vstore %w, %y[%c0], %pitch {group = 2} : <64xf16>, *f16"""
    source = kernel("%x: *f32, %y: *f16, %pitch: index", body)
    assert not instructions(checked(source, effort="quick").emit())["vselr"]


@pytest.mark.parametrize("seed", range(4))
def test_selections_that_shuffles_beat_come_back_when_shuffles_are_dear(seed):
    source = drawn(random.Random(seed))
    dear = {"vintlv": 50, "vdintlv": 50, "vpack": 50, "vzunpack": 50}
    again = planner.plan(source, effort="quick", pin={"w": "d4"}).replan(set=dear)
    assert again.cost == choose(unpruned(again._basis), time.monotonic()).cost


def test_a_claim_falls_to_any_change_that_makes_it_false():
    table = load_table("a5")
    maker = Dominance(table, (), {}, Pruning.BY_PROOF)
    assert maker.beats(
        (Instruction("vlds", ("NORM",)),), (Instruction("vldas"), Instruction("vldus"))
    )
    (claim,) = maker.claims()

    def refuted(table=table, forbid=(), **surcharge):
        return Dominance(table, forbid, surcharge, Pruning.BY_PROOF).refuted([claim], maker)

    assert refuted() is None
    assert refuted(table.with_settings({"vadd": 1000, "vldus": 1000})) is None
    assert refuted(table.with_settings({"vlds": 1000})) is claim
    assert refuted(table.with_settings({"vldas": 0, "vldus": 0})) is claim
    variant = replace(table.entries["vlds"], cost=1000)
    assert refuted(replace(table, entries={**table.entries, "vlds.NORM": variant})) is claim
    unpriced = {key: entry for key, entry in table.entries.items() if not key.startswith("vlds")}
    assert refuted(replace(table, entries=unpriced)) is claim
    assert refuted(replace(table, forbidden=("vlds",))) is claim
    assert refuted(forbid=["vlds"]) is claim
    assert refuted(vlds=1000) is claim


def test_only_a_search_that_minds_latency_is_offered_a_beaten_selection():
    table, source, target = load_table("a5"), dense(128, 4), dense(128, 4, parts=2)

    def offered(**terms):
        dominance = Dominance(table, terms.pop("forbid", ()), {}, Pruning.BY_PROOF, **terms)
        found = routes(source, inputs(0, 2), target, "f32", dominance, certain=True)
        return [route.name for route in found]

    assert offered() == ["interleave"]
    assert offered(minds_latency=True) == offered(forbid=["vdintlv"]) == ["interleave", "vselr"]


def widened(element):
    narrow, wide = f"<256x{element}>", "<256xf32>"
    body = f"""%v = vload %x[%from] : *{element} -> {narrow}
    %w = vcvt %v : {narrow} -> {wide}
    vstore %w, %y[%c0] : {wide}, *f32"""
    return kernel(f"%x: *{element}, %y: *f32, %from: index", body)


@pytest.mark.parametrize("seed", range(12))
def test_one_layout_does_for_all_that_a_cast_reads_alike(seed, monkeypatch):
    draw = random.Random(seed)
    source, terms = widened(draw.choice(("f16", "f8E4M3FN"))), prices(draw)
    terms["set"] |= {word: draw.choice((0, 1, 50)) for word in ("vintlv", "vdintlv", "vselr")}
    terms["assume"] = draw.choice(((), ("%from % 32 == 0",)))
    terms["pin"] = {"w": draw.choice(("c", "d2", "d4"))}
    few = planner.plan(source, **terms)
    monkeypatch.setattr(Conversions, "_interchangeable", lambda _, __, each: [(x,) for x in each])
    assert few.cost == planner.plan(source, **terms).cost
    planner.verify(few)


def test_a_value_is_not_converted_between_layouts_that_its_cast_reads_alike():
    plan = planner.plan(widened("f16"), effort="quick", assume=["%from % 32 == 0"])
    candidates = plan._basis.proposal.problem.candidates
    changes = [change for c in candidates for change in c.conversions if change.value.name == "v"]
    targets = {change.destination for change in changes if change.source == "contiguous"}
    assert "contiguous, lane_stride = 2" in targets
    assert "deinterleaved = 2, lane_stride = 2" not in targets  # `contiguous` widens alike.


def test_a_route_that_another_beats_comes_back_when_that_is_dear():
    def routes_offered(plan):
        return {c.lowering for c in plan._basis.proposal.problem.candidates if c.conversions}

    body = """%v = vload %x[%c0] : *f16 -> <64xf16>
    %w = vcvt %v : <64xf16> -> <64xf32>
    vstore %w, %y[%c0] : <64xf32>, *f32"""
    source = kernel("%x: *f16, %y: *f32", body)
    dear = {"vzunpack": 50, "vpack": 50}
    first = planner.plan(source, costs="a5-count", set=dear, effort="quick")
    assert "pack" not in routes_offered(first)
    assert "pack" in routes_offered(first.replan(set={"vzunpack": 0, "vpack": 0}))
