"""`planner verify`: the source and the emitted text on the same draws, function by function."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from planner.analysis.assumptions import Promise, parse_promises
from planner.check import Trial, Verification
from planner.check.arith import Step
from planner.check.entries import missing_twin, only_entry, twin_of
from planner.check.interpreter import StepLimitError
from planner.errors import (
    DeviceFaultError,
    MismatchError,
    NotCheckedError,
    Notice,
    PlannerError,
)
from planner.ir import Block, Function, Kernel, Op, Value
from planner.targets.ascend.check.boundary import Boundary
from planner.targets.ascend.check.comparing import Comparison
from planner.targets.ascend.check.core import Core
from planner.targets.ascend.check.drawing import Drawer
from planner.targets.ascend.check.instructions import MAKERS
from planner.targets.ascend.check.launching import Launch, Setup, given_values, launch, replay
from planner.targets.ascend.check.memory import AlignmentFault, Pointer
from planner.targets.ascend.read.vmi import is_planned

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

    def prepare(self, op: Op) -> Step:
        step = super().prepare(op)
        if not any(result.name in self._promises for result in op.results):
            return step

        def checked(*operands: Any) -> Any:
            result = step(*operands)
            self._keep(op.results, [result] if len(op.results) == 1 else result)
            return result

        return checked


def _reachable(kernel: Kernel, function: Function) -> list[Function]:
    found = [function]
    for caller in found:
        callees = dict.fromkeys(kernel.callee(caller, op) for op in caller.walk())
        found += [callee for callee in callees if callee and callee not in found]
    return found


def _stands_alone(function: Function, twin: Function | None) -> bool:
    """Whether its layouts are recorded, and it has no integer or pointer known from callers."""
    recorded = (
        twin and {"planner.argument_layouts", "planner.result_layouts"} & twin.attributes.keys()
    )
    return bool(recorded) and all(is_planned(a.type) or a.type.is_float for a in function.arguments)


def _entries(kernel: Kernel, name: str | None) -> list[Function]:
    """A private function that another calls is checked through its callers."""
    if name is not None:
        return [kernel.function(name)]
    called = {callee for f in kernel.functions for callee in _reachable(kernel, f)[1:]}
    entries = [f for f in kernel.functions if f.public or f not in called]
    for function in kernel.functions:
        if not any(function in _reachable(kernel, entry) for entry in entries):
            entries.append(function)
    return entries


def _vector_blocks(functions: Sequence[Function]) -> dict[Block, Op]:
    """The blocks that hold vector code, each with its first such op."""
    blocks: dict[Block, Op] = {}
    for function in functions:
        for op in function.walk():
            if op.name.startswith("pto.vmi."):
                blocks.setdefault(function.block_of[op], op)
    return blocks


class _Campaign:
    """Draws for one function until there are enough runs, and all its vector code has run."""

    def __init__(
        self, source: Kernel, emitted: Kernel, function: Function, twin: Function, trial: Trial
    ) -> None:
        promises = parse_promises(trial.assume, source.functions)
        self._trial, self._functions = trial, _reachable(source, function)
        given = given_values(function, trial.inputs or {})
        self._drawer = Drawer(self._functions, given, promises, trial)
        self._is_fixed = len(given) == len(function.arguments) > 0
        self._source, self._emitted = _Source(source, promises), Core(emitted, MAKERS)
        self._boundary = Boundary(function, twin)
        self._comparison = Comparison(self._source, self._emitted, function, twin, self._boundary)
        self._unreached = _vector_blocks(self._functions)
        self._has_vector_code = bool(self._unreached)
        self._best: tuple[int, Setup | None] = (0, None)
        self._useful = self._idle = self._steps = self._overruns = 0
        self._refusal: PlannerError | None = None
        self._trap: AlignmentFault | None = None
        self.runs: Counter[Function] = Counter()
        if self._drawer.is_free:
            self._source.step_limit = min(_STEP_LIMITS[0], source.limits.steps)

    def run(self) -> None:
        for attempt in range(_ATTEMPTS):
            setup = self._drawer.draw(attempt, self._useful, self._best[1])
            try:
                wanted = launch(self._source, self._functions[0], setup)
            except StepLimitError as error:
                self._refusal = error
                if not self._allow_longer_runs():
                    break
            except DeviceFaultError as error:
                self._refusal = error
            else:
                self._compare(wanted, setup)
            self._steps += self._source.steps
            if self._is_done(attempt):
                break
        self._conclude()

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
        coverage = self._comparison.coverage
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

    def _compare(self, wanted: Launch, setup: Setup) -> None:
        reached, misaligned = self._source.reached, self._source.misaligned
        is_new = any(block in reached for block in self._unreached)
        is_idle = not wanted.results and all(m.writers.max(initial=0) < 1 for m in wanted.memories)
        if is_idle and self._has_vector_code and not is_new and self._idle >= _MOST_IDLE_RUNS:
            return
        if self._has_enough() and not is_new and not self._unchecked():
            return
        try:
            self._comparison.check(wanted, self._run_emitted(wanted), partial(self._reread, wanted))
        except (DeviceFaultError, MismatchError) as error:
            error.hint = "; ".join(filter(None, (self._describe(setup), error.hint)))
            if not (
                isinstance(error, AlignmentFault) and self._trial.assume_aligned and misaligned
            ):
                raise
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
            world, arguments, self._emitted.start(self._comparison.twin, registers, world), []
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

    def _describe(self, setup: Setup) -> str:
        scalars = [
            f"%{argument.name} = {setup.values[argument]}"
            for argument in self._functions[0].arguments
            if argument.type.is_integer or argument.type.is_float
        ]
        if setup.blocks > 1:
            scalars.append(f"block {setup.block} of {setup.blocks}")
        return f"seen with --seed {self._trial.seed}" + "".join(f", {s}" for s in scalars)

    def _conclude(self) -> None:
        function, coverage = self._functions[0], self._comparison.coverage
        if self._trap and (not self._useful or self._unreached):
            raise self._trap
        if not self.runs or (self._refusal and not self._useful):
            assert self._refusal is not None, "a draw is either compared or refused"
            reason = self._refusal.message.removeprefix("not checked: ")
            raise NotCheckedError(
                f"not checked: the source of @{function.name} ran on no inputs tried: {reason}",
                self._refusal.location,
                self._refusal.hint or "give valid ones with --inputs, or narrow them with --assume",
            )
        if coverage.seen and not coverage.checked:
            message = (
                f"not checked: all that @{function.name} gives is undefined on the inputs tried"
            )
            raise NotCheckedError(message, function.location, "give valid ones with --inputs")
        all_unreached = self._has_vector_code and self._unreached == _vector_blocks(self._functions)
        if all_unreached and self._drawer.steers:
            message = f"not checked: no input tried reaches the vector code of @{function.name}"
            raise NotCheckedError(message, function.location, "give some that do with --inputs")

    def warnings(self) -> Iterator[Notice]:
        yield from self._emitted.warnings.values()
        hint = "give inputs that do with --inputs"
        for op in self._unreached.values():
            yield Notice("no input tried reaches this code, so it is unchecked", op.location, hint)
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


def verify(source: Kernel, emitted: Kernel, trial: Trial) -> Verification:
    entries = _entries(source, trial.function)
    if trial.inputs:
        entries = [only_entry(source, entries)]
    if trial.function is None and not trial.inputs:  # A caller may drop what its callee gives.
        others = [function for function in source.functions if function not in entries]
        entries += [f for f in others if _stands_alone(f, twin_of(source, f, emitted))]
    runs: Counter[str] = Counter()
    warnings: list[Notice] = []
    for function in entries:
        twin = twin_of(source, function, emitted)
        if twin is None and not function.public and len(entries) > 1:
            warnings.append(
                Notice(f"@{function.name} is not emitted, so it is unchecked", function.location)
            )
            continue
        if twin is None:
            raise missing_twin(function, emitted)
        campaign = _Campaign(source, emitted, function, twin, trial)
        campaign.run()
        for checked, count in campaign.runs.items():
            runs[checked.name] += count
        warnings += campaign.warnings()
    if not runs:
        raise NotCheckedError(
            f"not checked: {emitted.source.name} has none of the source's functions"
        )
    return Verification(dict(runs), warnings=tuple(dict.fromkeys(warnings)))
