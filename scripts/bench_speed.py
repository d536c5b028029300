"""Measures how fast the planner is: on real kernels, on large generated ones, and from cold.

    python scripts/bench_speed.py production     # needs ../shared/corpus
    python scripts/bench_speed.py large --ops 1000 10000 --beside ../older-checkout
    python scripts/bench_speed.py cold
    python scripts/bench_speed.py growth         # deep nests and long call chains
    python scripts/bench_speed.py limit          # time limits, on a 600-op loop and a deep nest
    python scripts/bench_speed.py kernel --ops 100 > mixed.pto

With no command it runs the first three. Use a quiet machine; CPU time is shown beside wall time.
"""

from __future__ import annotations

import argparse
import importlib
import inspect
import random
import resource
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
LANES, GROUPS, SLOTS = 256, 8, 64
DTYPES = ("f32", "f16", "bf16", "f8E4M3FN")
MOST_LIVE = 6


class Vector(NamedTuple):
    name: str
    dtype: str
    lanes: int = LANES

    @property
    def type(self) -> str:
        return f"!pto.vmi.vreg<{self.lanes}x{self.dtype}>"


class MixedKernel:
    """One block of loads, casts, arithmetic, group reductions and stores, none of them dead.

    A few values are live at a time, and one in four is read again later.
    """

    def __init__(self, ops: int, seed: int = 0) -> None:
        self._chance = random.Random(seed)
        self._lines: list[str] = []
        self._live: list[Vector] = []
        steps = (self._load, self._cast, self._arithmetic, self._reduce, self._store)
        while len(self._lines) + len(self._live) < ops:
            if len(self._live) < 2:
                self._load()
            elif len(self._live) > MOST_LIVE:
                self._store()
            else:
                self._chance.choices(steps, (4, 2, 6, 1, 1))[0]()
        while self._live:
            self._store()

    def text(self) -> str:
        pointers = [f"%{end}_{t}: !pto.ptr<{t}, ub>" for end in ("in", "out") for t in DTYPES]
        numbers = (1, *range(0, SLOTS * LANES + 1, LANES))
        lines = [f"%c{n} = arith.constant {n} : index" for n in numbers]
        lines.append(f"%all = pto.vmi.create_mask %c{LANES} : index -> !pto.vmi.mask<{LANES}xpred>")
        body = "".join(f"  {line}\n" for line in (*lines, *self._lines, "return"))
        return f"func.func @mixed({', '.join(pointers)}) {{\n{body}}}\n"

    def _define(self, text: str, dtype: str, lanes: int = LANES) -> Vector:
        result = Vector(f"%v{len(self._lines)}", dtype, lanes)
        self._lines.append(f"{result.name} = pto.vmi.{text} -> {result.type}")
        return result

    def _place(self, end: str, dtype: str) -> tuple[str, str]:
        offset = LANES * self._chance.randrange(SLOTS)
        return f"%{end}_{dtype}[%c{offset}]", f"!pto.ptr<{dtype}, ub>"

    def _pick(self) -> Vector:
        index = self._chance.randrange(len(self._live))
        return self._live[index] if self._chance.random() < 0.25 else self._live.pop(index)

    def _as(self, value: Vector, dtype: str) -> Vector:
        if value.dtype == dtype:
            return value
        if "f32" not in (value.dtype, dtype):
            value = self._as(value, "f32")
        attributes = "" if dtype == "f32" else ' {saturate = "SAT"}'
        return self._define(f"vcvt {value.name}{attributes} : {value.type}", dtype)

    def _load(self) -> None:
        dtype = self._chance.choice(DTYPES)
        address, pointer = self._place("in", dtype)
        self._live.append(self._define(f"vload {address} : {pointer}", dtype))

    def _cast(self) -> None:
        value = self._pick()
        self._live.append(
            self._as(value, "f32" if value.dtype != "f32" else self._chance.choice(DTYPES[1:]))
        )

    def _binary(self, name: str, a: Vector, b: Vector) -> None:
        self._live.append(self._define(f"{name} {a.name}, {b.name} : {a.type}, {b.type}", a.dtype))

    def _arithmetic(self) -> None:
        a, b = self._pick(), self._pick()
        dtype = a.dtype if a.dtype == b.dtype != DTYPES[-1] else "f32"
        name = self._chance.choice(("vadd", "vmul", "vsub", "vmax"))
        self._binary(name, self._as(a, dtype), self._as(b, dtype))

    def _reduce(self) -> None:
        value = self._as(self._pick(), "f32")
        name, extra = self._chance.choice((("vcmax", ""), ("vcadd", ", reassoc")))
        types = f"{value.type}, !pto.vmi.mask<{LANES}xpred>"
        text = f"{name} {value.name}, %all {{group = {GROUPS}{extra}}} : {types}"
        groups = self._define(text, "f32", GROUPS)
        if self._chance.random() < 0.3:
            self._write(groups, f", %c1 {{group = {GROUPS}}}")
        else:
            text = f"vbrc {groups.name} {{group = {GROUPS}}} : {groups.type}"
            self._binary("vsub", value, self._define(text, "f32"))

    def _store(self) -> None:
        self._write(self._live.pop(0))

    def _write(self, value: Vector, grouping: str = "") -> None:
        address, pointer = self._place("out", value.dtype)
        line = f"pto.vmi.vstore {value.name}, {address}{grouping} : {value.type}, {pointer}"
        self._lines.append(line)


class Run(NamedTuple):
    wall: float
    cpu: float
    cost: float
    bound: float
    status: str
    megabytes: float


def run(text: str, effort: str) -> Run:
    """Load, plan and emit. A checkout from before there were efforts plans at `quick`."""
    import planner

    has_efforts = "effort" in inspect.signature(planner.plan).parameters
    options: dict[str, Any] = {"effort": effort} if has_efforts else {}
    wall, cpu = time.perf_counter(), time.process_time()
    plan = planner.plan(planner.loads(text), **options)
    plan.emit()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Run(wall, cpu, plan.cost, plan.bound, plan.status, peak)


def _enter(checkout: Path, effort: str) -> None:
    """A small kernel is planned first, so that no import is timed."""
    sys.path.insert(0, str(checkout))
    for name in ("ml_dtypes", "ortools.sat.python.cp_model_helper"):  # It may need neither.
        importlib.import_module(name)
    run(MixedKernel(30).text(), effort)


def measured(texts: list[str], checkouts: list[Path], effort: str, repeats: int) -> list[list[Run]]:
    """For each checkout and text, the run of least CPU time.

    Each repeat has a new process for each checkout, which meets each text for the first time. The
    processes take turns, so that a busy machine slows them alike.
    """
    runs: list[list[list[Run]]] = [[[] for _ in texts] for _ in checkouts]
    for _ in range(repeats):
        with ExitStack() as stack:
            workers = [
                stack.enter_context(
                    ProcessPoolExecutor(1, get_context("spawn"), _enter, (checkout, effort))
                )
                for checkout in checkouts
            ]
            for index, text in enumerate(texts):
                for worker, own in zip(workers, runs, strict=True):
                    own[index].append(worker.submit(run, text, effort).result())
    return [[min(tries, key=lambda r: r.cpu) for tries in own] for own in runs]


def production(corpus: Path, checkouts: list[Path], effort: str, repeats: int) -> None:
    paths = sorted(corpus.glob("ascend/runtime/kernel-*/kernel.pto"))
    if not paths:
        sys.exit(f"there are no production kernels under {corpus}")
    results = measured([path.read_text() for path in paths], checkouts, effort, repeats)
    print(f"{'kernel':58}", *(f"{f'{checkout.name} CPU s':>16}" for checkout in checkouts))
    for path, *runs in zip(paths, *results, strict=True):
        print(f"{path.parent.name:58}", *(f"{r.cpu:16.3f}" for r in runs))
    for checkout, own in zip(checkouts, results, strict=True):
        wall, cpu = statistics.median(r.wall for r in own), statistics.median(r.cpu for r in own)
        print(
            f"{checkout.name}: median {wall:.3f} s (CPU {cpu:.3f} s),"
            f" slowest {max(r.wall for r in own):.3f} s,"
            f" {sum(r.status == 'optimal' for r in own)} of {len(own)} proved optimal"
        )
    for checkout, theirs in zip(checkouts[1:], results[1:], strict=True):
        ratios = [a.cpu / b.cpu for a, b in zip(results[0], theirs, strict=True)]
        print(
            f"CPU time over {checkout.name}'s: median {statistics.median(ratios):.2f},"
            f" geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}"
        )


def large(sizes: list[int], seed: int, checkouts: list[Path], effort: str, repeats: int) -> None:
    """Each size runs in a process of its own, so that its memory counts."""
    for ops in sizes:
        text = MixedKernel(ops, seed).text()
        runs = [own[0] for own in measured([text], checkouts, effort, repeats)]
        for checkout, r in zip(checkouts, runs, strict=True):
            print(
                f"{ops} ops, {checkout.name}: {r.wall:.1f} s (CPU {r.cpu:.1f} s),"
                f" {r.megabytes:.0f} MB, cost {r.cost:g},"
                f" {r.cost / r.bound - 1:.2%} above its bound"
            )
        for checkout, r in zip(checkouts[1:], runs[1:], strict=True):
            print(f"{ops} ops: CPU time over {checkout.name}'s: {runs[0].cpu / r.cpu:.2f}")


def cold(effort: str, repeats: int = 7) -> None:
    for words in (["--help"], ["plan", "models/ascend/fp4_dequant.pto", "--effort", effort]):
        walls, before = [], sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        for _ in range(repeats):
            started = time.perf_counter()
            command = [sys.executable, "-m", "planner", *words]
            subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
            walls.append(time.perf_counter() - started)
        cpu = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / repeats
        print(
            f"planner {' '.join(words)}: median {statistics.median(walls):.2f} s (CPU {cpu:.2f} s)"
        )


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = ("production", "large", "cold", "kernel", "growth", "limit")
    options.add_argument("command", nargs="?", choices=commands)
    options.add_argument("--limits", type=float, nargs="+", default=[0.1, 1, 2, 5])
    options.add_argument("--ops", type=int, nargs="+", default=[1000, 10_000])
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--corpus", type=Path, default=ROOT.parent / "shared" / "corpus")
    options.add_argument("--effort", choices=("quick", "full"), default="quick")
    options.add_argument("--beside", type=Path, help="another checkout, to compare with this one")
    options.add_argument("--repeats", type=int, default=1, help="the quickest of these counts")
    asked = options.parse_args()
    if asked.beside and not (asked.beside / "planner" / "__init__.py").is_file():
        options.error(f"{asked.beside} is not a checkout of layout-planner")
    if asked.repeats < 1:
        options.error("--repeats must be at least 1")
    checkouts = [ROOT, asked.beside.resolve()] if asked.beside else [ROOT]
    if asked.command == "kernel":
        sys.stdout.write(MixedKernel(asked.ops[0], asked.seed).text())
    if asked.command == "growth":
        from bench_growth import growth

        growth(asked.effort)
    if asked.command == "limit":
        from bench_growth import limit

        limit(MixedKernel(600, asked.seed).text(), asked.limits)
    if asked.command in (None, "cold"):
        cold(asked.effort)
    if asked.command in (None, "large"):
        large(asked.ops, asked.seed, checkouts, asked.effort, asked.repeats)
    if asked.command in (None, "production"):
        production(asked.corpus, checkouts, asked.effort, asked.repeats)


if __name__ == "__main__":
    main()
