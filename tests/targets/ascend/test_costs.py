"""A plan costs what its text costs, and no more than PTOAS's."""

import csv
import json
import statistics

import pytest

import planner
from tests.targets.ascend.kernels import checked, in_loop, kernel, layouts

MEASURES = {"a5": "cycles", "a5-count": "total"}
# Ours over PTOAS's, as geometric means: on the production kernels, and on all runtime cases.
RATIOS = {"a5": (0.769, 0.732), "a5-count": (0.771, 0.781)}


@pytest.mark.parametrize("costs", MEASURES)
def test_no_runtime_case_is_dearer_than_ptoas(corpus, count_vpto, costs):
    with (corpus / "ascend" / "index.csv").open() as index:
        rows = [row for row in csv.DictReader(index) if row["kind"] == "runtime"]
    production, ratios = [], []
    for row in rows:
        folder = corpus / "ascend" / "runtime" / row["case"]
        entry = json.loads((folder / "case.json").read_text())["entry"]
        source = planner.load(folder / "kernel.pto")
        plan = planner.plan(source, costs=costs, function=entry, effort="quick")
        ours, theirs = plan.cost, float(row[MEASURES[costs]])
        assert ours == count_vpto(plan.emit())["total"]["dynamic"][MEASURES[costs]], row["case"]
        assert ours <= theirs, row["case"]
        ratios.append(ours / theirs)
        if row["production"] == "yes":
            assert plan.status == "optimal", row["case"]
            production.append(ours / theirs)
    assert (len(production), len(ratios)) == (27, 87)
    means = [statistics.geometric_mean(each) for each in (production, ratios)]
    assert means == pytest.approx(RATIOS[costs], abs=0.002)


@pytest.mark.parametrize("costs", MEASURES)
def test_the_counter_agrees_on_calls_branches_and_streams(corpus, count_vpto, costs):
    paths = sorted((corpus / "ascend" / "compile").glob("vmi_*.pto"))[::2]
    for path in [*paths, *sorted((corpus / "ascend-reports").glob("*.pto"))]:
        plan = planner.plan(planner.load(path), costs=costs, effort="quick")
        counted = count_vpto(plan.emit())["total"]["dynamic"][MEASURES[costs]]
        spills = sum(s.cost for f in plan.functions for s in f.steps if s.lowering == "spills")
        assert plan.cost - spills == pytest.approx(counted), path.name


def test_a_changed_table_prices_the_emitted_text():
    body = """scf.for %i = %c0 to %c1024 step %c128 {
      %v = vload %x[%i] : *f16 -> <128xf16>
      %w = vcvt %v : <128xf16> -> <128xf32>
      vstore %w, %y[%i] : <128xf32>, *f32
    }"""
    source = kernel("%x: *f16, %y: *f32", body)
    prices = {
        "vlds": 3,
        "vldus": 4,
        "vgather2": 9,
        "vsldb": 4,
        "vldsx2": 7,
        "vstus": 6,
        "vcvt": 5,
        "vsts": 2,
        "vsstb": 2,
        "vstsx2": 3,
        "pset": 0,
    }
    plan = planner.plan(source, costs="a5-count", set=prices, effort="quick")
    assert plan.cost == 8 * sum(prices[name] * n for name, n in in_loop(plan.emit()).items())


def test_the_layout_flips_when_arithmetic_becomes_the_busiest_unit():
    def plan(additions):
        chain = "".join(
            f"%w{n + 1} = vadd %w{n}, %w{n} : <256xf32>, <256xf32> -> <256xf32>\n"
            for n in range(additions)
        )
        body = f"""scf.for %i = %c0 to %c2048 step %c256 {{
          %w0 = vload %x[%i] : *f32 -> <256xf32>
          {chain}
          %h = vcvt %w{additions} {{saturate = "SAT"}} : <256xf32> -> <256xf16>
          vstore %h, %y[%i] : <256xf16>, *f16
        }}"""
        return checked(kernel("%x: *f32, %y: *f16", body), effort="quick")

    light, heavy = plan(0), plan(4)
    loads = light.functions[0].loads
    assert loads["memory"] == max(loads["memory"], loads["port0"], loads["write"]) == 8 * 3
    assert heavy.functions[0].busiest_unit == "compute"
    assert (layouts(light)["w0"], layouts(heavy)["w0"]) == ("deinterleaved = 2", "contiguous")


def splats_in_a_loop(count):
    chain = "".join(
        f"""%k{n} = arith.constant {n + 2}.0 : f32
        %s{n} = vbrc %k{n} : f32 -> <64xf32>
        %w{n + 1} = vdiv %w{n}, %s{n} : <64xf32>, <64xf32> -> <64xf32>\n"""
        for n in range(count)
    )
    body = f"""scf.for %i = %c0 to %c512 step %c64 {{
      %w0 = vload %x[%i] : *f32 -> <64xf32>
      {chain}
      vstore %w{count}, %y[%i] : <64xf32>, *f32
    }}"""
    return checked(kernel("%x: *f32, %y: *f32", body))


def test_the_register_limit_stops_a_hoist():
    assert in_loop(splats_in_a_loop(20).emit())["vbr"] == 0
    crowded = splats_in_a_loop(40)
    assert 8 < in_loop(crowded.emit())["vbr"] < 14
    assert crowded.functions[0].facts["peak_vector_registers"] <= 32
    assert not crowded.warnings


def test_too_many_live_registers_is_a_warning_not_a_refusal():
    big = "<4096xf32>"
    plan = planner.plan(kernel(f"%a: {big}", f"return %a : {big}", results=big))
    assert "64 vector registers" in plan.warnings[0].message
