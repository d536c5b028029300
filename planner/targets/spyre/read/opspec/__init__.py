"""torch-spyre's OpSpec dumps and Inductor's `output_code.py`. They are parsed, never executed."""

from __future__ import annotations

from planner.errors import Notice, Source
from planner.ir import Kernel
from planner.limits import Limits
from planner.targets.spyre.read.opspec.dump import read_dump
from planner.targets.spyre.read.opspec.translate import translate

__all__ = ["read_opspec"]


def read_opspec(source: Source, limits: Limits) -> Kernel:
    """Each list of OpSpecs becomes a function in the ops of a JSON graph."""
    warnings: list[Notice] = []
    dumped = read_dump(source, limits)
    functions = tuple(translate(kernel, limits, warnings) for kernel in dumped)
    notices = tuple(dict.fromkeys(warnings))
    return Kernel("spyre", "opspec", source, functions, warnings=notices, limits=limits)
