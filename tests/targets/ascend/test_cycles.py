"""On our own timing model, full effort keeps its lead over PTOAS at production length."""

import csv
import statistics

import planner


def cycles(kernel, arguments):
    pairs = (word.split("=") for word in arguments.split())
    given = {f"arg{position}": int(number) for position, number in pairs}
    return planner.time(kernel, arg=given).functions[-1].cycles


def test_long_loops_verify_and_beat_ptoas_within_the_registers(corpus):
    folder, ratios = corpus / "ascend-long", []
    for row in csv.DictReader((folder / "index.csv").read_text().splitlines()):
        plan = planner.plan(planner.load(folder / f"{row['case']}.pto"))
        assert planner.verify(plan).runs and not plan.warnings, row["case"]
        theirs = planner.load(folder / f"{row['case']}.ptoas.vpto.mlir")
        ours = planner.loads(plan.emit())
        ratios.append(cycles(ours, row["arguments"]) / cycles(theirs, row["arguments"]))
    assert len(ratios) == 17
    assert max(ratios) <= 1.03
    assert statistics.geometric_mean(ratios) <= 0.54
