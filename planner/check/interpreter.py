"""Runs a kernel's control flow, calls and scalar code. Each target adds its own ops.

A subclass overrides `prepare`, which turns an op into a step once, however often it then runs:

    def prepare(self, op):
        if op.name == "tensor.empty":
            return lambda *sizes: np.zeros(...)
        return super().prepare(op)
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from planner.check import arith
from planner.check.arith import Action
from planner.errors import DeviceFaultError, InputError, NotCheckedError
from planner.ir import Block, Function, Kernel, Op, Region, Value
from planner.ir.dialects import func, scf
from planner.ir.dialects.view import Entry
from planner.ir.numbers import dense_values


class UnsuitableRunError(NotCheckedError):
    """These inputs say nothing of the kernel, though others might."""


class StepLimitError(UnsuitableRunError):
    """A run took more steps than `kernel.limits.steps`, or its calls nest too deeply."""


def cannot_execute(op: Op, reason: str = "") -> NotCheckedError:
    message = f"not checked: the simulator cannot execute {op.name} {reason}"
    return NotCheckedError(message.rstrip(), op.location)


def results_of(op: Op, values: Sequence[Any]) -> Any:
    """A list of results as a step returns them."""
    return values[0] if len(op.results) == 1 else values


def loop_bounds(loop: scf.For, numbers: Sequence[int]) -> Sequence[int]:
    """The values of its lower bound, upper bound and step, as the loop reads them."""
    if not loop.is_unsigned:
        return numbers
    bits = loop.counter.type.bits or 64
    return [arith.wrap(int(number), bits, signed=False) for number in numbers]


def switch_case(switch: Op, flag: int) -> int:
    """Which successor of a `cf.switch` its flag chooses. The default is the first."""
    if len(switch.successors) == 1:
        return 0
    type_ = switch.operands[0].type
    written = dense_values(switch.attributes.get("case_values"), type_, switch.location)
    cases = [arith.cast(case, type_) for case in written[: len(switch.successors) - 1]]
    return 1 + cases.index(flag) if flag in cases else 0


def _nested(ranges: Sequence[range]) -> Iterator[tuple[int, ...]]:
    """As `itertools.product`, which would list each range first, however long it is."""
    if not ranges:
        yield ()
    elif all(ranges):
        for first in ranges[0]:
            yield from ((first, *rest) for rest in _nested(ranges[1:]))


class Interpreter:
    """`values` holds the running function's values; `steps` counts ops since `run` began."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.values: dict[Value, Any] = {}
        self.steps = 0
        self.step_limit = kernel.limits.steps
        self._stack: list[Function] = []
        self._prepared: dict[Op, Action] = {}

    def run(self, function: Function, arguments: Sequence[Any]) -> list[Any]:
        """Call a function from outside, with a fresh count of steps."""
        self.steps = 0
        return self.call(function, arguments)

    def call(self, function: Function, arguments: Sequence[Any]) -> list[Any]:
        if len(self._stack) >= self.kernel.limits.nesting:
            message = f"not checked: calls to @{function.name} nest too deeply"
            raise StepLimitError(message, function.location, "raise it with --limit nesting=N")
        outer, self.values = self.values, {}
        self._stack.append(function)
        try:
            return self.region(function.body, arguments)
        finally:
            self._stack.pop()
            self.values = outer

    def region(self, region: Region, arguments: Sequence[Any] = ()) -> list[Any]:
        """Run a region, and give the operands of the yield or return that leaves it."""
        block = region.entry
        while True:
            end = self._block(block, arguments)
            if end is None:
                return []
            if not end.successors:
                return [self.values[operand] for operand in end.operands]
            label, passed = end.successors[self._successor(end)]
            block = next(target for target in region.blocks[1:] if target.label == label)
            arguments = [self.values[operand] for operand in passed]

    def prepare(self, op: Op) -> Action:
        """Raises NotCheckedError for an op that the simulator does not know."""
        if step := arith.prepare(op):
            return step
        control: Callable[[Sequence[Any]], Sequence[Any]]
        if loop := scf.For.of(op):
            control = partial(self._for, loop)
        elif parallel := scf.Parallel.of(op):
            control = partial(self._parallel, parallel)
        elif forall := scf.Forall.of(op):
            control = partial(self._forall, forall)
        elif op.name == "scf.reduce":
            return lambda *operands: ()  # Its `scf.parallel` runs its regions.
        elif repeat := scf.While.of(op):
            control = partial(self._while, repeat)
        elif branch := scf.If.of(op):
            control = partial(self._if, branch)
        elif switch := scf.IndexSwitch.of(op):
            control = partial(self._switch, switch.cases, switch.default)
        elif call := func.Call.of(op):
            control = partial(self._call, call)
        elif op.name in ("scf.execute_region", "scf.forall.in_parallel"):
            control = partial(self.region, op.regions[0])
        elif op.name == "cf.assert":
            control = partial(self._assert, op)
        else:
            raise cannot_execute(op)
        return lambda *operands: results_of(op, control(operands))

    def count(self, steps: int, op: Op | None) -> None:
        """Charge work against the limit."""
        self.steps += steps
        if self.steps > self.step_limit:
            raise StepLimitError(
                f"not checked: the kernel does not end within {self.step_limit} steps",
                op.location if op else None,
                "raise the limit with --limit steps=N",
            )

    def _block(self, block: Block, arguments: Sequence[Any]) -> Op | None:
        """Gives the terminator, if the block writes one."""
        values, prepared = self.values, self._prepared
        self.count(len(block.ops) or 1, block.ops[0] if block.ops else None)
        values.update(zip(block.arguments, arguments, strict=True))
        for op in block.ops:
            step = prepared.get(op)
            if step is None:
                if op.is_terminator:
                    return op
                step = prepared[op] = self.prepare(op)
            result = step(*[values[operand] for operand in op.operands])
            if len(op.results) == 1:
                values[op.results[0]] = result
            elif op.results:
                values.update(zip(op.results, result, strict=True))
        return None

    def _successor(self, branch: Op) -> int:
        if branch.name == "cf.br":
            return 0
        if branch.name == "cf.cond_br":
            return 0 if self.values[branch.operands[0]] else 1
        if branch.name == "cf.switch":
            return switch_case(branch, self.values[branch.operands[0]])
        raise cannot_execute(branch)

    def _for(self, loop: scf.For, operands: Sequence[Any]) -> Sequence[Any]:
        low, high, step = loop_bounds(loop, operands[: loop.FIRST_INITIAL])
        if step <= 0:
            raise DeviceFaultError(f"scf.for has the step {step}", loop.op.location)
        body, carried = loop.region, operands[loop.FIRST_INITIAL :]
        counters: Iterable[int] = range(low, high, step)
        if loop.is_unsigned:
            counters = (arith.cast(counter, loop.counter.type) for counter in counters)
        for counter in counters:
            carried = self.region(body, (counter, *carried))
        return carried

    def _points(self, loop: Op, bounds: Sequence[Sequence[Entry]]) -> Iterator[tuple[int, ...]]:
        """A parallel loop's trips may run in any order. Here the last counter moves fastest."""
        lower, upper, steps = (
            [self.values[item] if isinstance(item, Value) else item for item in items]
            for items in bounds
        )
        if min(steps, default=1) <= 0:
            raise DeviceFaultError(f"{loop.name} has the step {min(steps)}", loop.location)
        return _nested(list(map(range, lower, upper, steps)))

    def _parallel(self, loop: scf.Parallel, operands: Sequence[Any]) -> Sequence[Any]:
        totals = [self.values[value] for value in loop.initial]
        reductions = loop.reductions
        for point in self._points(loop.op, loop.bounds):
            self.region(loop.region, point)
            for at, (value, reduction) in enumerate(reductions):
                (totals[at],) = self.region(reduction, (totals[at], self.values[value]))
        return totals

    def _forall(self, loop: scf.Forall, operands: Sequence[Any]) -> Sequence[Any]:
        shared, tensors = loop.shared, [self.values[value] for value in loop.initial]
        for point in self._points(loop.op, loop.bounds):
            self.region(loop.region, (*point, *tensors))
            tensors = [self.values[value] for value in shared]
        return tensors

    def _while(self, loop: scf.While, carried: Sequence[Any]) -> Sequence[Any]:
        while True:
            again, *carried = self.region(loop.before, carried)
            if not again:
                return carried
            carried = self.region(loop.after, carried)

    def _if(self, branch: scf.If, operands: Sequence[Any]) -> Sequence[Any]:
        (condition,) = operands
        if isinstance(condition, np.ndarray) and condition.size != 1:
            raise cannot_execute(branch.op, "on many lanes at once")
        arm = branch.then if condition else branch.otherwise
        return self.region(arm) if arm else ()

    def _switch(
        self, cases: Mapping[int, Region], default: Region, operands: Sequence[Any]
    ) -> Sequence[Any]:
        return self.region(cases.get(operands[0], default))

    def _call(self, call: func.Call, operands: Sequence[Any]) -> Sequence[Any]:
        op = call.op
        callee = self.kernel.callee(self._stack[-1], op)
        if callee is None:
            raise cannot_execute(op, f"of @{call.callee}, which has no body")
        here = [value.type for value in (*op.operands, *op.results)]
        there = [*(argument.type for argument in callee.arguments), *callee.result_types]
        fits = [(t.name, t.shape) for t in here] == [(t.name, t.shape) for t in there]
        if not fits or len(operands) != len(callee.arguments):
            raise InputError(f"this call does not fit the signature of @{callee.name}", op.location)
        return self.call(callee, operands)

    def _assert(self, op: Op, operands: Sequence[Any]) -> Sequence[Any]:
        if not operands[0]:
            raise DeviceFaultError("this assertion fails", op.location)
        return ()
