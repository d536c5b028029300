"""`planner run`: one function on the user's data."""

from __future__ import annotations

from typing import Any

import numpy as np

from planner.check.arith import dtype_of
from planner.check.base import Outcome, Trial
from planner.check.linalg.arrays import Array
from planner.ir import Function, Kernel
from planner.targets.memref.check.inputs import Inputs
from planner.targets.memref.check.launch import Launch
from planner.targets.memref.check.machine import Machine
from planner.targets.memref.check.memory import Memory, locate


def run(kernel: Kernel, function: Function, trial: Trial) -> Outcome:
    arrays = trial.inputs
    launch = Inputs(function, arrays, {}, kernel.limits).launch()
    results = execute(Machine(kernel, {}), function, launch, launch.memory)
    outputs = {key: np.array(array, order="C") for key, array in arrays.items()}
    for address, _, data, _ in launch.memory.pages():
        position, offset = locate(address)
        part = outputs[f"arg{position}"].reshape(-1).view(np.uint8)[offset : offset + data.size]
        part[:] = data[: part.size]
    return Outcome(outputs | {f"result{n}": result for n, result in enumerate(results)})


def execute(machine: Machine, function: Function, launch: Launch, memory: Memory) -> list[Array]:
    """Programs run one after another; the results are the last one's."""
    results: list[Any] = []
    machine.attach(memory)
    for grid in launch.grids:
        machine.grid = grid
        results = machine.run(function, launch.arguments(function, memory, grid))
    pairs = zip(results, function.result_types, strict=True)
    return [np.asarray(result, dtype_of(type_)) for result, type_ in pairs]
