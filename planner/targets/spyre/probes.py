"""Graphs of one step, for calibration. Each moves bytes in a way of its own.

Memory time all but hides arithmetic, so its probes only keep it from blurring the other prices.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from planner.targets.base import Probe

_ROWS, _COLUMNS = 1024, 1024


def _graph(
    ops: list[dict[str, Any]], output: str, size: int, width: int, of: str
) -> dict[str, Any]:
    """The last op gives `y`. Only the inputs that are read are declared."""
    rows = _ROWS * size
    shapes = {"x": [rows, _COLUMNS], "z": [rows, _COLUMNS], "w": [_COLUMNS, width]}
    read = {name for op in ops for name in op["inputs"]}
    return {
        "inputs": [{"name": n, "dtype": of, "shape": s} for n, s in shapes.items() if n in read],
        "ops": ops,
        "outputs": [{"value": "y", "layout": output}],
    }


def _probe(
    entry: str,
    op: str,
    inputs: str,
    output: str = "STANDARD",
    width: int = 0,
    of: str = "f16",
    **members: Any,
) -> Probe:
    step = {"name": "y", "op": op, "inputs": list(inputs), **members}
    return Probe(entry, partial(_graph, [step], output, width=width, of=of))


def probes() -> list[Probe]:
    return [
        _probe("pointwise", "add", "xz"),
        _probe("turnaround", "neg", "x"),
        _probe("arith", "neg", "x", of="f32"),
        _probe("dl16tofp32", "cast", "x", "any", dtype="f32"),
        _probe("reduce", "sum", "x", "any", attrs={"axis": 0}),
        _probe("restickify", "neg", "x", "STANDARD@0"),
        _probe("rearrange", "cast", "x", dtype="f32"),
        _probe("copy", "concat", "xz", attrs={"axis": 0}),
        _probe("matmul", "matmul", "xw", width=64),
        _probe("multiply_add", "matmul", "xw", width=4096),
    ]
