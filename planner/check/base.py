"""What a target provides so that its kernels can be run and compared. `driver.py` does the rest."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from planner.check.arith import dtype_of
from planner.errors import InputError, MismatchError, Notice, PlannerError
from planner.ir import Function, Kernel, Op, Value
from planner.options import DEFAULTS, Options

Arrays = Mapping[str, NDArray[Any]]
Draw = TypeVar("Draw")
Run = TypeVar("Run")
_PLAIN_DRAWS = 3


@dataclass(frozen=True)
class Trial:
    """How to run: on what data, and under which of the plan's promises.

    `inputs` has the user's arguments as `arg0`, `arg1`, ...; `verify` draws those that it lacks.
    """

    inputs: Arrays = field(default_factory=dict)
    seed: int = 0
    options: Options = DEFAULTS

    def argument(self, function: Function, argument: Value) -> NDArray[Any]:
        """The array given for one of a function's arguments."""
        key = f"arg{function.arguments.index(argument)}"
        if key not in self.inputs:
            raise missing_input(key, argument)
        return self.inputs[key]


@dataclass(frozen=True)
class Outcome:
    """The buffers after a run as `arg0`, `arg1`, ..., and any results as `result0`, ..."""

    outputs: Arrays
    warnings: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Pair:
    """A function of the source, and its `twin` in the emitted code."""

    source: Kernel
    function: Function
    emitted: Kernel
    twin: Function
    trial: Trial


def argument_keys(count: int) -> list[str]:
    return [f"arg{position}" for position in range(count)]


def missing_input(key: str, argument: Value) -> InputError:
    return InputError(f"the inputs lack {key}, for %{argument.name}", argument.location)


class Comparison(ABC, Generic[Draw, Run]):
    """One pair, compared draw by draw. For each draw the driver does this:

        expected = comparison.run_source(draw)      # a fault here only means an unsuitable draw
        comparison.compare(draw, expected)          # a fault here is a fault of the emitted code

    The members below are what it then reports.
    """

    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self.runs: Counter[Function] = Counter()
        """The draws that showed something, for the function and each callee that they reached."""
        self.refusal: PlannerError | None = None
        """Why the source last refused a draw. The driver sets this."""

    @abstractmethod
    def draws(self) -> Iterable[Draw]:
        """Sets of arguments, until there are enough. Each may depend on how the last ones went."""

    @abstractmethod
    def run_source(self, draw: Draw) -> Run:
        """Raises DeviceFaultError or UnsuitableRunError if the draw does not suit the source."""

    @abstractmethod
    def compare(self, draw: Draw, expected: Run) -> None:
        """Runs the twin and adds to `runs`, or raises MismatchError or DeviceFaultError."""

    def describe(self, draw: Draw) -> Sequence[str]:
        """What a user needs to know of a draw beside the seed, such as `%n = 3`."""
        return ()

    def conclude(self) -> None:
        """After the last draw: raises if the runs are not enough to say anything."""

    def unreached(self) -> Iterable[Op]:
        """The accesses and the planned code that no compared run executed."""
        return ()

    def warnings(self) -> Iterable[Notice]:
        return ()

    def measurements(self) -> Iterable[str]:
        """Lines for the user, such as the largest error of a fusion."""
        return ()


class Checker(ABC):
    """A target's simulator. Only `run` is required."""

    @abstractmethod
    def run(self, kernel: Kernel, function: Function, trial: Trial) -> Outcome:
        """Raises DeviceFaultError where the device would fault."""

    def comparison(self, pair: Pair) -> Comparison[Any, Any]:
        return _SameOutputs(pair, self)

    def input_keys(self, function: Function) -> Sequence[str]:
        """The keys that the user's inputs may have."""
        return argument_keys(len(function.arguments))

    def launched(self, entries: Sequence[Function]) -> Sequence[Function]:
        """Of a file's entry points, those that the user's inputs may be meant for."""
        return entries

    def is_passed_on(self, pair: Pair) -> bool:
        """Whether lowering had no part in a function, so that `verify` may pass without it."""
        return False

    def stands_alone(self, function: Function, twin: Function) -> bool:
        """Whether a private function can be checked by itself, beside being so by its callers."""
        return False


class _SameOutputs(Comparison[Arrays, Outcome]):
    """For arguments that are arrays of a static shape, and code that rounds as its source does."""

    def __init__(self, pair: Pair, checker: Checker) -> None:
        super().__init__(pair)
        self._checker = checker

    def draws(self) -> Iterator[Arrays]:
        trial, arguments = self.pair.trial, self.pair.function.arguments
        random = np.random.default_rng(trial.seed)
        for _ in range(_PLAIN_DRAWS):
            drawn = {}
            for key, argument in zip(argument_keys(len(arguments)), arguments, strict=True):
                shape = [extent or 1 for extent in argument.type.shape]
                drawn[key] = random.uniform(-8, 8, shape).astype(dtype_of(argument.type))
            yield {**drawn, **trial.inputs}

    def _run(self, kernel: Kernel, function: Function, inputs: Arrays) -> Outcome:
        return self._checker.run(kernel, function, Trial(inputs, options=self.pair.trial.options))

    def run_source(self, draw: Arrays) -> Outcome:
        return self._run(self.pair.source, self.pair.function, draw)

    def compare(self, draw: Arrays, expected: Outcome) -> None:
        pair = self.pair
        found = self._run(pair.emitted, pair.twin, draw).outputs
        for key in {**expected.outputs, **found}:
            is_in_both = key in found and key in expected.outputs
            if not (is_in_both and np.array_equal(found[key], expected.outputs[key], True)):
                message = f"@{pair.function.name} differs from its source in {key}"
                raise MismatchError(message, pair.twin.location)
        self.runs[pair.function] += 1
