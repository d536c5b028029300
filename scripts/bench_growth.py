"""The `growth` and `limit` commands of `bench_speed.py`: awkward inputs, and time limits."""

from __future__ import annotations

import time
import tracemalloc

import planner

POINTER, VECTOR = "!pto.ptr<f32, ub>", "!pto.vmi.vreg<64xf32>"
CONSTANTS = [f"%c{n} = arith.constant {n} : index" for n in (0, 1, 2, 64)]


def _function(header: str, lines: list[str]) -> str:
    body = "".join(f"  {line}\n" for line in (*CONSTANTS, *lines, "return"))
    return f"func.func {header} {{\n{body}}}\n"


def _copy(offset: str) -> list[str]:
    return [
        f"%v = pto.vmi.vload %x[{offset}] : {POINTER} -> {VECTOR}",
        f"pto.vmi.vstore %v, %out[{offset}] : {VECTOR}, {POINTER}",
    ]


def nest(depth: int) -> str:
    """Loops in loops, which all carry the offset that the innermost advances."""
    lines, offset = [], "%c0"
    for level in range(depth):
        loop = f"scf.for %i{level} = %c0 to %c2 step %c1 iter_args(%o{level} = {offset})"
        lines.append(f"%r{level} = {loop} -> (index) {{")
        offset = f"%o{level}"
    lines += [*_copy(offset), f"%r{depth} = arith.addi {offset}, %c64 : index"]
    for level in range(depth, 0, -1):
        lines += [f"scf.yield %r{level} : index", "}"]
    return _function(f"@nest(%x: {POINTER}, %out: {POINTER})", lines)


def chain(length: int) -> str:
    """Each function copies a vector, and calls the next at a later offset."""
    functions = []
    for link in range(length):
        lines = _copy("%at" if link else "%c0")
        if link + 1 < length:
            lines.append(f"%next = arith.addi {'%at' if link else '%c0'}, %c64 : index")
            types = f"({POINTER}, {POINTER}, index) -> ()"
            lines.append(f"func.call @f{link + 1}(%x, %out, %next) : {types}")
        header = f"@f{link}(%x: {POINTER}, %out: {POINTER}, %at: index)"
        functions.append(_function(f"private {header}" if link else header, lines))
    return "".join(functions)


def in_a_loop(block: str) -> str:
    """A function of one block, with a loop around all from its first load on."""
    lines = block.splitlines()
    start = next(number for number, line in enumerate(lines) if "vload" in line)
    loop = ["scf.for %i = %c0 to %c256 step %c1 {", *lines[start:-2], "}"]
    return "\n".join([*lines[:start], *loop, *lines[-2:]])


def _plan_and_emit(text: str, effort: str) -> None:
    planner.plan(planner.loads(text), effort=effort).emit()


def growth(effort: str) -> None:
    """Memory is the peak of Python's own, from a second run: tracing it slows the run down."""
    _plan_and_emit(nest(2), effort)  # For the imports.
    for kernel, sizes in ((nest, (7, 14, 28, 56)), (chain, (100, 200, 400, 800))):
        for size in sizes:
            text, started = kernel(size), time.process_time()
            _plan_and_emit(text, effort)
            seconds = time.process_time() - started
            tracemalloc.start()
            _plan_and_emit(text, effort)
            megabytes = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
            print(f"{kernel.__name__} of {size:3}: CPU {seconds:.3f} s, {megabytes:.1f} MB")


def limit(block: str, limits: list[float]) -> None:
    """A time limit is on the wall clock, so this needs a quiet machine."""
    _plan_and_emit(nest(2), "full")  # For the imports.
    for name, text in (("long loop", in_a_loop(block)), ("nest of 16", nest(16))):
        for effort in ("quick", "full"):
            for seconds in limits:
                kernel = planner.loads(text)
                wall, cpu = time.perf_counter(), time.process_time()
                plan = planner.plan(kernel, effort=effort, time_limit=seconds)
                plan.emit()
                wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
                print(
                    f"{name}, {effort}, limit {seconds:g} s: {wall:.2f} s (CPU {cpu:.2f} s),"
                    f" {plan.status}, cost {plan.cost:g}, bound {plan.bound:g}"
                )
