"""The expected cycles are worked out by hand from the figures of `a5`."""

import random
import statistics

import pytest

import planner
from planner.targets.ascend.timing import loops, steady
from tests.targets.ascend.timing.vpto_text import (
    COPY,
    SCOPE,
    M,
    P,
    V,
    function,
    load,
    loop,
    scope,
    store,
    timed,
    unary,
)


def many(op, count):
    return "".join(unary(f"{op}{k}", op, "x") for k in range(count))


def test_a_chain_takes_its_latencies_less_forwarding():
    chain = load("a") + unary("b", "vexp", "a") + store("b")
    assert timed(scope(chain)).cycles == SCOPE + (9 - 3) + (16 - 3) + 9


def test_a_younger_instruction_overtakes_one_that_waits():
    chain = load("a") + unary("b", "vexp", "a") + store("b")
    assert timed(scope(chain + load("c") + store("c"))).cycles == timed(scope(chain)).cycles


@pytest.mark.parametrize(("kind", "cycles"), [("VST_VLD", 24), ("VV_ALL", 24), ("VLD_VST", 15)])
def test_a_barrier_holds_back_only_its_kind(kind, cycles):
    assert timed(scope(COPY + f'pto.mem_bar "{kind}"\n' + load("b"))).cycles == SCOPE + cycles


def test_scopes_do_not_overlap_and_one_is_inferred():
    assert timed(scope(COPY) + scope(COPY)).cycles == 2 * (SCOPE + 15)
    assert timed(load("a")).cycles == SCOPE + 9


@pytest.mark.parametrize(
    ("body", "pace", "bound"),
    [
        (many("vabs", 6), 3, "both ports"),
        (many("vexp", 2) + many("vabs", 2), 4, "both SFUs"),
        (many("vcgmax", 2) + many("vcadd", 2), 4, "port 0"),
        ("".join(load(f"a{k}") for k in range(6)), 3, "memory"),
        (store("x") * 3, 3, "memory's slot 0"),
        (COPY + 'pto.mem_bar "VST_VLD"\n', 15, "a dependence chain through barriers"),
    ],
)
def test_what_bounds_a_loop(body, pace, bound):
    (found,) = timed(scope(load("x") + loop(body)), arg={"n": 10**9})._loops
    assert (found.cycles_per_trip, found.bound_by) == (pytest.approx(pace, rel=1e-3), bound)


def test_a_carried_value_is_a_chain_through_bit_casts():
    body = f"""{load("x")}
    %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %x) -> ({V}) {{
      %t = pto.vbitcast %s : {V} -> {V}
      {unary("u", "vexp", "t")}
      scf.yield %u : {V}
    }}
    """
    time = timed(scope(body), arg={"n": 1000})
    assert time.cycles == SCOPE + 6 + 1000 * 13 + 3
    assert time._loops[0].bound_by == "a dependence chain"


@pytest.mark.parametrize(
    ("figure", "pace", "bound"),
    [
        ("dispatch", 2, "dispatch"),
        ("queue", 7, "a dependence chain"),
        ("renamed_registers", 15, "a dependence chain"),
    ],
)
def test_the_front_end_limits_overlap(tmp_path, figure, pace, bound):
    table = tmp_path / "small.toml"
    table.write_text(f'format = 1\nextends = "a5"\ntiming.{figure}.value = 1\n')
    (found,) = timed(scope(loop(COPY)), arg={"n": 10**6}, costs=table)._loops
    assert (found.cycles_per_trip, found.bound_by) == (pytest.approx(pace, rel=1e-3), bound)


def test_more_live_values_than_registers_do_not_stop_it():
    names = [f"a{k}" for k in range(100)]
    body = "".join(map(load, names)) + "".join(map(store, names))
    assert 100 <= timed(scope(loop(body)), arg={"n": 50})._loops[0].cycles_per_trip <= 200


@pytest.mark.parametrize("seed", range(8))
def test_skipping_trips_changes_little(seed, monkeypatch):
    chance = random.Random(seed)
    body = load("v0")
    for k in range(1, chance.randint(3, 14)):
        op = chance.choice(("vabs", "vabs", "vexp", "vcadd", "vcgmax", "vsqz"))
        body += unary(f"v{k}", op, f"v{chance.randrange(k)}")
    body += store(f"v{k}")
    text = scope(loop(loop(body, "%c2", "j") if seed % 2 else body))
    quick = timed(text, arg={"n": 400}).cycles
    monkeypatch.setattr(steady.Pace, "skip", lambda *_: 0)
    assert quick == pytest.approx(timed(text, arg={"n": 400}).cycles, rel=0.01)


def test_trips_come_from_the_argument_then_the_option_then_a_guess():
    def trips(**keywords):
        time = timed(scope(loop(COPY)), **keywords)
        return [found.trips for found in time._loops], time.notes

    assert trips(arg={"n": 5}, trips={"i": 7}) == ([5], ())
    assert trips(arg={"arg1": 5}) == trips(assume=["%n == 5"]) == trips(arg={"@f:%n": 5})
    assert trips(trips={"i": 7}) == ([7], ())
    assert trips(arg={"n": 0}) == trips(arg={"n": -3}) == ([], ())
    assert trips() == ([16], ("the loop over %i is guessed to run 16 times",))


def test_a_counter_may_steer_the_body(monkeypatch):
    triangle = loop(loop(scope(COPY), "%i", "j"))
    assert timed(triangle, arg={"n": 20}).cycles == sum(range(20)) * (SCOPE + 15)
    monkeypatch.setattr(loops, "_MOST_UNEVEN_OPS", 100)
    sampled = timed(triangle, arg={"n": 1000})
    assert sampled.cycles == pytest.approx(sum(range(1000)) * (SCOPE + 15), rel=0.01)
    assert sampled.notes == ("the trips of the loop over %i differ, and are sampled",)


def test_a_branch_is_followed_or_guessed():
    branch = f"""%small = arith.cmpi slt, %n, %c8 : index
    scf.if %small {{\n{scope(COPY)}}} else {{\n{scope(COPY) * 2}}}
    """
    assert [timed(branch, arg={"n": n}).cycles for n in (7, 8)] == [50, 100]
    guessed = timed(branch)
    assert (guessed.cycles, "longest arm" in guessed.notes[0]) == (100, True)


def test_a_switch_is_followed_or_guessed():
    switch = f"""%k = arith.index_cast %n : index to i8
    cf.switch %k : i8, [default: ^done, -1: ^twice, 7: ^once]
    ^twice:
    {scope(COPY)}
    cf.br ^once
    ^once:
    {scope(COPY)}
    cf.br ^done
    ^done:
    """
    assert [timed(switch, arg={"n": n}).cycles for n in (255, 7, 8)] == [100, 50, 0]
    guessed = timed(switch)
    assert (guessed.cycles, "cases in turn" in guessed.notes[0]) == (100, True)


def test_a_guessed_switch_leaves_the_loop_that_it_closes():
    loop = f"""%k = arith.index_cast %n : index to i32
    cf.br ^body
    ^body:
    {scope(COPY)}
    cf.switch %k : i32, [default: ^done, 1: ^body, 2: ^body]
    ^done:
    """
    assert timed(loop).cycles == 3 * 50


WHILE = f"""%r = scf.while (%k = %c0) : (index) -> index {{
  %more = arith.cmpi slt, %k, %n : index
  scf.condition(%more) %k : index
}} do {{
^bb0(%j: index):
  {scope(COPY)}
  %next = arith.addi %j, %c1 : index
  scf.yield %next : index
}}
"""
JUMPS = f"""cf.br ^head(%c0 : index)
^head(%k: index):
  %more = arith.cmpi slt, %k, %n : index
  cf.cond_br %more, ^body, ^done
^body:
  {scope(COPY)}
  %next = arith.addi %k, %c1 : index
  cf.br ^head(%next : index)
^done:
"""


@pytest.mark.parametrize("body", [WHILE, JUMPS])
def test_other_loops(body):
    assert timed(body, arg={"n": 3}).cycles == 3 * 50
    assert timed(body).cycles == 16 * 50
    kernel = planner.loads(function(body), limits=planner.Limits(steps=500))
    with pytest.raises(planner.InputError, match="limit on steps"):
        planner.time(kernel, arg={"n": 10**9})


def test_each_call_has_its_own_arguments():
    callee = function(loop(scope(COPY))).replace("@f", "private @g")
    calls = "".join(f"func.call @g(%p, %{n}) : ({P}, index) -> ()\n" for n in ("c2", "n"))
    (time,) = planner.time(planner.loads(callee + function(calls)), arg={"n": 3}).functions
    assert (time.name, time.cycles) == ("f", 5 * 50)
    with pytest.raises(planner.InputError, match="calls itself"):
        timed(scope(COPY) + calls.replace("@g", "@f"))


def test_an_instruction_without_a_figure_is_a_located_error():
    with pytest.raises(planner.InputError, match=r"no timing for pto\.vnew") as raised:
        timed(scope(load("a") + unary("b", "vnew", "a")))
    assert "pto.vnew" in raised.value.location.line_text


@pytest.mark.parametrize(
    ("text", "latency"),
    [
        (f"pto.vexp %x, %all : !pto.vreg<128xf16>, {M} -> !pto.vreg<128xf16>", 21),
        (f'pto.vcvt %x, %all {{part = "EVEN"}} : !pto.vreg<128xf16>, {M} -> {V}', 7),
        (f"pto.vcvt %x, %all : !pto.vreg<128xf16>, {M} -> !pto.vreg<64xsi32>", 8),
        (f"pto.vdup %x, %all : !pto.vreg<128xf16>, {M} -> !pto.vreg<128xf16>", 11),
        (f"pto.vdup %s, %all : f32, {M} -> {V}", 6),
    ],
)
def test_variants(text, latency):
    arguments = f"%x: !pto.vreg<128xf16>, %all: {M}, %s: f32"
    kernel = planner.loads(f"func.func @f({arguments}) {{\n%r = {text}\nreturn\n}}")
    assert planner.time(kernel).functions[0].cycles == SCOPE + latency


def test_within_six_percent_of_the_measured_times(corpus):
    errors = []
    for path in (corpus / "ascend-timed").glob("*.mlir"):
        measured = int(path.read_text().split()[1])
        errors.append(abs(planner.time(planner.load(path)).functions[0].cycles / measured - 1))
    assert len(errors) >= 20
    assert statistics.mean(errors) <= 0.06


def test_a_division_that_ptoas_expands_takes_longer():
    def cycles(element, attrs):
        graph = planner.KernelBuilder("ascend")
        x = graph.input("x", dtype=element, memory="ub")
        a, b = (graph.op("vload", x, at, shape=[64]) for at in (0, 64))
        graph.effect("vstore", graph.op("vdiv", a, b, attrs=attrs), x, 128)
        text = planner.plan(graph.build(), effort="quick").emit()
        return planner.time(planner.loads(text)).functions[0].cycles

    plain = cycles("f32", {})
    assert cycles("f32", {"precisionType": "high_precision"}) == plain + 48 - 17
    assert cycles("si32", {}) == plain + 160 - 17
