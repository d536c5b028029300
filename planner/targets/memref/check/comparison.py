"""One function and its lowering on the same data, compared in memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import cycle, islice

import numpy as np

from planner.analysis.assumptions import parse_promises
from planner.check.base import Comparison, Pair
from planner.check.driver import no_valid_run
from planner.check.interpreter import StepLimitError
from planner.check.linalg.arrays import Array
from planner.errors import MismatchError, Notice
from planner.ir import Function, Op
from planner.ir.calls import reachable
from planner.ir.dialects import triton
from planner.targets.memref.check.drawing import STYLES, Drawer, Style
from planner.targets.memref.check.inputs import Inputs
from planner.targets.memref.check.launch import Launch, is_buffer, parameters
from planner.targets.memref.check.machine import Machine
from planner.targets.memref.check.memory import Memory
from planner.targets.memref.check.memrefs import element_dtype
from planner.targets.memref.check.running import execute
from planner.targets.memref.read.sharing import is_passed_twice

_ROUNDS = 4  # The most draws of each style, where some are refused or miss an access.
# Random loop bounds can be long. A draw that takes more steps is dropped, unless all of them do.
_QUICK_STEPS = 1500
_SUMS = ("tt.reduce", "tt.scan", "tt.dot")
_ROUNDINGS_ALLOWED = 16  # Units in the last place, for a sum of f64 in another order.
_SMALL = Style("small", program=0)


class MemrefComparison(Comparison[Launch, list[Array]]):
    """The source runs first, and so makes the memory. Its twin then runs on a replay of that.

    They agree if they give the same results and leave the same bytes, and the twin has touched no
    byte that the source did not. Draws go on until there are enough and each access was reached.
    """

    def __init__(self, pair: Pair) -> None:
        super().__init__(pair)
        source, trial = pair.source, pair.trial
        self._function, self._twin = pair.function, pair.twin
        if _signature(self._function) != _signature(self._twin):
            message = (
                f"@{pair.function.name} lacks its source's signature, and six i32 for the grid"
            )
            raise MismatchError(message, pair.twin.location)
        self._promises = parse_promises(trial.options.assume, source.functions)
        self._inputs = Inputs(pair.function, trial.inputs, self._promises, source.limits)
        self._reference = Machine(source, self._promises)
        self._candidate = Machine(pair.emitted, {})
        ops = [op for callee in reachable(source, [pair.function]) for op in callee.walk()]
        self._sums = any(op.name in _SUMS for op in ops)
        self._accesses = [op for op in ops if op.name in triton.TRANSFERS]
        self._unreached = self._accesses
        self._styles = STYLES
        if trial.options.may_alias or is_passed_twice(source, pair.function):
            self._styles += tuple(style._replace(overlaps=True) for style in STYLES)
        self._movable = _movable_loads(pair.twin)
        self._hazards: dict[Op, Notice] = {}

    def draws(self) -> Iterator[Launch]:
        if self._inputs.are_complete:
            yield self._inputs.launch()
            return
        limits = self.pair.source.limits
        drawer = Drawer(self._function, self._promises, limits, self.pair.trial.seed)
        quick = min(_QUICK_STEPS, limits.steps)
        yield from self._drawn(
            drawer, islice(cycle(self._styles), _ROUNDS * len(self._styles)), quick
        )
        were_cut_short = self._unreached and isinstance(self.refusal, StepLimitError)
        if were_cut_short or not self.runs:
            yield from self._drawn(drawer, [_SMALL, _SMALL], limits.steps)

    def _drawn(self, drawer: Drawer, styles: Iterable[Style], steps: int) -> Iterator[Launch]:
        self._reference.step_limit = steps
        for style in styles:
            if self._has_enough() and not self._unreached:
                return
            yield self._inputs.over(drawer.draw(style))

    def _has_enough(self) -> bool:
        return self.runs[self._function] >= len(self._styles)

    def run_source(self, draw: Launch) -> list[Array]:
        return execute(self._reference, self._function, draw, draw.memory)

    def describe(self, draw: Launch) -> list[str]:
        return [draw.describe(self._function)]

    def conclude(self) -> None:
        reached_none = self._accesses and self._unreached == self._accesses
        if reached_none and not self._inputs.are_complete:
            raise no_valid_run(self)

    def unreached(self) -> list[Op]:
        return self._unreached

    def warnings(self) -> Iterable[Notice]:
        return self._hazards.values()

    def compare(self, launch: Launch, expected: list[Array]) -> None:
        if self._has_enough() and launch.memory.reached.keys().isdisjoint(self._unreached):
            return
        memory = launch.memory.replay()
        results = execute(self._candidate, self._twin, launch, memory)
        difference = self._first_difference(launch.memory, memory)
        for number, (ours, theirs) in enumerate(zip(expected, results, strict=True)):
            if self._differ(np.ravel(ours), np.ravel(theirs)).any():
                difference = f"result {number} is {theirs}, not {ours}"
        if difference:
            message = f"@{self._function.name} differs from its source: {difference}"
            raise MismatchError(message, self._twin.location)
        self.runs[self._function] += 1
        for op in self._movable:
            if not memory.changed.isdisjoint(memory.reached.get(op, ())):
                message = "this load reads memory that the kernel writes, inside a linalg.generic"
                hint = "LLVM 19 may merge or move such an op across the write"
                self._hazards[op] = Notice(message, op.location, hint)
        self._unreached = [op for op in self._unreached if op not in launch.memory.reached]

    def _first_difference(self, expected: Memory, actual: Memory) -> str | None:
        for ours, theirs in zip(expected.pages(), actual.pages(), strict=True):
            if (stray := np.flatnonzero(theirs.written > ours.written)).size:
                return f"it also writes {actual.describe(ours.address + stray[0])}"
            if np.array_equal(ours.contents, theirs.contents):
                continue
            a, b = ours.contents.view(ours.dtype), theirs.contents.view(ours.dtype)
            if (wrong := np.flatnonzero(self._differ(a, b))).size:
                at = wrong[0]
                place = actual.describe(ours.address + at * ours.dtype.itemsize)
                return f"the element at {place} is {b[at]}, not {a[at]}"
        return None

    def _differ(self, a: Array, b: Array) -> Array:
        """Bit for bit, except that NaNs are alike and a sum may be taken in another order."""
        different: Array = a.view(f"u{a.itemsize}") != b.view(f"u{b.itemsize}")
        if a.dtype.kind in "iub":
            return different
        with np.errstate(all="ignore"):
            x, y = a.astype(np.float64), b.astype(np.float64)
            different &= ~(np.isnan(x) & np.isnan(y))
            if self._sums:
                # Sums are taken in f64 and rounded once, so only f64 shows their order by much.
                steps = _ROUNDINGS_ALLOWED if a.itemsize == 8 else 1
                slack = steps * float(np.spacing(a.dtype.type(1))) * np.maximum(abs(x), steps - 1)
                different &= ~(abs(x - y) <= slack) | np.isinf(x)
        return different


def _movable_loads(function: Function) -> list[Op]:
    """LLVM 19 takes a `linalg.generic` on tensors to be pure, whatever its body does."""
    generics = (op for op in function.walk() if op.name == "linalg.generic" and op.results)
    return [inner for op in generics for inner in op.walk() if inner.name == "memref.load"]


def _signature(function: Function) -> tuple[list[str], list[str]]:
    """A pointer and a memref are alike if their elements are."""
    arguments = [
        f"buffer of {element_dtype(value.type)}" if is_buffer(value) else str(value.type)
        for value in parameters(function)
    ]
    return arguments, [str(type_) for type_ in function.result_types]
