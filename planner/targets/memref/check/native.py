"""`planner run --native`: runs emitted code on this CPU, in a process of its own, and times it.

Each argument is a file, which that process maps at the address that the simulator would give it.
So a kernel that leaves its buffers cannot harm the caller, and a table of addresses holds for both.
"""

from __future__ import annotations

import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from string import Template

import numpy as np

from planner.check.arith import dtype_of
from planner.check.base import Outcome, Trial
from planner.errors import DeviceFaultError, InputError
from planner.ir import Function, Kernel, Value
from planner.ir.rewriter import Rewriter
from planner.ir.text import print_file
from planner.targets.memref.check import llvm
from planner.targets.memref.check.checker import MemrefChecker
from planner.targets.memref.check.inputs import Inputs
from planner.targets.memref.check.launch import GRID_ARGUMENTS, parameters, takes_grid
from planner.targets.memref.check.memory import base_address
from planner.targets.memref.check.memrefs import element_dtype

_ENTRY = "planner_kernel"
_C_TYPES = {
    **{"i1": "_Bool", "i8": "char", "i16": "short", "i32": "int", "i64": "long", "index": "long"},
    **{"f16": "_Float16", "bf16": "__bf16", "f32": "float", "f64": "double"},
}
_LAUNCHER = Template(r"""
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { COUNT = $count, MOST_RUNS = 10000 };
static const double ENOUGH_SECONDS = 0.15;
static const long addresses[COUNT] = {$addresses};
static char *data[COUNT], *first[COUNT];
static long bytes[COUNT];
void $entry($parameters);

static double now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* The last file has six integers for each program. */
static void launch(void) {
  $descriptors
  for (int *g = (int *)data[COUNT - 1]; (char *)g < data[COUNT - 1] + bytes[COUNT - 1]; g += 6)
    $entry($arguments);
}

int main(int argc, char **argv) {
  for (int k = 0; k < COUNT; k++) {
    int file = open(argv[k + 1], O_RDWR);
    bytes[k] = lseek(file, 0, SEEK_END);
    if (!bytes[k]) continue;
    data[k] = mmap((void *)addresses[k], bytes[k], PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    first[k] = malloc(bytes[k]);
    if (data[k] == MAP_FAILED || !first[k]) return perror("the arguments"), 1;
    memcpy(first[k], data[k], bytes[k]);
  }
  /* Every run starts from the same data. The shortest has had the least interference. */
  double least = 1e30, busy = 0, begun = now(CLOCK_PROCESS_CPUTIME_ID);
  int runs = 0;
  for (; runs < MOST_RUNS && busy < ENOUGH_SECONDS; runs++) {
    for (int k = 0; k < COUNT; k++) memcpy(data[k], first[k], bytes[k]);
    double start = now(CLOCK_MONOTONIC);
    launch();
    least = fmin(least, now(CLOCK_MONOTONIC) - start);
    busy = now(CLOCK_PROCESS_CPUTIME_ID) - begun;
  }
  /* CPU time leaves out other processes, which a long run cannot escape. Only its mean is used,
     because on a virtual machine that clock can stand still through a short run. */
  printf("%.9f\n", fmin(least, busy / runs));
}
""")


@dataclass(frozen=True)
class NativeOutcome(Outcome):
    """`seconds` is the least time that the whole grid took on one core, over repeated runs."""

    seconds: float = 0.0


class NativeChecker(MemrefChecker):
    def run(self, kernel: Kernel, function: Function, trial: Trial) -> NativeOutcome:
        if function.result_types or not takes_grid(function):
            message = f"@{function.name} must take the grid and return nothing, to run natively"
            raise InputError(message, function.location)
        inputs = Inputs(function, trial.inputs, {}, kernel.limits)
        launch, values = inputs.launch(), parameters(function)
        arrays = {at: np.asarray(n, dtype_of(values[at].type)) for at, n in launch.numbers.items()}
        arrays |= {**inputs.contents, len(values): np.array(launch.grids, np.int32)}
        with tempfile.TemporaryDirectory(prefix="planner-") as scratch:
            folder = Path(scratch)
            program = llvm.compile_program(_alone(kernel, function), _launcher(values), folder)
            files = [folder / f"arg{position}" for position in range(len(arrays))]
            for position, file in enumerate(files):
                file.write_bytes(arrays[position].tobytes())
            seconds = _timed(program, files, function)
            outputs = {key: np.array(array, order="C") for key, array in trial.inputs.items()}
            for position in inputs.contents:
                after = np.fromfile(files[position], np.uint8)
                outputs[f"arg{position}"].reshape(-1).view(np.uint8)[:] = after
        return NativeOutcome(outputs, seconds=seconds)


def _alone(kernel: Kernel, function: Function) -> str:
    """The function's module, with only what it calls, and under a name that C can say."""
    assert kernel.file is not None and function.op is not None
    rewriter, needed = Rewriter(), kernel.selected(function.name)
    for other in kernel.functions:
        if other not in needed and other.op:
            rewriter.replace(other.op, [])
    for op in kernel.ops:
        if op.name == "builtin.module" and function.op not in op.walk():
            rewriter.replace(op, [])
    named = {**function.op.attributes, "sym_name": _ENTRY, "sym_visibility": "public"}
    rewriter.update(function.op, attributes=named)
    return print_file(rewriter.apply(kernel.file))


def _launcher(values: tuple[Value, ...]) -> str:
    """A `memref<*xT>` is passed as its rank and the address of its descriptor."""
    declared, descriptors, passed = [], [], []
    for at, value in enumerate(values):
        if value.type.name == "memref" and value.type.element is None:
            size = f"bytes[{at}] / {element_dtype(value.type).itemsize}"
            descriptors.append(
                f"long m{at}[] = {{(long)data[{at}], (long)data[{at}], 0, {size}, 1}};"
            )
            declared.append("long, void *")
            passed.append(f"1, m{at}")
        elif value.type.name in _C_TYPES:
            declared.append(_C_TYPES[value.type.name])
            passed.append(f"*({declared[-1]} *)data[{at}]")
        else:
            raise InputError(f"a native run cannot pass the {value.type} {value!r}", value.location)
    return _LAUNCHER.substitute(
        entry=_ENTRY,
        count=len(values) + 1,
        addresses=", ".join(str(base_address(at)) for at in range(len(values) + 1)),
        parameters=", ".join([*declared, *["int"] * GRID_ARGUMENTS]),
        descriptors="\n  ".join(descriptors),
        arguments=", ".join([*passed, *(f"g[{k}]" for k in range(GRID_ARGUMENTS))]),
    )


def _timed(program: Path, files: list[Path], function: Function) -> float:
    done = subprocess.run([program, *files], capture_output=True, errors="replace", check=False)
    if done.returncode:
        reason = signal.strsignal(-done.returncode) if done.returncode < 0 else done.stderr.strip()
        hint = "run it without --native to find the op at fault"
        raise DeviceFaultError(
            f"@{function.name} stopped natively: {reason}", function.location, hint
        )
    return float(done.stdout.split()[-1])
