"""One function and its emitted twin on the same draws."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from planner.analysis.assumptions import Promise, parse_promises
from planner.check.arith import Action
from planner.check.base import Comparison, Pair
from planner.check.driver import no_valid_run
from planner.check.interpreter import StepLimitError
from planner.errors import (
    DeviceFaultError,
    NotCheckedError,
    Notice,
)
from planner.ir import Block, Function, Kernel, Op, Value
from planner.ir.calls import reachable
from planner.targets.ascend.check.boundary import Boundary
from planner.targets.ascend.check.comparing import Difference
from planner.targets.ascend.check.core import Core
from planner.targets.ascend.check.drawing import Drawer
from planner.targets.ascend.check.instructions import MAKERS
from planner.targets.ascend.check.launching import Launch, Setup, given_values, launch, replay
from planner.targets.ascend.check.memory import AlignmentFault, Pointer

_RUNS, _RUNS_WITH_SCALARS, _FEWEST_RUNS = 6, 12, 3
_MOST_IDLE_RUNS = 2
_ATTEMPTS = 96
_ENOUGH_STEPS = 15_000
# Drawn trip counts multiply, and a long run shows no more than a short one. So runs get few steps,
# and more only while none has ended: these, one for each overrun, and then the kernel's own limit.
_STEP_LIMITS = (2_000,) * 8 + (30_000,) * 3


class _Source(Core):
    """Faults where a value breaks a promise: the plan says nothing of such a run."""

    def __init__(self, kernel: Kernel, promises: Mapping[str, Promise]) -> None:
        super().__init__(kernel, MAKERS, tolerant=True)
        self._promises = promises

    def _keep(self, values: Sequence[Value], contents: Sequence[Any]) -> None:
        for value, content in zip(values, contents, strict=True):
            if isinstance(content, Pointer) and content.buffer.memory.is_ub:
                content = content.address
            promise = self._promises.get(value.name)
            if promise and isinstance(content, int) and not promise.holds(content):
                message = f"%{value.name} is {content}, against what --assume promises"
                raise DeviceFaultError(message, value.location)

    def _block(self, block: Block, arguments: Sequence[Any]) -> Op | None:
        if self._promises:
            self._keep(block.arguments, arguments)
        return super()._block(block, arguments)

    def prepare(self, op: Op) -> Action:
        step = super().prepare(op)
        if not any(result.name in self._promises for result in op.results):
            return step

        def checked(*operands: Any) -> Any:
            result = step(*operands)
            self._keep(op.results, [result] if len(op.results) == 1 else result)
            return result

        return checked


def _vector_blocks(functions: Sequence[Function]) -> dict[Block, Op]:
    """The blocks that hold vector code, each with its first such op."""
    blocks: dict[Block, Op] = {}
    for function in functions:
        for op in function.walk():
            if op.name.startswith("pto.vmi."):
                blocks.setdefault(function.block_of[op], op)
    return blocks


class AscendComparison(Comparison[Setup, Launch]):
    """Draws for one function until there are enough runs, and all its vector code has run."""

    def __init__(self, pair: Pair) -> None:
        super().__init__(pair)
        source, function, emitted, twin = pair.source, pair.function, pair.emitted, pair.twin
        self._trial = trial = pair.trial
        promises = parse_promises(trial.options.assume, source.functions)
        self._functions = reachable(source, [function])
        given = given_values(function, trial.inputs)
        self._drawer = Drawer(self._functions, given, promises, trial)
        self._is_fixed = len(given) == len(function.arguments) > 0
        self._source, self._emitted = _Source(source, promises), Core(emitted, MAKERS)
        self._boundary = Boundary(function, twin)
        self._difference = Difference(self._source, self._emitted, function, twin, self._boundary)
        self._unreached = _vector_blocks(self._functions)
        self._has_vector_code = bool(self._unreached)
        self._best: tuple[int, Setup | None] = (0, None)
        self._useful = self._idle = self._steps = self._overruns = 0
        self._trap: AlignmentFault | None = None
        if self._drawer.is_free:
            self._source.step_limit = min(_STEP_LIMITS[0], source.limits.steps)

    def draws(self) -> Iterator[Setup]:
        for attempt in range(_ATTEMPTS):
            earlier = self.refusal
            yield self._drawer.draw(attempt, self._useful, self._best[1])
            is_overrun = self.refusal is not earlier and isinstance(self.refusal, StepLimitError)
            if is_overrun and not self._allow_longer_runs():
                return
            self._steps += self._source.steps
            if self._is_done(attempt):
                return

    def run_source(self, draw: Setup) -> Launch:
        return launch(self._source, self._functions[0], draw)

    def _allow_longer_runs(self) -> bool:
        """False once runs have the kernel's whole limit, and still do not end."""
        if self._useful or self._trap:
            return True
        self._overruns += 1
        limits = (*_STEP_LIMITS, most := self._source.kernel.limits.steps)
        if not self._drawer.is_free or self._overruns == len(limits):
            return False
        self._source.step_limit = min(limits[self._overruns], most)
        return True

    def _unchecked(self) -> list[Op | int]:
        coverage = self._difference.coverage
        return [item for item in coverage.seen if item not in coverage.checked]

    def _is_done(self, attempt: int) -> bool:
        if self._is_fixed and not self._drawer.is_free:
            return True
        if self._steps > 8 * _ENOUGH_STEPS and self._useful >= _FEWEST_RUNS:
            return True
        may_reach_more = self._unreached and self._drawer.steers
        if may_reach_more or not self.runs or (self._unchecked() and attempt < 4 * _RUNS):
            return False
        stores_nothing = self._idle >= _MOST_IDLE_RUNS and not self._drawer.steers
        return self._has_enough() or (stores_nothing and not self._useful and attempt >= 2 * _RUNS)

    def _has_enough(self) -> bool:
        if self._steps > _ENOUGH_STEPS:
            return self._useful >= _FEWEST_RUNS
        return self._useful >= (_RUNS_WITH_SCALARS if self._drawer.is_free else _RUNS)

    def compare(self, setup: Setup, wanted: Launch) -> None:
        reached, misaligned = self._source.reached, self._source.misaligned
        is_new = any(block in reached for block in self._unreached)
        is_idle = not wanted.results and all(m.writers.max(initial=0) < 1 for m in wanted.memories)
        if is_idle and self._has_vector_code and not is_new and self._idle >= _MOST_IDLE_RUNS:
            return
        if self._has_enough() and not is_new and not self._unchecked():
            return
        try:
            self._difference.check(wanted, self._run_emitted(wanted), partial(self._reread, wanted))
        except AlignmentFault as error:
            if not (self._trial.options.assume_aligned and misaligned):
                raise
            error.hint = "; ".join(filter(None, (", ".join(self.describe(setup)), error.hint)))
            self._trap = self._trap or error  # Perhaps only this draw breaks the promise.
            return
        self._steps += self._emitted.steps
        self._idle += is_idle and self._has_vector_code
        self._useful += not (is_idle and self._has_vector_code)
        self.runs.update(f for f in self._functions if f.body.entry in reached)
        self._unreached = {b: op for b, op in self._unreached.items() if b not in reached}
        if not is_idle and len(reached) >= self._best[0]:
            self._best = (len(reached), setup)

    def _run_emitted(self, wanted: Launch) -> Launch:
        world, arguments = replay(wanted)
        registers = self._boundary.registers(arguments)
        return Launch(
            world, arguments, self._emitted.start(self._difference.twin, registers, world), []
        )

    def _reread(self, wanted: Launch, reading: str) -> Launch:
        world, arguments = replay(wanted)
        self._source.reading = reading
        try:
            results = self._source.start(self._functions[0], arguments, world)
        except DeviceFaultError:
            return wanted
        finally:
            self._source.reading = ""
        return Launch(world, arguments, results, [])

    def describe(self, setup: Setup) -> list[str]:
        scalars = [
            f"%{argument.name} = {setup.values[argument]}"
            for argument in self._functions[0].arguments
            if argument.type.is_integer or argument.type.is_float
        ]
        if setup.blocks > 1:
            scalars.append(f"block {setup.block} of {setup.blocks}")
        return scalars

    def conclude(self) -> None:
        function, coverage = self._functions[0], self._difference.coverage
        if self._trap and (not self._useful or self._unreached):
            raise self._trap
        if not self.runs or (self.refusal and not self._useful):
            raise no_valid_run(self)
        if coverage.seen and not coverage.checked:
            message = (
                f"not checked: all that @{function.name} gives is undefined on the inputs tried"
            )
            raise NotCheckedError(message, function.location, "give valid ones with --inputs")
        all_unreached = self._has_vector_code and self._unreached == _vector_blocks(self._functions)
        if all_unreached and self._drawer.steers:
            message = f"not checked: no input tried reaches the vector code of @{function.name}"
            raise NotCheckedError(message, function.location, "give some that do with --inputs")

    def unreached(self) -> list[Op]:
        return list(self._unreached.values())

    def warnings(self) -> Iterator[Notice]:
        yield from self._emitted.warnings.values()
        hint = "give inputs that do with --inputs"
        for item in self._unchecked():
            what, place = (
                (item.name, item)
                if isinstance(item, Op)
                else (f"result {item}", self._functions[0])
            )
            yield Notice(
                f"no input tried defines what {what} gives, so it is unchecked",
                place.location,
                hint,
            )
