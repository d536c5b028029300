"""One function and its emitted twin on the same draws.

`drawing.py` makes the inputs, `agreement.py` compares two runs, and `effort.py` counts them. This
file chooses which draws to compare and when to stop, and says what is left unchecked.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, partial

from planner.analysis.assumptions import parse_promises
from planner.check.base import Comparison, Pair
from planner.check.driver import no_valid_run
from planner.check.interpreter import StepLimitError
from planner.errors import MismatchError, NotCheckedError, Notice
from planner.ir import Block, Function, Op
from planner.ir.calls import reachable
from planner.targets.ascend.check import foreign, overreads
from planner.targets.ascend.check.agreement import Agreement
from planner.targets.ascend.check.boundary import Boundary
from planner.targets.ascend.check.drawing import Drawer
from planner.targets.ascend.check.effort import MOST_ATTEMPTS, RUNS, Effort
from planner.targets.ascend.check.launching import Launch, Setup, given_values, launch
from planner.targets.ascend.check.memory import AlignmentFault, BoundsFault
from planner.targets.ascend.check.source import SourceCore
from planner.targets.ascend.check.syntax import kind_of
from planner.targets.ascend.check.twin import TwinCore
from planner.targets.ascend.read.foreign import is_foreign_function
from planner.targets.ascend.read.vmi import decode, is_vmi

_NEW_INPUT = "other pipes may replace the input in UB at each synchronisation op"


def _vector_blocks(functions: Sequence[Function]) -> dict[Block, Op]:
    """The blocks that hold vector code, each with its first such op."""
    blocks: dict[Block, Op] = {}
    for function in functions:
        for op in function.walk():
            if is_vmi(op):
                blocks.setdefault(function.block_of[op], op)
    return blocks


def _is_access(op: Op) -> bool:
    takes_pointer = any(kind_of(operand.type) == "p" for operand in op.operands)
    moves_data = op.name.startswith(("pto.v", "pto.mte_", "pto.copy_", "pto.load", "pto.store"))
    return takes_pointer and moves_data and not op.regions


def _reordered_sums(functions: Sequence[Function]) -> Iterator[Notice]:
    for op in (op for function in functions for op in function.walk() if is_vmi(op)):
        if ("cadd" in op.name or "reduce_add" in op.name) and op.result.type.scalar.is_float:
            vmi = decode(op)
            if not vmi.reassoc and (vmi.inputs[0].type.size or 0) > 2 * vmi.groups:
                message = f"the float sum %{op.result.name} has no reassoc, but any order passes"
                yield Notice(message, op.location, "the A5 adds in a tree")


class AscendComparison(Comparison[Setup, Launch]):
    """Draws for one function until there are enough runs, and all its vector code has run."""

    def __init__(self, pair: Pair) -> None:
        super().__init__(pair)
        function, trial = pair.function, pair.trial
        promises = parse_promises(trial.options.assume, pair.source.functions)
        given = given_values(function, trial.inputs)
        self._functions = reachable(pair.source, [function])
        self._drawer = Drawer(self._functions, given, promises, trial)
        self._has_one_draw = len(given) == len(function.arguments) > 0 and not self._drawer.is_free
        self._effort = Effort(pair.source.limits.steps, is_free=self._drawer.is_free)
        boundary = Boundary(function, pair.twin)
        self._source = SourceCore(pair.source, promises)
        self._emitted = TwinCore(pair.emitted, pair.twin, boundary)
        twins = reachable(pair.emitted, [pair.twin])
        self._skipped = foreign.step_over(self._source, self._functions, self._emitted, twins)
        self._agreement = Agreement(self._source, self._emitted, function, pair.twin, boundary)
        self._coverage = self._agreement.coverage
        self._vector_code = _vector_blocks(self._functions)
        self._unreached = dict(self._vector_code)
        skipped = {inner for op in self._source.stand_ins for inner in op.walk()}
        simulated = (f for f in self._functions if f is function or not is_foreign_function(f))
        accesses = (op for f in simulated for op in f.walk() if _is_access(op))
        self._untouched = [op for op in accesses if op not in skipped]
        """The accesses that have reached no byte yet, for want of a run or of an active lane."""
        self._overreading_draw: Setup | None = None
        self._is_at_the_end = False
        """Whether the draws now take a buffer to the end of UB."""
        self._best_draw: Setup | None = None
        self._most_blocks = 0
        """The best draw reached this many blocks. Later ones are varied from it."""
        self._trap: AlignmentFault | None = None
        """The first trap on a draw that itself broke `--assume-aligned`."""

    def draws(self) -> Iterator[Setup]:
        yield from self._random_draws()
        if start := self._overreading_draw:
            self._is_at_the_end = True
            for argument in self._drawer.integers:
                if draw := overreads.draw_to_the_end(start, argument, self.run_source):
                    yield draw

    def _random_draws(self) -> Iterator[Setup]:
        effort = self._effort
        for attempt in range(MOST_ATTEMPTS):
            earlier = self.refusal
            yield self._drawer.draw(attempt, effort.useful, self._best_draw)
            is_overrun = self.refusal is not earlier and isinstance(self.refusal, StepLimitError)
            none_has_ended = not (effort.useful or self._trap)
            if is_overrun and none_has_ended and not effort.allow_longer_runs():
                return
            effort.steps += self._source.steps
            if self._is_done(attempt):
                return

    def _is_done(self, attempt: int) -> bool:
        effort, steers = self._effort, self._drawer.steers
        if self._has_one_draw or effort.is_spent:
            return True
        may_reach_more = self._unreached and steers
        may_touch_more = self._untouched and self._drawer.is_free
        may_define_more = (self._coverage.unchecked or may_touch_more) and attempt < 4 * RUNS
        if may_reach_more or may_define_more or not self.runs:
            return False
        stores_nothing = effort.has_enough_idle_runs and not steers and not effort.useful
        return effort.has_enough_runs or (stores_nothing and attempt >= 2 * RUNS)

    def run_source(self, draw: Setup) -> Launch:
        self._source.step_limit = self._effort.step_limit
        return launch(self._source, self.pair.function, draw)

    def compare(self, draw: Setup, expected: Launch) -> None:
        effort = self._effort
        reached, is_misaligned = self._source.reached, self._source.misaligned
        gave_nothing = expected.gave_nothing
        is_idle = gave_nothing and bool(self._vector_code)
        touched = self._source.touched
        shows_more = not (
            reached.isdisjoint(self._unreached) and touched.isdisjoint(self._untouched)
        )
        if not (shows_more or self._is_at_the_end):
            if is_idle and effort.has_enough_idle_runs:
                return
            if effort.has_enough_runs and not self._coverage.unchecked:
                return
        try:
            self._check(draw, expected)
        except BoundsFault as error:
            if not self._is_at_the_end:
                raise
            self._warn_of_overread(draw, error)
            return
        except AlignmentFault as error:
            if not (self.pair.trial.options.assume_aligned and is_misaligned):
                raise
            error.hint = "; ".join(filter(None, (", ".join(self.describe(draw)), error.hint)))
            self._trap = self._trap or error  # Perhaps only this draw breaks the promise.
            return
        effort.steps += self._emitted.steps
        if is_idle:
            effort.idle += 1
        else:
            effort.useful += 1
        self.runs.update(f for f in self._functions if f.body.entry in reached)
        self._unreached = {b: op for b, op in self._unreached.items() if b not in reached}
        self._untouched = [op for op in self._untouched if op not in touched]
        if not gave_nothing and len(reached) >= self._most_blocks:
            self._best_draw, self._most_blocks = draw, len(reached)

    def _check(self, draw: Setup, expected: Launch) -> None:
        function, source = self.pair.function, self._source
        rerun = cache(partial(source.rerun, function, expected))

        def check(got: Launch) -> None:
            self._agreement.check(expected, got, rerun)

        highest_read = source.highest_read
        got = self._emitted.follow(expected)
        try:
            check(got)
        except MismatchError as error:
            if any(len(phase.stale) or phase.inputs for phase in expected.world.phases[1:]):
                error.hint = "; ".join(filter(None, (error.hint, _NEW_INPUT)))
            raise
        if self._overreading_draw is None and self._emitted.highest_read > highest_read:
            self._overreading_draw = draw
        self._emitted.check_hazards(
            expected, check, partial(source.raced_addresses, function, expected)
        )

    def _warn_of_overread(self, draw: Setup, error: BoundsFault) -> None:
        message = f"{error.message}, if {', '.join(self.describe(draw))}; the source stays inside"
        hint = "bound the arguments with --assume, or move the buffer away from the end of UB"
        self._emitted.warnings.setdefault(error.location, Notice(message, error.location, hint))

    def describe(self, draw: Setup) -> list[str]:
        scalars = [
            f"%{argument.name} = {draw.values[argument]}"
            for argument in self.pair.function.arguments
            if argument.type.is_integer or argument.type.is_float
        ]
        if draw.blocks > 1:
            scalars.append(f"block {draw.block} of {draw.blocks}")
        if draw.overlaps:
            scalars.append("buffers that overlap")
        return scalars

    def conclude(self) -> None:
        function, useful = self.pair.function, self._effort.useful
        if self._trap and (not useful or self._unreached):
            raise self._trap
        if not self.runs or (self.refusal and not useful):
            raise no_valid_run(self)
        if self._coverage.seen and not self._coverage.checked:
            message = (
                f"not checked: all that @{function.name} gives is undefined on the inputs tried"
            )
            raise NotCheckedError(message, function.location, "give valid ones with --inputs")
        if self._vector_code and self._unreached == self._vector_code and self._drawer.steers:
            message = f"not checked: no input tried reaches the vector code of @{function.name}"
            raise NotCheckedError(message, function.location, "give some that do with --inputs")

    def unreached(self) -> list[Op]:
        """Each access, and the first op of any other block."""
        named = {f.block_of.get(op) for f in self._functions for op in self._untouched}
        return self._untouched + [op for block, op in self._unreached.items() if block not in named]

    def warnings(self) -> Iterator[Notice]:
        yield from self._skipped
        yield from self._emitted.warnings.values()
        yield from _reordered_sums(self._functions)
        for item in self._coverage.unchecked:
            if isinstance(item, Op):
                what, location = item.name, item.location
            else:
                what, location = f"result {item}", self.pair.function.location
            message = f"no input tried defines what {what} gives, so it is unchecked"
            yield Notice(message, location, "give inputs that do with --inputs")
