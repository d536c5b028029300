"""Follows a function's control flow, and gives the core its instructions in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from planner.check import arith
from planner.costs.timing import InstructionTiming, TimingFigures
from planner.errors import InputError
from planner.ir import Block, Function, Kernel, Op, Region, Value
from planner.ir.dialects import scf
from planner.targets.ascend.facts.places import SCOPES
from planner.targets.ascend.hardware.machine import ALIGN, file_of
from planner.targets.ascend.read.host import MemoryBarrier
from planner.targets.ascend.timing.core import Core, Register
from planner.targets.ascend.timing.decisions import Decisions
from planner.targets.ascend.timing.instructions import (
    RENAMINGS,
    is_in_register,
    is_instruction,
    timing_of,
)
from planner.targets.ascend.timing.loops import Loops
from planner.targets.ascend.timing.values import ARGUMENTS, Content, Known, Values, last_uses
from planner.targets.timer import FunctionTime, Trips


class _Prepared(NamedTuple):
    """A block: what to do for each op, and the values that then die."""

    unread: Sequence[Value]
    actions: Sequence[tuple[Callable[[], None], Sequence[Value]]]
    last_read: Sequence[Value]


def time_function(
    kernel: Kernel,
    function: Function,
    figures: TimingFigures,
    arguments: Mapping[Value, int],
    trips: Trips,
) -> FunctionTime:
    """Of VPTO, read or built. `kernel` gives the functions that it calls, and the limits."""
    return _Execution(kernel, figures, trips).time(function, arguments)


class _Execution:
    def __init__(self, kernel: Kernel, figures: TimingFigures, trips: Trips) -> None:
        self._kernel, self._figures = kernel, figures
        self._core = Core(figures)
        self._values = Values(self._core)
        self._decisions = Decisions(self._values, trips, figures)
        self._loops = Loops(self._core, self._values, self._decisions, figures, self._region)
        self._prepared: dict[Block, _Prepared] = {}
        self._callers: list[Function] = []
        self._open_scopes = 0

    def time(self, function: Function, arguments: Mapping[Value, int]) -> FunctionTime:
        origins = frozenset((ARGUMENTS,))
        passed = [
            Known(arguments[value], origins) if value in arguments else None
            for value in function.arguments
        ]
        self._function(function, passed)
        self._core.close_scope()
        loops, notes = self._loops.records(), tuple(self._decisions.notes)
        return FunctionTime(function.name, self._loops.clock.now, loops, notes)

    def _function(self, function: Function, passed: Sequence[Content]) -> list[Content]:
        if function in self._callers:
            message = f"@{function.name} calls itself, and cannot be timed"
            raise InputError(message, function.location)
        self._callers.append(function)
        self._kernel.limits.check("nesting", len(self._callers), function.location)
        returned = self._region(function.body, passed)
        self._callers.pop()
        return returned

    def _region(self, region: Region, passed: Sequence[Content]) -> list[Content]:
        """Takes held contents for its arguments, and gives those that it yields, held."""
        if not region.blocks:
            return []
        block, visits = region.entry, Counter[Op]()
        while True:
            prepared = self._prepared.get(block) or self._prepare(block, region)
            self._block(block, prepared, passed)
            end, successor = block.terminator, None
            if end and end.successors:
                visits[end] += 1
                successor = self._decisions.successor(end, visits[end])
            passed = self._held(successor.operands if successor else scf.yielded(block))
            self._values.drop(prepared.last_read)
            if successor is None:
                break
            block = next(block for block in region.blocks if block.label == successor.label)
        if len(region.blocks) > 1:
            self._values.drop(value for block in region.blocks for value in _defined(block))
        return passed

    def _block(self, block: Block, prepared: _Prepared, passed: Sequence[Content]) -> None:
        self._loops.ops_run += len(block.ops) + 1
        self._kernel.limits.check("steps", self._loops.ops_run, self._callers[-1].location)
        self._values.bind(block.arguments, passed)
        self._values.drop(prepared.unread)
        for action, dying in prepared.actions:
            action()
            self._values.drop(dying)

    def _prepare(self, block: Block, region: Region) -> _Prepared:
        kept = self._read_across(region) if len(region.blocks) > 1 else ()
        dying, end = last_uses(block, kept), block.terminator
        actions = [(self._action(op), dying[op]) for op in block.ops if op is not end]
        self._prepared[block] = _Prepared(dying[None], actions, dying[end] if end else ())
        return self._prepared[block]

    def _read_across(self, region: Region) -> set[Value]:
        across: set[Value] = set()
        for block in region.blocks:
            read = {value for op in block.ops for inner in op.walk() for value in inner.operands}
            across |= read.difference(_defined(block))
        return across

    def _action(self, op: Op) -> Callable[[], None]:
        if op.regions:
            return partial(self._nested, op)
        if op.name == "func.call":
            return partial(self._call, op)
        if barrier := MemoryBarrier.of(op):
            return partial(self._core.barrier, barrier.kind)
        if op.name in RENAMINGS:
            return lambda: self._values.bind(op.results, self._held(op.operands[: len(op.results)]))
        if is_instruction(op, self._figures):
            # A stream's accesses follow one another at full rate, so its state is no operand.
            written = [v for v in op.results if is_in_register(v) and v.type != ALIGN]
            is_vector = [file_of(value.type) == "vector" for value in written]
            return partial(self._instruction, op, timing_of(op, self._figures), written, is_vector)
        is_integral = all(value.type.is_integer for value in (*op.operands, *op.results))
        if is_integral and len(op.results) == 1 and (action := arith.prepare(op)):
            return partial(self._values.compute, op, action)
        if op.dialect == "pto" and not op.results:
            return self._outside_work
        return lambda: None

    def _held(self, values: Sequence[Value]) -> list[Content]:
        contents = self._values.read(values)
        self._values.hold(contents)
        return contents

    def _instruction(
        self, op: Op, timing: InstructionTiming, written: list[Value], is_vector: list[bool]
    ) -> None:
        registers = self._values.registers
        reads = [registers[value] for value in op.operands if value in registers]
        writes = [Register(kind, holders=1) for kind in is_vector]
        self._core.execute(timing, reads, writes)
        self._values.bind(written, writes)

    def _outside_work(self) -> None:
        """It ends a scope that the code left unwritten."""
        self._decisions.note("only the vector core is timed, without DMA or synchronisation")
        if not self._open_scopes:
            self._core.close_scope()

    def _call(self, op: Op) -> None:
        callee = self._kernel.callee(self._callers[-1], op)
        if callee is None:
            name = op.attributes.get("callee")
            self._decisions.note(f"@{name} has no body here, and is taken to cost nothing")
        else:
            self._values.bind(op.results, self._function(callee, self._held(op.operands)))

    def _nested(self, op: Op) -> None:
        function = self._callers[-1]
        if loop := scf.For.of(op):
            results = self._loops.run_for(function, loop, self._held(loop.initial))
        elif repeated := scf.While.of(op):
            results = self._loops.run_while(function, repeated, self._held(repeated.initial))
        elif op.name in scf.BRANCHES:
            arm = self._decisions.arm(op)
            results = self._region(arm, ()) if arm else []
        elif op.name in SCOPES:
            results = self._scope(op)
        else:
            self._decisions.note(f"the body of {op.name} is taken to run once")
            results = []
            for region in op.regions:
                results = self._region(region, ())
        self._values.bind(op.results, results)

    def _scope(self, op: Op) -> list[Content]:
        if not self._open_scopes:
            self._core.close_scope()
        self._core.open_scope()
        self._open_scopes += 1
        results = self._region(op.regions[0], self._held(op.operands))
        self._open_scopes -= 1
        if not self._open_scopes:
            self._core.close_scope()
        return results


def _defined(block: Block) -> list[Value]:
    return [*block.arguments, *(result for op in block.ops for result in op.results)]
