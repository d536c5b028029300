import json
import random
import shutil

import pytest

import planner
from planner.costs import Entry
from planner.studies.bottlenecks import bottlenecks
from planner.studies.probing import write_probes
from planner.targets.registry import target_named

CONV = "models/custom/conv_block.json"
# Each instruction's unit and true price. The last four are beyond the measurements below.
TRUE = {
    "read": ("load", 3),
    "gather": ("load", 11),
    "add": ("alu", 8),
    "exp": ("alu", 17),
    "pack": ("alu", 9),
    "unpack": ("alu", 4),
    "tiny": ("load", 0.01),
    "idle": ("alu", 1),
}


def table(prices):
    entries = {name: Entry(prices[name], {unit: 1}) for name, (unit, _) in TRUE.items()}
    return planner.CostTable("device", {"load": 1, "alu": 2}, entries)


TRUTH = table({name: price for name, (_, price) in TRUE.items()})
START = table(dict.fromkeys(TRUE, 5))


def measured(seed, noise, unit=1.0, overhead=0):
    """`pack` and `unpack` only ever run together, and `tiny` beside something far larger."""
    rng = random.Random(seed)
    pieces = [["read"], ["gather"], ["add"], ["exp"], ["pack", "unpack"]]
    runs = []
    for _ in range(60):
        names = [name for piece in rng.sample(pieces, rng.randint(1, 4)) for name in piece]
        graph = planner.KernelBuilder("custom")
        for name in names + ["tiny"] * (rng.random() < 0.5):
            graph.effect("op", name=name, options=[{"name": "only", "cost": 1}])
        plan = planner.plan(graph.build(), costs=START)
        time = (plan.reprice(TRUTH).cost + overhead) * rng.lognormvariate(0, noise)
        runs.append((plan, time * unit))
    return runs


@pytest.mark.parametrize(("seed", "unit"), [(0, 1), (1, 1e-6), (2, 250)])
def test_a_known_table_is_recovered_where_the_data_determine_it(seed, unit):
    result = planner.calibrate(measured(seed, 0.02, unit))
    determined = {entry.key: entry.after / unit for entry in result.entries if entry.determined}
    assert determined == pytest.approx({"read": 3, "gather": 11, "add": 8, "exp": 17}, rel=0.05)
    assert [e.key for e in result.entries if not e.determined] == ["pack", "unpack", "tiny"]
    assert result.unused == ("idle",)
    assert result.table.entries["idle"].cost == pytest.approx(5 * result.scale)
    assert result.after.mean < 0.03 < 0.15 < result.before.mean


def test_prices_that_hardly_matter_stay_near_their_start():
    start = table({name: price for name, (_, price) in TRUE.items()} | {"exp": 5})
    result = planner.calibrate(measured(4, 0.05), costs=start)
    assert result.table.entries["tiny"].cost == pytest.approx(0.01, rel=0.3)
    assert result.table.entries["exp"].cost == pytest.approx(17, rel=0.1)


def test_a_fixed_time_for_each_run_can_be_fitted():
    result = planner.calibrate(measured(3, 0.005, overhead=20), overhead=True)
    assert result.overhead == pytest.approx(20, rel=0.03)
    assert result.table.entries["gather"].cost == pytest.approx(11, rel=0.05)


def test_repeats_of_one_plan_are_left_out_together():
    plan = planner.plan(planner.load(CONV))
    result = planner.calibrate([(plan, 100), (plan, 101), (plan, 99)])
    assert (result.before, result.after) == (None, None)
    assert not any(entry.determined for entry in result.entries)
    assert plan.reprice(result.table).cost == pytest.approx(100, rel=0.001)


@pytest.fixture
def sheet(tmp_path):
    shutil.copy(CONV, tmp_path / "conv é.json")

    def write(text, encoding="utf-8"):
        path = tmp_path / "times.csv"
        path.write_bytes(text.replace("K", "conv é.json").encode(encoding))
        return path

    return write


CLEAN = "kernel,pin,time\nK,,1200.5\nK,features=NCHW,1500\nK,pooled=NCHW joined=NHWC,1300.25\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", ";").replace(".", ","), "utf-8"),
        (
            "sep=;\n" + CLEAN.replace(",", ";").replace("1200.5", "1.200,5").replace(".25", ",25"),
            "utf-8",
        ),
        (CLEAN.replace("1200.5", '"1,200.5"').replace("1500", "1 500"), "utf-8"),
        (CLEAN.replace("1200.5", '"1200,5"').replace("1300.25", '"1300,25"'), "utf-8"),
        ("Times of May, on the device\n\n" + CLEAN.replace("\nK", "\n,,\n\nK") + ",,\n", "utf-8"),
        (
            CLEAN.replace("kernel,pin,time", " File , PIN , Time (µs) ").replace("1500", "1.5E3"),
            "utf-8",
        ),
        (CLEAN.replace("\n", ",,\n") + "# the end\n", "utf-8"),
        (CLEAN + "Total,,4000.75\n", "utf-8"),
        (CLEAN + ",Total:,4000.75\n", "utf-8"),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(cli, sheet, text, encoding):
    expected = cli("calibrate", sheet(CLEAN), "--json")
    assert json.loads(expected.out)["measurements"] == 3
    assert cli("calibrate", sheet(text, encoding), "--json") == expected


def test_a_kernel_may_be_called_total(cli, sheet, tmp_path):
    shutil.copy(CONV, tmp_path / "total")
    out = cli("calibrate", sheet(CLEAN + "total,,1200\n"), "--json").out
    assert json.loads(out)["measurements"] == 4


def test_an_unclear_decimal_mark_is_asked_for(cli, sheet):
    path = sheet("kernel;time\nK;1,234\n")
    status, _, err = cli("calibrate", path)
    assert (status, "times.csv:2:1" in err, "--decimal" in err) == (2, True, True)
    for mark, time in ((",", 1.234), (".", 1234)):
        scale = json.loads(cli("calibrate", path, "--decimal", mark, "--json").out)["scale"]
        assert scale == pytest.approx(time / 92, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("", 1, "no row names the columns"),
        ("kernel,time\n", 1, "no measurements"),
        ("kernel,tiime\nK,1\n", 1, "did you mean time?"),
        ("kernel,time,forbd\nK,1,direct\n", 1, "did you mean forbid?"),
        ("kernel,time,cycles\nK,1,2\n", 1, "both time and cycles"),
        ("kernel,time\nK,1\nK,12,5\n", 3, "more cells than the header"),
        ("kernel,time\nK,\n", 2, "no time"),
        ("kernel,time\nK,-1\n", 2, "must be from"),
        ("kernel,time\nK,nan\n", 2, "not a number"),
        ("kernel;time\nK;1,5\nK;2.5\n", 3, "not a number"),
        ("kernel,time\nmissing.json,1\n", 2, "cannot read"),
        ("kernel,time,pin\nK,1,features\n", 2, "cannot read the pin"),
        ("kernel,time,forbid\nK,1,drect\n", 2, "did you mean direct?"),
    ],
)
def test_a_bad_sheet_is_refused_at_its_line_and_nothing_is_written(cli, sheet, text, line, message):
    path = sheet(text)
    status, out, err = cli("calibrate", path, "-o", path.with_suffix(".toml"))
    assert (status, out, path.with_suffix(".toml").exists()) == (2, "", False)
    assert f"times.csv:{line}:" in err
    assert message in err


@pytest.mark.parametrize(("text", "count"), [("a,1\n", 200_001), (",", 3_400_000)])
def test_a_flood_of_rows_or_cells_is_refused(cli, sheet, text, count):
    status, _, err = cli("calibrate", sheet("kernel,time\n" + text * count))
    assert (status, "--limit ops=N" in err) == (2, True)


def test_a_column_of_notes_is_passed_over_aloud(cli, sheet):
    status, _, err = cli("calibrate", sheet("kernel,time,remark\nK,5,warm\n"))
    assert status == 0
    assert "the column remark is not used" in err


def test_saved_plans_are_measured_and_the_table_predicts_them(cli, sheet, tmp_path):
    cli("alternatives", CONV, "-k", 4, "--save", tmp_path)
    path = sheet("kernel,plan,time\nK,plan-1.json,300\nK,plan-4.json,200\n")
    assert cli("calibrate", path, "-o", tmp_path / "fitted.toml").status == 0
    for number, time in ((1, 300), (4, 200)):
        saved = tmp_path / f"plan-{number}.json"
        out = cli("plan", CONV, "--plan", saved, "--costs", tmp_path / "fitted.toml", "--json").out
        assert json.loads(out)["cost"] == pytest.approx(time, rel=0.02)


def noisy(spread, unit=1):
    """Five plans that share no entry, so that none is determined, and one entry that none uses."""
    names = ["read", "gather", "add", "exp", "pack"]
    runs = []
    for number, name in enumerate(names):
        graph = planner.KernelBuilder("custom")
        for each in (name, "unpack" if name != "read" else "tiny"):
            graph.effect("op", name=each, options=[{"name": "only", "cost": 1}])
        plan = planner.plan(graph.build(), costs=table(dict.fromkeys(TRUE, 5) | {"tiny": 4}))
        runs.append((plan, plan.cost * unit * spread ** (number - 2)))
    return planner.calibrate(runs)


def test_unmeasured_entries_are_scaled_only_by_a_ratio_that_the_data_support():
    assert noisy(1.02, unit=1.01).table.entries["idle"].cost == 5
    assert noisy(1.02, unit=300).table.entries["idle"].cost == pytest.approx(1500)
    scattered = noisy(1.6, unit=300)
    assert not any(entry.determined for entry in scattered.entries)
    assert (scattered.scale, scattered.table.entries["idle"].cost) == (1, 5)
    assert all(1 < entry.after < 25 for entry in scattered.entries)
    assert "the table keeps its own unit" in scattered.warnings[0].message


def test_one_dear_entry_does_not_move_the_unmeasured_ones():
    start = table({name: price for name, (_, price) in TRUE.items()} | {"exp": 5})
    assert planner.calibrate(measured(5, 0.02), costs=start).table.entries["idle"].cost == 1


def fill_in(sheet, truth, rng):
    head, *rows = sheet.read_text().splitlines()
    for number, row in enumerate(rows):
        kernel, saved, _ = (sheet.parent / name for name in row.split(","))
        cost = planner.load_plan(saved, planner.load(kernel)).reprice(truth).cost
        rows[number] += str(cost * rng.lognormvariate(0, 0.003))
    sheet.write_text("\n".join([head, *rows]))


def test_probes_determine_what_kernels_that_fit_badly_do_not(cli, tmp_path):
    rng, folder = random.Random(0), tmp_path / "probes"
    truth = planner.load_table("spyre").with_settings({"restickify": 0.03, "copy": 0.004})
    rows = ["kernel,time"]
    for name in ("softmax", "swiglu", "layernorm", "rmsnorm_1", "rmsnorm_2", "rmsnorm_3"):
        path = shutil.copy(f"models/spyre/{name}.json", tmp_path)
        rows.append(f"{path},{planner.plan(planner.load(path)).cost * rng.uniform(1, 4)}")
    (tmp_path / "whole.csv").write_text("\n".join(rows))
    first = json.loads(cli("calibrate", tmp_path / "whole.csv", "--probes", folder, "--json").out)
    assert not any(entry["determined"] for entry in first["entries"])
    assert (folder / "copy_1.ktir").exists()
    fill_in(folder / "measurements.csv", truth, rng)
    result = planner.calibrate([tmp_path / "whole.csv", folder / "measurements.csv"])
    found = {entry.key: entry.after for entry in result.entries if entry.determined}
    assert found.keys() >= {"restickify", "copy", "pointwise", "matmul", "multiply_add"}
    assert found.keys() >= set(first["probes"]["entries"])
    assert found == pytest.approx({key: truth.entries[key].cost for key in found}, rel=0.15)
    assert result.scatter[1] < 0.01 < 0.2 < result.scatter[0]
    status, _, err = cli("calibrate", tmp_path / "whole.csv", "--probes", folder)
    assert (status, "no measured time is lost" in err) == (2, True)


def test_ascend_probes_are_bound_by_their_entries(tmp_path):
    a5, wanted = planner.load_table("a5"), ("vsldb", "vmuls.int", "vpack")
    probes = write_probes(tmp_path, "ascend", a5, set(a5.entries) - set(wanted), None)
    assert (probes.entries, probes.kernels) == (wanted, 6)
    for entry in wanted:
        name = tmp_path / f"{entry.replace('.', '_')}_1"
        plan = planner.load_plan(f"{name}.plan.json", planner.load(f"{name}.json"))
        loop = bottlenecks(plan.functions, a5)[0]
        assert loop.instructions[entry] > loop.cost / 2


def test_every_probe_is_a_graph_for_an_entry_of_the_shipped_table():
    for target, costs in (("ascend", "a5"), ("spyre", "spyre")):
        entries = planner.load_table(costs).entries
        for probe in target_named(target)._probes():
            assert probe.entry in entries
            assert planner.loads(json.dumps({"format": 1, "target": target, **probe.graph(1)}))
