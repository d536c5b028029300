"""A whole target for an imaginary machine, whose matrices are stored by rows or by columns.

Its matrix unit takes the left operand by rows and the right one by columns, and writes either.
`add` and `relu` take any one layout. It reads the planner's plain JSON graphs, and emits one in
which every value has a layout and every `transpose` is written out.

    pip install ./examples/tiles
    planner verify examples/tiles/layer.json
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from planner import DeviceFaultError, InputError, Kernel
from planner.targets.base import (
    Candidate,
    Checker,
    Conversion,
    Function,
    Instruction,
    Op,
    Options,
    Outcome,
    Problem,
    Proposal,
    Target,
    Trial,
    Value,
)

LAYOUTS = ("rows", "columns")
OPERANDS = {"add": 2, "relu": 1, "matmul": 2}

Line = dict[str, Any] | None
"""What a candidate keeps in order to be emitted: its entry in the emitted graph."""


class Tiles(Target[None, Line]):
    def default_costs(self, kernel: Kernel) -> str:
        return str(Path(__file__).with_suffix(".toml"))

    def propose(self, kernel: Kernel, options: Options) -> Proposal[None, Line]:
        (function,) = kernel.functions
        block = function.body.entry
        *ops, end = block.ops
        candidates = [c for value in function.arguments for c in _inputs(function, value)]
        candidates += [c for op in ops for c in _lowerings(function, op)]
        candidates += [c for value in function.values for c in _transposes(function, value)]
        outputs = list(enumerate(zip(end.operands, end.attributes["layouts"], strict=True)))
        candidates += [
            Candidate(
                "output",
                block,
                needs=((value, layout),),
                choice=("output", position),
                detail={"position": position, "value": _name(value, layout)},
            )
            for position, (value, wanted) in outputs
            for layout in _allowed(wanted, value)
        ]
        required = [*function.arguments, *ops, *(("output", n) for n, _ in outputs)]
        return Proposal((function,), Problem(candidates, required, weights={block: 1}), None)

    def emit(
        self, kernel: Kernel, proposal: Proposal[None, Line], chosen: Sequence[Candidate[Line]]
    ) -> str:
        (function,) = kernel.functions
        lines = [candidate.detail for candidate in chosen if candidate.detail]
        inputs = {c.choice: c.detail for c in chosen if c.lowering == "input"}
        outputs = sorted((line["position"], line["value"]) for line in lines if "position" in line)
        graph = {
            "format": 1,
            "target": "tiles",
            "name": function.name,
            "inputs": [inputs[argument] for argument in function.arguments],
            "ops": [line for line in lines if "op" in line],
            "outputs": [{"value": value} for _, value in outputs],
        }
        return json.dumps(graph, indent=1) + "\n"

    def checker(self) -> Checker:
        return Simulator()


def _name(value: Value, layout: str) -> str:
    return f"{value.name}.{layout}"


def _allowed(written: str | None, value: Value) -> Sequence[str]:
    if written is not None and written not in LAYOUTS:
        raise InputError(f"there is no layout {written}", value.location, "use rows or columns")
    return LAYOUTS if written is None else [written]


def _entry(value: Value, layout: str) -> dict[str, Any]:
    dtype, shape = value.type.scalar.name, value.type.shape
    return {"name": _name(value, layout), "dtype": dtype, "shape": shape, "layout": layout}


def _made(value: Value, layout: str) -> tuple[object, ...]:
    """Only a value as it was made can be transposed, or two transposes would feed each other."""
    return (value, layout), ("made", value, layout)


def _inputs(function: Function, value: Value) -> Iterator[Candidate[Line]]:
    for layout in _allowed(value.attributes["layout"], value):
        yield Candidate(
            "input",
            function.body.entry,
            gives=_made(value, layout),
            choice=value,
            layouts=((value, layout),),
            detail=_entry(value, layout),
        )


def _lowerings(function: Function, op: Op) -> Iterator[Candidate[Line]]:
    if OPERANDS.get(op.name) != len(op.operands):
        raise InputError(f"there is no {op.name} of {len(op.operands)} inputs", op.location)
    for layout in _allowed(op.result.attributes["layout"], op.result):
        needed = LAYOUTS if op.name == "matmul" else [layout] * len(op.operands)
        needs = tuple(zip(op.operands, needed, strict=True))
        inputs = [_name(*form) for form in needs]
        yield Candidate(
            f"by {layout}",
            function.body.entry,
            needs,
            _made(op.result, layout),
            (Instruction(op.name, amount=op.result.type.size or 0),),
            choice=op,
            op=op,
            layouts=((op.result, layout),),
            detail={**_entry(op.result, layout), "op": op.name, "inputs": inputs},
        )


def _transposes(function: Function, value: Value) -> Iterator[Candidate[Line]]:
    for old, new in (LAYOUTS, LAYOUTS[::-1]):
        yield Candidate(
            "transpose",
            function.body.entry,
            needs=(("made", value, old),),
            gives=((value, new),),
            instructions=(Instruction("transpose", amount=value.type.size or 0),),
            conversions=(Conversion(value, old, new),),
            detail={**_entry(value, new), "op": "transpose", "inputs": [_name(value, old)]},
        )


class Simulator(Checker):
    """Runs a source graph by its meaning, and holds an emitted one to the machine's layouts too."""

    def run(self, kernel: Kernel, function: Function, trial: Trial) -> Outcome:
        arrays = {value: trial.argument(function, value) for value in function.arguments}
        *ops, end = function.body.entry.ops
        is_emitted = all(value.attributes["layout"] for value in function.values)
        for op in ops:
            if is_emitted:
                _check_layouts(op)
            arrays[op.result] = _MEANINGS[op.name](*(arrays[value] for value in op.operands))
        return Outcome({f"result{n}": arrays[value] for n, value in enumerate(end.operands)})


_MEANINGS = {
    "add": np.add,
    "relu": lambda x: np.maximum(x, 0),
    "matmul": np.matmul,
    "transpose": lambda x: x,  # The same matrix, stored the other way.
}


def _check_layouts(op: Op) -> None:
    *operands, result = (value.attributes["layout"] for value in (*op.operands, op.result))
    if op.name == "matmul" and operands != ["rows", "columns"]:
        raise DeviceFaultError("matmul takes rows, then columns", op.location)
    if op.name in ("add", "relu") and set(operands) != {result}:
        raise DeviceFaultError(f"{op.name} mixes layouts", op.location)
