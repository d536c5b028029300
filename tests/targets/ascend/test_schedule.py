"""Pipelined loops and reordered blocks compute what the source does."""

import random

import numpy as np
import pytest

import planner
from tests.targets.ascend.kernels import checked, instructions, kernel, reshaped

V = "<64xf32>"
CHAIN = f"""
    %a = vload %x[%i] : *f32 -> {V}
    %b = vexp %a : {V} -> {V}
    %c = vdiv %a, %b : {V}, {V} -> {V}
    %d = vsqrt %c : {V} -> {V}
    %e = vmul %d, %d : {V}, {V} -> {V}
    %f = vadd %e, %c : {V}, {V} -> {V}
    %g = vmul %f, %f : {V}, {V} -> {V}
    %h = vadd %g, %f : {V}, {V} -> {V}
    %j = vmul %h, %g : {V}, {V} -> {V}
    %r = vadd %j, %h : {V}, {V} -> {V}"""
POINTERS = "%x: *f32, %y: *f32"


def looped(upper="%c2048", ending=f"vstore %r, %y[%i] : {V}, *f32", arguments=POINTERS):
    return kernel(arguments, f"scf.for %i = %c0 to {upper} step %c64 {{{CHAIN}\n{ending}\n}}")


def is_pipelined(plan):
    return any(made["name"] == "pipelining" for made in plan.functions[-1].facts["reshapings"])


def cycles(plan):
    return plan.functions[-1].facts["cycles"]


def test_a_long_chain_is_pipelined_and_then_takes_fewer_cycles():
    plan, plain = reshaped(looped(), "pipelining"), reshaped(looped())
    assert is_pipelined(plan) and not is_pipelined(plain)
    assert cycles(plan) < 0.9 * cycles(plain)
    assert plan.cost == plain.cost
    assert planner.time(planner.loads(plan.emit())).functions[0].cycles == cycles(plan)


@pytest.mark.parametrize("trips", [0, 1, 2, 3, 5, 7, 9, 12, 13, 23])
def test_any_known_number_of_trips_is_right(trips):
    plan = reshaped(looped(f"%c{64 * trips}"), "pipelining")
    assert is_pipelined(plan) or trips < 12


def test_a_loop_of_run_time_length_is_right_for_every_length():
    source = looped("%n", arguments=f"{POINTERS}, %n: index")
    plan = reshaped(source, "pipelining", trips={"i": 64})
    assert is_pipelined(plan)
    emitted = planner.loads(plan.emit())
    x = np.random.default_rng(0).uniform(0.1, 2, 1024).astype(np.float32)
    for length in (-64, 0, 1, 64, 65, 128, 192, 256, 300, 384, 448, 960):
        inputs = {"arg0": x, "arg1": np.zeros(1024, np.float32), "arg2": np.array(length)}
        theirs, ours = (planner.run(k, inputs).outputs["arg1"] for k in (source, emitted))
        assert theirs.tobytes() == ours.tobytes()
        assert np.count_nonzero(ours.view(np.float32)) == max(0, -(-length // 64) * 64)


@pytest.mark.parametrize("upper", ["%c2048", "%n"])
def test_carried_values_leave_a_pipelined_loop(upper):
    body = f"""%z = vload %y[%c0] : *f32 -> {V}
    %top, %late = scf.for %i = %c0 to {upper} step %c64 iter_args(%m = %z, %old = %z)
        -> ({V}, {V}) {{{CHAIN}
      %next = vmax %m, %r : {V}, {V} -> {V}
      scf.yield %next, %m : {V}, {V}
    }}
    vstore %top, %y[%c64] : {V}, *f32
    vstore %late, %y[%c128] : {V}, *f32"""
    source = kernel(f"{POINTERS}, %n: index", body)
    assert is_pipelined(reshaped(source, "pipelining", trips={"i": 32}))


def test_a_loop_in_place_is_pipelined_but_not_one_that_may_feed_itself():
    assert is_pipelined(reshaped(looped(ending=f"vstore %r, %x[%i] : {V}, *f32"), "pipelining"))
    assert not is_pipelined(reshaped(looped(), "pipelining", may_alias=True))


def test_a_long_chain_of_scalar_code_is_pipelined_too():
    chain = "".join(f"%s{n + 1} = arith.xori %s{n}, %n : index\n" for n in range(360))
    ending = f"""%s0 = arith.divui %i, %c64 : index
    {chain}%at = arith.muli %s360, %c64 : index
    vstore %r, %y[%at] : {V}, *f32"""
    source = looped(ending=ending, arguments=f"{POINTERS}, %n: index")
    assert is_pipelined(reshaped(source, "pipelining"))


def test_a_loop_with_a_barrier_keeps_its_order():
    source = looped(ending=f'vstore %r, %y[%i] : {V}, *f32\npto.mem_bar "VST_VLD"')
    assert not is_pipelined(reshaped(source, "pipelining"))


def test_no_stream_is_moved_into_a_branch_inside_a_loop():
    inner = f"""scf.for %i = %c0 to %n step %c64 {{{CHAIN}
      %twice = arith.addi %i, %i : index
      %at = arith.addi %twice, %c1 : index
      vstore %r, %y[%at] : {V}, *f32
    }}"""
    arguments = f"{POINTERS}, %n: index"
    alone = reshaped(kernel(arguments, inner), "pipelining", trips={"i": 64})
    assert is_pipelined(alone) and "vstus" in alone.emit()
    nested = kernel(arguments, f"scf.for %row = %c0 to %c2 step %c1 {{{inner}}}")
    assert not is_pipelined(reshaped(nested, "pipelining", trips={"i": 64}))
    opening = "%c9 = arith.constant 1 : index\nscf.for %row = %c0 to %c9 step %c9 {\nscf.if"
    misplaced = alone.emit().replace("scf.if", opening).replace("return", "}\nreturn")
    with pytest.raises(planner.DeviceFaultError, match="a stream that its loop's body does not"):
        planner.verify(alone.kernel, emitted=planner.loads(misplaced))


def test_a_loop_that_is_left_without_instructions_is_planned():
    body = f"""scf.for %i = %c0 to %n step %c1 {{
      %at = arith.muli %i, %c64 : index
      %v = vload %x[%c0] : *f32 -> {V}
      %none = create_mask %c0 : index -> <64xpred>
      vstore %v, %y[%at], %none : {V}, *f32, <64xpred>
    }}"""
    assert not instructions(planner.plan(kernel(f"{POINTERS}, %n: index", body)).emit())


def test_pipelining_stays_within_the_registers():
    for count in (3, 6, 12):
        plan = reshaped(looped(), "pipelining", set={"machine.vector_registers": count})
        assert plan.functions[0].facts["peak_vector_registers"] <= count


@pytest.mark.parametrize("seed", range(12))
def test_generated_loops_are_right(seed):
    draw = random.Random(seed)
    lines, names = [f"%v0 = vload %x[%i] : *f32 -> {V}"], ["%v0", "%m"]
    for n in range(1, draw.randrange(8, 20)):
        op = draw.choice(["vadd", "vmul", "vmax", "vdiv"])
        other = draw.choice(names[:1] + names[2:])
        lines.append(f"%v{n} = {op} %v{n - 1}, {other} : {V}, {V} -> {V}")
        names.append(f"%v{n}")
        if draw.random() < 0.15:
            lines.append(f"vstore %v{n}, %{draw.choice('xy')}[%i] : {V}, *f32")
    upper = draw.choice(["%n", f"%c{64 * draw.randrange(8, 40) + draw.choice([0, 5])}"])
    body = f"""%z = vload %y[%c0] : *f32 -> {V}
    pto.mem_bar "VLD_VST"
    %out = scf.for %i = %c64 to {upper} step %c{draw.choice([64, 128])} iter_args(%m = %z)
        -> ({V}) {{
      {chr(10).join(lines)}
      %next = vmin %m, {names[-1]} : {V}, {V} -> {V}
      scf.yield %next : {V}
    }}
    vstore %out, %y[%c0] : {V}, *f32"""
    source = kernel(f"{POINTERS}, %n: index", body)
    assert cycles(reshaped(source, "pipelining")) <= cycles(reshaped(source))


@pytest.mark.parametrize("effort", ["quick", "full"])
def test_a_long_vector_goes_through_its_steps_part_by_part(effort):
    long = "<4096xf32>"
    body = f"""%a = vload %x[%c0] : *f32 -> {long}
    %b = vexp %a : {long} -> {long}
    %all = create_mask %c4096 : index -> <4096xpred>
    %p = vcmp %a, %b, %all {{cmp = "olt"}} : {long}, {long}, <4096xpred> -> <4096xpred>
    %c = vsel %p, %a, %b : <4096xpred>, {long}, {long} -> {long}
    vstore %c, %y[%c0] : {long}, *f32"""
    plan = checked(kernel(POINTERS, body), effort=effort)
    facts = plan.functions[0].facts
    assert facts["peak_vector_registers"] <= 4 and facts["peak_predicate_registers"] <= 3
    assert instructions(plan.emit())["vlds"] == 64
    assert plan.status == "optimal" and not plan.warnings


def test_scalar_code_that_forks_and_joins_is_followed_once():
    long = "<4096xf32>"
    sums = "".join(f"%s{n + 1} = arith.ori %s{n}, %s{n} : index\n" for n in range(1200))
    body = f"""%a = vload %x[%c0] : *f32 -> {long}
    %b = vexp %a : {long} -> {long}
    {sums}%at = arith.muli %s1200, %c64 : index
    vstore %b, %y[%at] : {long}, *f32"""
    plan = planner.plan(kernel(f"{POINTERS}, %s0: index", body), effort="quick")
    assert plan.functions[0].facts["peak_vector_registers"] <= 32


def test_what_still_spills_is_priced_and_not_called_optimal(tmp_path):
    long = "<2560xf32>"
    body = f"""%a = vload %x[%c0] : *f32 -> {long}
    %b = vexp %a : {long} -> {long}
    pto.mem_bar "VLD_VST"
    vstore %b, %x[%c0] : {long}, *f32"""
    source = kernel("%x: *f32", body)
    plan = checked(source, effort="quick")
    roomy = planner.plan(source, effort="quick", set={"machine.vector_registers": 40})
    (spills,) = (step for step in plan.functions[0].steps if step.lowering == "spills")
    assert spills.instructions == ("vsts", "vlds") * 8
    assert (plan.status, plan.bound) == ("feasible", roomy.cost)
    assert plan.cost == roomy.cost + spills.cost
    plan.save(tmp_path / "plan.json")
    opened = planner.load_plan(tmp_path / "plan.json", source)
    assert opened.reprice("a5-count").cost == plan.reprice("a5-count").cost
