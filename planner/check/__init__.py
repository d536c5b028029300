"""Executes kernels, logical or emitted, sharing no lane reasoning with the targets' rules.

Each target has a package here with the two functions of `Simulator`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

from planner.errors import NotCheckedError, Notice
from planner.ir import Kernel

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Trial:
    """How to run: which function, from what data, and under which of the plan's promises."""

    function: str | None = None
    inputs: Arrays | None = None
    seed: int = 0
    assume: tuple[str, ...] = ()
    assume_aligned: bool = False
    stagger: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Outcome:
    """The buffers after a run as `arg0`, `arg1`, ..., and any results as `result0`, ..."""

    outputs: Arrays
    warnings: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Verification:
    """A check that passed. `runs` counts the compared runs of each function.

    `measurements` are lines for the user, such as the largest error of a fusion.
    """

    runs: Mapping[str, int] = field(default_factory=dict)
    measurements: tuple[str, ...] = ()
    warnings: tuple[Notice, ...] = ()


class Simulator(Protocol):
    def run(self, kernel: Kernel, trial: Trial) -> Outcome:
        """Raises DeviceFaultError where the device would fault."""

    def verify(self, source: Kernel, emitted: Kernel, trial: Trial) -> Verification:
        """Raises MismatchError, DeviceFaultError or NotCheckedError unless all agrees."""


def simulator_for(target: str) -> Simulator:
    if target == "custom":
        raise NotCheckedError("not checked: a custom graph does not say what its ops compute")
    return cast(Simulator, import_module(f"planner.targets.{target}.check"))
