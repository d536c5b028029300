"""`planner run`: one function on the user's arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from planner.check.base import Outcome, Trial
from planner.check.linalg.arrays import Array
from planner.ir import Function, Kernel, Type
from planner.targets.spyre.check import logical, programs
from planner.targets.spyre.check.casts import check_casts
from planner.targets.spyre.check.lanes import wiring_of
from planner.targets.spyre.check.memory import Memory
from planner.targets.spyre.check.numbers import Numbers, host_dtype
from planner.targets.spyre.check.whole import check_indexed_writes


def run(kernel: Kernel, function: Function, trial: Trial) -> Outcome:
    inputs, numbers, wiring = trial.inputs, Numbers(), wiring_of(trial.options.stagger)
    if programs.is_graph(kernel):
        arguments = [
            numbers.convert(programs.fitted(inputs, at, value, value.type), value.type)
            for at, value in enumerate(function.arguments)
        ]
        results = logical.evaluate(function, arguments, numbers, kernel.limits)
        return Outcome(_results(results, function.result_types))
    if programs.is_arranged(function):
        check_casts(function, wiring)
    has_bytes = any(array.dtype == np.uint8 for array in inputs.values())
    if programs.is_whole_kernel(function) and not has_bytes:
        return Outcome(_run_whole(kernel, function, inputs, wiring))
    if programs.is_whole_kernel(function):
        check_indexed_writes(function)
    return Outcome(_run_buffers(kernel, function, inputs, wiring))


def _run_whole(
    kernel: Kernel, function: Function, inputs: Mapping[str, Array], wiring: Array
) -> dict[str, Array]:
    boundary = programs.ports(function)
    hosts = [
        programs.fitted(inputs, at, value, Type("tensor", port.sticks.shape, port.element))
        for at, (port, value) in enumerate(zip(boundary, function.arguments, strict=True))
        if not port.is_output and port.copy_of is None
    ]
    results = programs.run_on_sticks(kernel, function, boundary, hosts, Numbers(), wiring)
    return _results(results, [port.element for port in boundary if port.is_output])


def _run_buffers(
    kernel: Kernel, function: Function, inputs: Mapping[str, Array], wiring: Array
) -> dict[str, Array]:
    pointers = programs.pointers(function)
    values = {
        at: programs.fitted(inputs, at, value, value.type)
        for at, value in enumerate(function.arguments)
        if at not in pointers
    }
    given = {at: inputs[f"arg{at}"] for at in pointers if f"arg{at}" in inputs}
    launch = programs.Launch(kernel, function, values, Memory(Numbers(), given), wiring)
    for core in range(launch.cores):
        launch.run_core(core)
    outputs = {f"arg{at}": array for at, array in given.items()}
    for buffer in launch.memory.buffers.values():
        if buffer.name.startswith("arg") and len(written := buffer.written_offsets()):
            before = inputs.get(buffer.name)
            size = int(written.max()) + 1 if before is None else len(buffer.contents)
            kernel.limits.check("tensor_elements", size)
            outputs[buffer.name] = _like(before, buffer.read(slice(0, size)), buffer.type)
    return outputs | _results(launch.results, function.result_types)


def _like(before: Array | None, contents: Array, type_: Type) -> Array:
    """A buffer in the dtype and shape that the user gave it in."""
    if before is None:
        return _to_host(contents, type_)
    with np.errstate(all="ignore"):
        if before.dtype == np.uint8 or before.dtype.kind == "V":
            return contents.astype(host_dtype(type_)).view(before.dtype).reshape(before.shape)
        return contents.astype(np.result_type(before, host_dtype(type_))).reshape(before.shape)


def _to_host(array: Array, type_: Type) -> Array:
    """NumPy's files have no bf16 or fp8, so those stay float32, and pairs complex."""
    dtype = host_dtype(type_)
    with np.errstate(all="ignore"):
        return np.array(array, dtype if dtype.isbuiltin == 1 and array.dtype.kind != "c" else None)


def _results(arrays: Sequence[Array], types: Sequence[Type]) -> dict[str, Array]:
    pairs = enumerate(zip(arrays, types, strict=True))
    return {f"result{at}": _to_host(array, type_) for at, (array, type_) in pairs}
