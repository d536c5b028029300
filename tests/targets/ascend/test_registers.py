"""The register files are a constraint, and their sizes come from the cost table."""

import pytest

import planner
from tests.targets.ascend.kernels import checked, in_loop, instructions, kernel, made, reshaped

SMALL = {"machine.vector_registers": 8}


def peak(plan, file="vector"):
    return plan.functions[-1].facts[f"peak_{file}_registers"]


def weighted(weights=12):
    """A loop that multiplies by each of some vectors that no trip changes."""
    lines = ["scf.for %i = %c0 to %c4096 step %c64 {", "%p0 = vload %x[%i] : *f32 -> <64xf32>"]
    for n in range(weights):
        lines.append(f"%w{n} = vload %w[%c{64 * n}] : *f32 -> <64xf32>")
        lines.append(f"%e{n} = vexp %w{n} : <64xf32> -> <64xf32>")
        lines.append(f"%p{n + 1} = vmul %p{n}, %e{n} : <64xf32>, <64xf32> -> <64xf32>")
    lines += [f"vstore %p{weights}, %y[%i] : <64xf32>, *f32", "}"]
    return kernel("%x: *f32, %w: *f32, %y: *f32", "\n".join(lines))


def two_passes(parts, *, reloads=True, in_a_loop=False, to="%y", between=""):
    """The maximum of some vectors, and then each less that maximum."""
    lines = [f"%a{n} = vload %x[%o{n}] : *f32 -> <256xf32>" for n in range(parts)]
    lines[0] += "\n%m0 = vabs %a0 : <256xf32> -> <256xf32>"
    for n in range(1, parts):
        lines[n] += f"\n%m{n} = vmax %m{n - 1}, %a{n} : <256xf32>, <256xf32> -> <256xf32>"
    lines.append(between)
    for n in range(parts):
        if reloads:
            lines.append(f"%b{n} = vload %x[%o{n}] : *f32 -> <256xf32>")
        part = f"%b{n}" if reloads else f"%a{n}"
        lines.append(f"%d{n} = vsub {part}, %m{parts - 1} : <256xf32>, <256xf32> -> <256xf32>")
        lines.append(f"vstore %d{n}, {to}[%o{n}] : <256xf32>, *f32")
    start = "%i" if in_a_loop else "%c0"
    lines[:0] = [f"%o{n} = arith.addi {start}, %c{256 * n} : index" for n in range(parts)]
    if in_a_loop:
        lines = ["scf.for %i = %c0 to %c4096 step %c2048 {", *lines, "}"]
    return kernel("%x: *f32, %y: *f32", "\n".join(["pto.vecscope {", *lines, "}"]))


@pytest.mark.parametrize("in_a_loop", [False, True])
def test_loads_are_reused_only_while_the_registers_last(in_a_loop):
    source = two_passes(8, in_a_loop=in_a_loop)
    plan = checked(source)
    assert peak(plan) <= 32 and 32 < instructions(plan.emit())["vlds"] < 64
    roomy = planner.plan(source, set={"machine.vector_registers": 64})
    assert instructions(roomy.emit())["vlds"] == 32


def test_a_value_is_loaded_again_before_it_would_spill():
    source = two_passes(12, reloads=False)
    plan, spilling = checked(source), planner.plan(source, forbid=["reload"])
    assert peak(plan) <= 32 < peak(spilling) and plan.cost < spilling.cost


@pytest.mark.parametrize(
    "hazard", [{"to": "%x"}, {"between": 'pto.mem_bar "VV_ALL"'}, {"parts": 4}], ids=str
)
def test_nothing_is_loaded_again_that_may_change_or_that_fits(hazard):
    assert not made(reshaped(two_passes(**{"parts": 9, **hazard}, reloads=False), "reload"))


def table(tmp_path, text):
    (tmp_path / "t.toml").write_text(f'format = 1\nextends = "a5"\n{text}')
    return planner.load_table(tmp_path / "t.toml")


def test_a_smaller_machine_hoists_less():
    roomy = checked(weighted(), effort="quick")
    assert in_loop(roomy.emit())["vlds"] == 1 and peak(roomy) == 13
    for small in (checked(weighted(), set=SMALL), roomy.replan(set=SMALL)):
        assert peak(small) <= 8 and small.status == "optimal" and not small.warnings


def test_a_repriced_plan_is_planned_again_for_its_new_machine():
    roomy = planner.plan(weighted())
    moved = roomy.reprice(set=SMALL)
    assert moved.emit() == roomy.emit()
    assert peak(moved.replan()) <= 8


def test_a_saved_plan_keeps_its_machine(tmp_path):
    planner.plan(weighted(), set=SMALL).save(tmp_path / "plan.json")
    plan = planner.load_plan(tmp_path / "plan.json", weighted())
    assert plan.table.machine == {**planner.load_table("a5").machine, "vector_registers": 8}
    assert peak(plan.replan()) <= 8


def test_a_table_without_the_section_has_the_registers_of_a5(tmp_path):
    planner.load_table("a5").save(path := tmp_path / "old.toml")
    text = path.read_text()
    path.write_text(text[: text.index("[machine]")] + text[text.index("[units]") :])
    assert planner.load_table(path).machine == {}
    assert planner.plan(weighted(40), costs=path).emit() == planner.plan(weighted(40)).emit()


def test_a_study_compares_machines(tmp_path):
    small = table(tmp_path, "[machine]\nvector_registers = 4")
    (finding,) = planner.whatif(weighted(), compare=[small]).findings
    (scenario,) = finding.scenarios
    assert scenario.cost == planner.plan(weighted(), costs=small).cost > finding.cost
    assert scenario.keeping is None and scenario.differences
    with pytest.raises(planner.InputError, match="not a price"):
        planner.whatif(weighted(), sweep={"machine.vector_registers": (8, 32)})


@pytest.mark.parametrize("line", ["vector_registers = 0", "vector_registers = 1.5", "vectors = 8"])
def test_a_bad_count_in_a_table_is_located(tmp_path, line):
    with pytest.raises(planner.InputError, match=r"machine\.vector") as caught:
        table(tmp_path, f"[machine]\n{line}")
    assert caught.value.location.line == 4


@pytest.mark.parametrize("count", [0, 7.5, 1e9])
def test_a_bad_count_cannot_be_set(count):
    with pytest.raises(planner.InputError, match="whole number"):
        planner.plan(weighted(), set={"machine.predicate_registers": count})


def test_another_target_warns_of_the_section():
    graph = planner.KernelBuilder("spyre")
    graph.output(graph.op("cast", graph.input("x", dtype="f16", shape=[64, 256]), dtype="f32"))
    (warning,) = planner.plan(graph.build(), set=SMALL).warnings
    assert "machine.vector_registers means nothing" in warning.message
