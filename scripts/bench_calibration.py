"""Calibrates `a5` on some Ascend kernels alone, and then with the probes that it asks for.

Usage: python scripts/bench_calibration.py KERNEL...

No device is needed: the times are those of `planner time`, whose model has latency and queues that
the table's linear prices lack.
"""

import csv
import sys
import tempfile
import time
from pathlib import Path

import planner


def cycles(subject):
    return sum(function.cycles for function in planner.time(subject).functions)


def write_sheet(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("kernel", "plan", "time"), *rows])


def calibrated(label, sheets, probes=None):
    started = time.process_time()
    result = planner.calibrate(sheets, probes=probes)
    determined = [entry for entry in result.entries if entry.determined]
    scatter = ", ".join(f"{noise:.1%}" for noise in result.scatter)
    print(
        f"{label}: {len(determined)} of {len(result.entries)} used entries determined, "
        f"{len(result.unused)} unused and scaled by {result.scale:g}; scatter {scatter}; "
        f"{time.process_time() - started:.0f} s of CPU"
    )
    if not determined:
        return
    for entry in result.entries:
        if abs(entry.after / entry.before - 1) > 0.1:
            remark = "" if entry.determined else " (not determined)"
            print(f"  {entry.key}: {entry.before:g} to {entry.after:.3g}{remark}")


def main(paths, folder):
    rows = []
    for number, path in enumerate(paths):
        plan = planner.plan(planner.load(path), effort="quick")
        plan.save(folder / f"{number}.json")
        rows.append((Path(path).resolve(), f"{number}.json", cycles(plan)))
    whole, probes = folder / "whole.csv", folder / "probes" / "measurements.csv"
    write_sheet(whole, rows)
    calibrated(f"{len(rows)} kernels", whole, probes=probes.parent)
    rows = [
        (kernel, saved, cycles(planner.load((probes.parent / kernel).with_suffix(".vpto.mlir"))))
        for kernel, saved, _ in list(csv.reader(probes.read_text().splitlines()))[1:]
    ]
    write_sheet(probes, rows)
    calibrated(f"with {len(rows)} probes", [whole, probes])


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:], Path(scratch))
