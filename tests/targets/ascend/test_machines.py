"""The machine is data: a table gives it other modes and limits, and its code says so."""

import numpy as np
import pytest

import planner
from planner.errors import DeviceFaultError, MismatchError
from tests.targets.ascend.kernels import checked, instructions, kernel

E2B_B8 = 'loads.E2B_B8 = { width = 1, lanes = "i // 32", alignment = 8 }'
REVERSED = '{ width = 4, lanes = "63 - i" }'


@pytest.fixture
def machine(tmp_path):
    def table(*lines, head='extends = "a5"\n[machine]'):
        (tmp_path / "t.toml").write_text("\n".join(("format = 1", head, *lines)))
        return planner.load_table(tmp_path / "t.toml")

    return table


def byte_scales():
    """Eight exponents, each the scale of 32 values, as in MX formats."""
    body = """scf.for %i = %c0 to %c16 step %c1 {
      %at = arith.muli %i, %c256 : index
      %from = arith.muli %i, %c32 : index
      %e = vload %s[%from] : *ui8 -> <8xui8>
      %w = vcvt %e : <8xui8> -> <8xui32>
      %all = vbrc %w {group = 8} : <8xui32> -> <256xui32>
      %v = vload %x[%at] : *ui32 -> <256xui32>
      %r = vxor %v, %all : <256xui32>, <256xui32> -> <256xui32>
      vstore %r, %y[%at] : <256xui32>, *ui32
    }"""
    return kernel("%s: *ui8, %x: *ui32, %y: *ui32", body)


def reversing(mask=""):
    indices = ", ".join(map(str, range(63, -1, -1)))
    body = f"""%v = vload %x[%c0] : *f32 -> <64xf32>
    %m = create_mask %n : index -> <64xpred>
    %r = "pto.vmi.shuffle"(%v) {{indices = array<i64: {indices}>}} : (<64xf32>) -> <64xf32>
    vstore %r, %y[%c0]{mask and ", %m"} : <64xf32>, *f32{mask}"""
    return kernel("%x: *f32, %y: *f32, %n: index", body)


def copy(offset="%c0", lanes=64):
    body = f"""%v = vload %x[{offset}] : *f32 -> <{lanes}xf32>
    vstore %v, %y[{offset}] : <{lanes}xf32>, *f32"""
    return kernel("%x: *f32, %y: *f32, %at: index", body)


def test_a_new_load_is_used_and_its_code_is_marked(machine):
    real = planner.plan(byte_scales(), costs="a5-count", effort="quick")
    table = machine(E2B_B8, head='extends = "a5-count"\n[machine]')
    plan = real.replan(costs=table)
    assert plan.cost < real.cost and '"E2B_B8"' in plan.emit()
    assert "planner.machine" in plan.emit() and "planner.machine" not in real.emit()
    for warnings in (plan.warnings, planner.verify(plan).warnings):
        assert any("does not exist, with loads.E2B_B8" in w.message for w in warnings)


def test_marked_code_runs_by_itself_and_only_as_it_is_marked(machine):
    text = checked(reversing(), costs=machine(f"loads.REV_B32 = {REVERSED}")).emit()
    assert instructions(text) == {"vlds": 1, "vsts": 1}
    x = np.arange(64, dtype=np.float32)
    outcome = planner.run(planner.loads(text), {"arg0": x, "arg1": 0 * x, "arg2": 0})
    assert (outcome.outputs["arg1"] == x[::-1]).all()
    with pytest.raises(MismatchError):
        planner.verify(reversing(), emitted=text.replace("63 - i", "i ^ 1"))
    with pytest.raises(planner.PlannerError, match='no dist "REV_B32"'):
        planner.verify(reversing(), emitted=text.replace("planner.machine", "other"))
    with pytest.raises(planner.InputError, match=r"planner\.machine: .* cannot be read"):
        planner.verify(reversing(), emitted=text.replace("63 - i", "63 - j"))


@pytest.mark.parametrize("mask", ["", ", <64xpred>"])
def test_a_new_store_is_used(machine, mask):
    plan = checked(reversing(mask), costs=machine(f"stores.REV_B32 = {REVERSED}"))
    assert '"REV_B32"' in plan.emit() and not instructions(plan.emit())["vselr"]


@pytest.mark.parametrize(("lanes", "is_used"), [(64, True), (40, False)])
def test_a_store_that_ignores_its_predicate_must_be_full(machine, lanes, is_used):
    table = machine('stores.ANY = { width = 4, lanes = "i", alignment = 4, masked = false }')
    assert ('"ANY"' in checked(copy("%at", lanes), costs=table).emit()) == is_used


def test_an_alignment_can_be_lifted_or_tightened(machine):
    free = machine("loads.NORM = { alignment = 1 }", "stores.NORM = { alignment = 1 }")
    assert instructions(checked(copy("%at"), costs=free).emit()) == {"vlds": 1, "vsts": 1}
    strict = machine("loads.NORM = { alignment = 256 }")
    assert "vlds NORM" not in str(checked(copy(), costs=strict).to_json())
    (finding,) = planner.whatif(copy(), compare=[strict]).findings
    assert finding.scenarios[0].keeping is None


def test_block_accesses_may_need_no_alignment():
    lifted = {"machine.vsldb_alignment": 1, "machine.vsstb_alignment": 1}
    text = checked(copy("%at"), set=lifted, forbid=["vldus", "vstus"]).emit()
    assert instructions(text) == {"vsldb": 1, "vsstb": 1}
    with pytest.raises(DeviceFaultError, match="misaligned"):
        planner.verify(copy("%at"), emitted=text.replace("alignment = 1", "alignment = 32"))
    with pytest.raises(planner.InputError, match="power of two"):
        planner.plan(copy(), set={"machine.vsldb_alignment": 12})


def test_a_footprint_must_fit_in_ub(machine):
    body = """%a = arith.constant 261888 : i64
    %x = pto.castptr %a : i64 -> *f32
    %v = vload %x[%c0] : *f32 -> <64xf32>
    vstore %v, %y[%c0] : <64xf32>, *f32"""
    source, wide = kernel("%y: *f32", body), machine("loads.NORM = { footprint = 512 }")
    assert "vlds NORM" in str(planner.plan(source).to_json())
    assert "vlds NORM" not in str(planner.plan(source, costs=wide).to_json())


@pytest.mark.parametrize(("buffers", "carried"), [(1, 0), (4, 3), (7, 6)])
def test_a_loop_carries_a_stream_for_each_spare_buffer(buffers, carried):
    lines = ["scf.for %i = %c0 to %c1024 step %c64 {"]
    for n in range(6):
        lines.append(f"%at{n} = arith.addi %i, %c{2048 * n + 1} : index")
        lines.append(f"%v{n} = vload %x[%at{n}] : *f32 -> <64xf32>")
        lines.append(f"vstore %v{n}, %y{n}[%i] : <64xf32>, *f32")
    outputs = ", ".join(f"%y{n}: *f32" for n in range(6))
    source = kernel(f"%x: *f32, {outputs}", "\n".join([*lines, "}"]))
    plan = checked(source, set={"machine.stream_buffers": buffers}, effort="quick")
    assert plan.emit().split("scf.for")[0].count("pto.vldas") == carried


def test_a_saved_table_and_a_saved_plan_keep_their_modes(machine, tmp_path):
    table = machine(E2B_B8, "loads.E2B_B32 = { alignment = 4 }")
    table.save(tmp_path / "saved.toml")
    assert planner.load_table(tmp_path / "saved.toml") == table
    plan = planner.plan(byte_scales(), costs=table, effort="quick")
    plan.save(tmp_path / "plan.json")
    assert planner.load_plan(tmp_path / "plan.json", byte_scales()).replan().emit() == plan.emit()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("loads.E2B_B61 = { alignment = 4 }", "must give its lanes"),
        ('loads.X = { lanes = "i ** 9" }', "cannot be read"),
        ('loads.X = { lanes = "" }', "cannot be read"),
        ('loads.X = { lanes = "1 // i" }', "divide by zero"),
        ('loads.X = { lanes = "i - 1" }', "before the address"),
        ('loads.X = { lanes = "i * 100" }', "footprint"),
        ('loads.X = { lanes = "i", footprint = 8 }', "footprint"),
        ('loads.X = { lanes = "i", spread = 2 }', "their width"),
        ('loads.X = { lanes = "i", alignment = 3 }', "alignment"),
        ('loads.X = { lanes = "i", masked = false }', "masked"),
        ('loads.x = { lanes = "i" }', "pattern"),
        ('loads.NORM = { lanes = "i ^ 1" }', "as it is"),
        ('stores.X = { width = 1, lanes = "i // 2" }', "one element"),
        ('stores.X = { lanes = "i ^ 1" }', "its width"),
        ('stores.X = { width = 4, lanes = "i", count = 65 }', "only 64 lanes"),
        ('stores.X = { width = 4, lanes = ["i", "i + 64"] }', "two registers"),
    ],
)
def test_a_bad_mode_is_located(machine, line, message):
    with pytest.raises(planner.InputError, match=message) as caught:
        machine(line)
    assert caught.value.location.line == 4


def test_what_could_change_no_answer_draws_a_warning(machine):
    keys = ("vlds.E2B_B8", "vadd.f64", "vfoo", "vlds.US", "vadd.bf16", "vcvt.f32_to_hif8")
    rows = [f'"{key}" = {{ cost = 1, units = ["memory"] }}' for key in keys]
    head = 'extends = "a5"\n[units]\nregisters = 64\n[instructions]'
    table = machine(*rows, head=head)
    for result in (planner.plan(copy(), costs=table), planner.whatif(copy(), compare=[table])):
        assert [w.location.line for w in result.warnings] == [6, 7, 8, 4]
        assert "vlds.E2B_B8, which no rule offers" in result.warnings[0].message
        assert "registers, which nothing holds" in result.warnings[-1].message
    priced = machine(rows[0], "[machine]", E2B_B8, head='extends = "a5"\n[instructions]')
    assert not planner.whatif(copy(), compare=[priced]).warnings
