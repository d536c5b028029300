"""`planner run`: one function on the user's data."""

from __future__ import annotations

from typing import Any

import numpy as np

from planner.check import arith
from planner.check.base import Outcome, Trial, missing_input
from planner.errors import DeviceFaultError
from planner.ir import Function, Kernel, Type, Value
from planner.targets.ascend.check import cells
from planner.targets.ascend.check.cells import POISON
from planner.targets.ascend.check.core import Core, fault
from planner.targets.ascend.check.instructions import MAKERS
from planner.targets.ascend.check.launching import Setup, given_values, launch
from planner.targets.ascend.check.memory import Pointer
from planner.targets.ascend.check.numbers import Array, element_of
from planner.targets.ascend.check.predicates import active
from planner.targets.ascend.check.syntax import kind_of
from planner.targets.ascend.read.vmi import is_mask
from planner.targets.ascend.read.vpto import mask_width


def _buffer(core: Core, pointer: Pointer, given: Array) -> Array:
    """The buffer after the run, in the dtype and shape that it came in."""
    buffer, memory = pointer.buffer, pointer.buffer.memory
    touched = np.arange(buffer.low, buffer.high)
    outside = touched[(touched < 0) | (touched >= given.nbytes)] + buffer.base
    for address in outside[memory.writers[outside] > 0][:1]:
        where = f"{buffer.describe(address)}, outside the {given.nbytes} bytes given"
        raise fault(core.ops[memory.writers[address] - 1], f"writes {where}")
    own = slice(buffer.base, buffer.base + given.nbytes)
    undefined = np.flatnonzero(memory.cells[own] >= POISON) + buffer.base
    for number in np.unique(memory.writers[undefined]):
        op = core.ops[number - 1]
        where = buffer.describe(undefined[memory.writers[undefined] == number][0])
        if not op.name.startswith(("pto.mte_", "pto.copy_")):
            hint = "it comes from UB that nothing wrote, or from a lane that holds no data"
            raise fault(op, f"stores an undefined lane, which reaches {where}", hint)
        core.warn(op, f"copies bytes of UB that hold no data to {where}; they read as 0")
    data = cells.to_bytes(np.where(memory.cells[own] >= POISON, 0, memory.cells[own]))
    return data.view(given.dtype).reshape(given.shape)


def _result(function: Function, value: Any, type_: Type) -> Array:
    """A register's undefined lanes, which its layout may well have, read as 0."""
    if isinstance(value, Pointer):
        return np.array(value.address - value.buffer.base)
    if kind_of(type_) in "nf":
        return np.array(value, arith.dtype_of(type_))
    if not isinstance(value, np.ndarray):
        raise DeviceFaultError(f"@{function.name} cannot return {type_}", function.location)
    defined = np.where(value >= POISON, 0, value)
    if kind_of(type_) == "m":
        defined = active(defined, mask_width(Value("result", type_, function.location)))
    if kind_of(type_) == "m" or is_mask(type_):
        return defined.ravel().astype(bool)
    return cells.to_bytes(defined).ravel().view(element_of(type_).dtype)


def run(kernel: Kernel, function: Function, trial: Trial) -> Outcome:
    inputs = trial.inputs
    values = given_values(function, inputs)
    for position, argument in enumerate(function.arguments):
        if argument not in values:
            raise missing_input(f"arg{position}", argument)
    core = Core(kernel, MAKERS)
    finished = launch(core, function, Setup(values))
    for race in core.races:
        core.warn_of(race)
    outputs = {
        f"arg{position}": _buffer(core, argument, np.asarray(inputs[f"arg{position}"]))
        for position, argument in enumerate(finished.arguments)
        if isinstance(argument, Pointer)
    }
    for position, pair in enumerate(zip(finished.results, function.result_types, strict=True)):
        outputs[f"result{position}"] = _result(function, *pair)
    return Outcome(outputs, tuple(core.warnings.values()))
