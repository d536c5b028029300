"""Fits the memref cost table to this CPU, in nanoseconds. It needs what `run --native` needs.

    python scripts/fit_memref.py my-cpu.toml
    planner emit kernel.ttir --costs my-cpu.toml

It times small kernels of each class of access under each kind of plan, and hands those times to
`planner.calibrate`. They compute next to nothing, because the table prices only the accesses.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import planner

# Each of these bans leaves the next kind of plan: reading in place, a direct store, a view, an
# unmasked path, a plain copy, and element by element.
LADDER: list[dict[str, Any]] = [
    {"set": {"guard": 0, "inplace": 0, "direct": 0, "copy": 0, "run": 0}},
    {"forbid": ["guard"], "set": {"inplace": 0, "direct": 0, "copy": 0, "run": 0}},
    {"forbid": ["inplace", "view", "guard"], "set": {"direct": 0, "copy": 0, "run": 0}},
    {"forbid": ["direct"], "set": {"view": 0, "guard": 0, "copy": 0}},
    {"forbid": ["direct", "view", "guard"], "set": {"gather": 1e3, "scatter": 1e3}},
    {"forbid": ["copy"]},
]
# Each entry does all that those after it do, or more.
_PREFERRED = {
    "gather.ordered": ["gather"],
    "gather": ["element"],
    "element": ["inplace.strided"],
    "scatter": ["scatter.parallel", "element.stored"],
    "element.stored": ["direct.strided"],
}
_LANES = 1 << 15  # Of one launch: its buffers then lie in the second-level cache.


class Case(NamedTuple):
    """A tile is loaded, and stored. `order` says how each side lies in memory."""

    rows: int
    columns: int
    order: tuple[str, str] = ("rows", "rows")
    masked: bool = False
    additions: int = 1
    ending: str = "store"


CASES = [
    Case(1, 16),
    Case(1, 32, masked=True, additions=0),
    Case(1, 64, masked=True),
    Case(1, 128, additions=3),
    Case(1, 256, additions=0),
    Case(1, 1024, masked=True),
    Case(1, 2048, masked=True, additions=3),
    Case(32, 16, masked=True, additions=0),
    Case(64, 8, additions=0),
    Case(8, 32, masked=True, additions=3),
    Case(16, 64),
    Case(32, 128, masked=True),
    Case(32, 32, ("columns", "rows"), masked=True),
    Case(16, 16, ("columns", "rows"), additions=0),
    Case(16, 32, ("rows", "columns")),
    Case(32, 16, ("rows", "columns"), additions=0),
    Case(16, 16, ("indexed", "rows"), additions=0),
    Case(64, 8, ("indexed", "rows")),
    Case(8, 128, ("indexed", "rows"), masked=True),
    Case(1, 256, ("shuffled", "rows"), additions=0),
    Case(4, 64, ("shuffled", "rows"), masked=True),
    Case(8, 64, ("shuffled", "shuffled"), masked=True),
    Case(1, 512, ("rows", "shuffled"), additions=0),
    Case(1, 256, ending="in place"),
    Case(1, 128, ("shuffled", "rows"), ending="in place"),
    Case(1, 128, ending="atomic"),
]


def source(case: Case) -> str:
    """Program p moves rows p * R to p * R + R of a matrix with %n columns and %m rows."""
    rows, columns = case.rows, case.columns
    tile, row, column = (f"tensor<{r}x{c}x" for r, c in ((rows, columns), (rows, 1), (1, columns)))
    whole, pointers = f"{tile}i32>", f"{tile}!tt.ptr<f32>>"
    offsets = {
        "rows": "%by_rows",
        "columns": "%by_columns",
        "indexed": "%by_index",
        "shuffled": "%by_bits",
    }
    mask = ", %mask" if case.masked else ""
    value = f"%v{case.additions}"
    sums = (f"%v{n + 1} = arith.addf %v{n}, %v0 : {tile}f32>" for n in range(case.additions))
    ending = f"tt.store %to, {value}{mask} : {pointers}"
    if case.ending == "atomic":
        types = f"({pointers}, {tile}f32>) -> {tile}f32>"
        ending = f"%old = tt.atomic_rmw fadd, acq_rel, gpu, %to, {value} : {types}"
    indexed = f"""
      %ids_all = tt.splat %ids : !tt.ptr<i32> -> {row}!tt.ptr<i32>>
      %ids_at = tt.addptr %ids_all, %i_tall : {row}!tt.ptr<i32>>, {row}i32>
      %id = tt.load %ids_at : {row}!tt.ptr<i32>>
      %id_all = tt.broadcast %id : {row}i32> -> {whole}
      %id_start = arith.muli %id_all, %n_all : {whole}
      %by_index = arith.addi %id_start, %j : {whole}"""
    return f"""
    tt.func @move(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %ids: !tt.ptr<i32>, %m: i32, %n: i32) {{
      %program = tt.get_program_id x : i32
      %height = arith.constant {rows} : i32
      %first = arith.muli %program, %height : i32
      %first_all = tt.splat %first : i32 -> tensor<{rows}xi32>
      %down = tt.make_range {{start = 0 : i32, end = {rows} : i32}} : tensor<{rows}xi32>
      %i_flat = arith.addi %first_all, %down : tensor<{rows}xi32>
      %i_tall = tt.expand_dims %i_flat {{axis = 1 : i32}} : tensor<{rows}xi32> -> {row}i32>
      %i = tt.broadcast %i_tall : {row}i32> -> {whole}
      %along = tt.make_range {{start = 0 : i32, end = {columns} : i32}} : tensor<{columns}xi32>
      %j_wide = tt.expand_dims %along {{axis = 0 : i32}} : tensor<{columns}xi32> -> {column}i32>
      %j = tt.broadcast %j_wide : {column}i32> -> {whole}
      %m_all = tt.splat %m : i32 -> {whole}
      %n_all = tt.splat %n : i32 -> {whole}
      %mask = arith.cmpi slt, %j, %n_all : {whole}
      %row_start = arith.muli %i, %n_all : {whole}
      %by_rows = arith.addi %row_start, %j : {whole}
      %column_start = arith.muli %j, %m_all : {whole}
      %by_columns = arith.addi %column_start, %i : {whole}
      %three = arith.constant dense<3> : {whole}
      %by_bits = arith.xori %by_rows, %three : {whole}
      {indexed if "indexed" in case.order else ""}
      %xs = tt.splat %x : !tt.ptr<f32> -> {pointers}
      %ys = tt.splat {"%x" if case.ending == "in place" else "%y"} : !tt.ptr<f32> -> {pointers}
      %from = tt.addptr %xs, {offsets[case.order[0]]} : {pointers}, {whole}
      %to = tt.addptr %ys, {offsets[case.order[1]]} : {pointers}, {whole}
      %v0 = tt.load %from{mask} : {pointers}
      {" ".join(sums)}
      {ending}
      tt.return
    }}"""


def inputs(case: Case) -> dict[str, Any]:
    programs = _LANES // (case.rows * case.columns) + 1  # No stride is then a power of two.
    height, random = programs * case.rows, np.random.default_rng(0)
    data = random.uniform(0, 1, height * case.columns).astype(np.float32)
    ids = random.permutation(height).astype(np.int32)
    arguments = [data, np.zeros_like(data), ids, np.int32(height), np.int32(case.columns)]
    return {**{f"arg{at}": value for at, value in enumerate(arguments)}, "grid": programs}


def plans(kernel: planner.Kernel, ladder: list[dict[str, Any]]) -> Iterator[planner.Plan]:
    """The distinct plans of the ladder. Its prices only steer; the fit reads the instructions."""
    seen = set()
    for options in ladder:
        plan = planner.plan(kernel, **options)
        if (text := plan.emit()) not in seen:
            seen.add(text)
            yield plan


def native_seconds(text: str, given: dict[str, Any]) -> float:
    outcome: Any = planner.run(planner.loads(text, target="memref"), given, native=True)
    return float(outcome.seconds)


def with_ties_broken(table: planner.CostTable) -> planner.CostTable:
    """Some lowerings are one loop on one core, so noise alone would choose between them."""
    entries = dict(table.entries)
    for other, preferred in _PREFERRED.items():
        limit = round(0.9 * entries[other].cost, 5)
        for key in preferred:
            if entries[key].cost > limit or key == "scatter.parallel":
                entries[key] = replace(entries[key], cost=limit, source=f"just below {other}")
    return replace(table, entries=entries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path, help="the TOML file to write")
    table = parser.parse_args().table
    measured = []
    for case in CASES:
        given = inputs(case)
        # LLVM may vectorise a gather of contiguous lanes, but its price is for irregular ones.
        ladder = LADDER if "shuffled" in case.order else LADDER[:-1]
        for plan in plans(planner.loads(source(case)), ladder):
            measured.append((plan, native_seconds(plan.emit(), given) / given["grid"] * 1e9))
    fit = planner.calibrate(measured, costs="memref", overhead=True)
    # These have moved with the measurements too, so they are more than estimates.
    loosely = f"fitted to {len(measured)} measurements, which leave it open by over a fifth"
    entries = dict(fit.table.entries)
    for entry in fit.entries:
        if not entry.determined:
            entries[entry.key] = replace(entries[entry.key], source=loosely)
    fitted = with_ties_broken(replace(fit.table, entries=entries))
    about = "Loads and stores lowered to memrefs, in nanoseconds of one CPU core."
    replace(fitted, name=table.stem, description=about).save(table)
    for entry in fit.entries:
        print(
            f"{entry.key:18} {entry.after:8.4f}{'' if entry.determined else '  (not determined)'}"
        )
    if fit.after:
        print(f"{len(measured)} plans; error when left out: {fit.after.mean:.0%} on average")


if __name__ == "__main__":
    main()
