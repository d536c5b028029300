"""The code of one plan: emitted, fitted to the registers, pipelined where that pays, and timed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from planner.costs import Instruction
from planner.errors import InputError, Notice
from planner.ir import Block, Function, Kernel, Op, Value
from planner.ir.dialects import scf
from planner.ir.text import kernel_of
from planner.solver import Candidate
from planner.targets.ascend.emit.emitter import Emitted, emit_functions
from planner.targets.ascend.emit.module import module_of, module_text
from planner.targets.ascend.propose.analysis import AscendProposal
from planner.targets.ascend.propose.details import Detail
from planner.targets.ascend.read.vmi import is_planned
from planner.targets.ascend.reshape.shape import Made
from planner.targets.ascend.schedule.fitting import fitted, spills
from planner.targets.ascend.schedule.overlap import PIPELINING, Overlap
from planner.targets.ascend.schedule.pressure import Pressure
from planner.targets.ascend.timing.execution import time_function
from planner.targets.ascend.timing.figures import figures_of
from planner.targets.base import Review

_Fitted = Mapping[Function, tuple[Emitted, Pressure]]
_SPILL = (Instruction("vsts"), Instruction("vlds"))


def fitted_functions(proposal: AscendProposal, chosen: Sequence[Candidate[Detail]]) -> _Fitted:
    analysis = proposal.context
    return {
        function: fitted(emitted, analysis.shape.addresses, analysis.registers)
        for function, emitted in emit_functions(proposal.functions, analysis.wiring, chosen).items()
    }


def spill_code(
    functions: _Fitted, registers: Mapping[str, int]
) -> dict[Block, tuple[Instruction, ...]]:
    return {
        block: _SPILL * count
        for emitted, pressure in functions.values()
        for block, count in spills(emitted, pressure, registers).items()
    }


class Code:
    """`expected` has the trips of its loops, where no constant gives them."""

    def __init__(self, proposal: AscendProposal, chosen: Sequence[Candidate[Detail]]) -> None:
        self.chosen = chosen
        self._analysis = analysis = proposal.context
        self._shape = shape = analysis.shape
        self._fitted = fitted_functions(proposal, chosen)
        self._functions = {function: emitted.op for function, (emitted, _) in self._fitted.items()}
        self._peaks = {function: pressure.peak for function, (_, pressure) in self._fitted.items()}
        self._made = list(shape.made)
        self.expected = dict(shape.frequencies.expected)
        self._cycles = self._time(self._functions) if shape.options.effort == "full" else {}
        if self._cycles and PIPELINING in shape.options.reshapings:
            self._pipeline()

    def _pipeline(self) -> None:
        """Each loop was judged alone, so the whole is timed again, and may be left as it was."""
        registers, figures = self._analysis.registers, figures_of(self._shape.options.table)
        functions, peaks, made = dict(self._functions), dict(self._peaks), list[Made]()
        for function, (emitted, pressure) in self._fitted.items():
            found = Overlap(function, emitted, pressure, self._shape, registers, figures).applied()
            peak = Pressure(found.op).peak if found.made else None
            if peak and all(peak[file] <= registers[file] for file in peak):
                functions[function], peaks[function] = found.op, peak
                self.expected |= found.expected
                made += found.made
        cycles = self._time(functions) if made else {}
        if cycles and sum(cycles.values()) < sum(self._cycles.values()):
            self._functions, self._peaks, self._cycles = functions, peaks, cycles
            self._made += made

    def _time(self, functions: Mapping[Function, Op]) -> dict[tuple[int, str], int]:
        """The cycles of each entry point; nothing if some instruction or loop cannot be timed."""
        options = self._shape.options
        figures = figures_of(options.table)
        entries = (function for function in functions if function.public)
        if any(self._least_ops(entry.body.entry) > options._timed_ops for entry in entries):
            return {}
        with suppress(InputError):
            kernel = self._kernel(functions)
            steps = min(kernel.limits.steps, options._timed_ops)
            kernel = replace(kernel, limits=replace(kernel.limits, steps=steps))
            return {
                _key(entry): time_function(
                    kernel, entry, figures, self._promised(entry), self.expected
                ).cycles
                for entry in kernel.entry_points(options.function)
                if _key(entry) not in map(_key, self._analysis.left)
            }
        return {}

    def _least_ops(self, block: Block) -> int:
        """A floor on the ops that timing it would run.

        Each loop runs at least twice, since only a second trip can show that the rest repeat.
        """
        loops = filter(None, map(scf.For.of, block.ops))
        trips = self._shape.addresses.trips
        return 2 + sum(min(trips(x.op) or 0, 2) * self._least_ops(x.body) for x in loops)

    def _promised(self, entry: Function) -> dict[Value, int]:
        promises = ((value, self._shape.promises.get(value)) for value in entry.arguments)
        return {value: int(p.low) for value, p in promises if p and p.low == p.high}

    def _kernel(self, functions: Mapping[Function, Op]) -> Kernel:
        source, analysis = self._shape.kernel, self._analysis
        file = module_of(source, functions, analysis.left, analysis.offset_types)
        return kernel_of(file, source.source, source.target, source.limits)

    @cached_property
    def kernel(self) -> Kernel:
        return self._kernel(self._functions)

    def text(self) -> str:
        analysis = self._analysis
        file = module_of(self._shape.kernel, self._functions, analysis.left, analysis.offset_types)
        return module_text(file, analysis.offset_types)

    def review(self, source: Kernel) -> Review:
        facts = {function: self._facts(function) for function in self._functions}
        spilled = spill_code(self._fitted, self._analysis.registers)
        reshaped = self._functions if self._shape.made else ()
        values = {function: _vectors_as_written(source, function) for function in reshaped}
        return Review(list(self._overflows()), facts, spilled, values)

    def _facts(self, function: Function) -> dict[str, Any]:
        facts: dict[str, Any] = {
            f"peak_{file}_registers": peak for file, peak in self._peaks[function].items()
        }
        if _key(function) in self._cycles:
            facts["cycles"] = self._cycles[_key(function)]
        facts["reshapings"] = [
            {"name": made.name, "line": made.line, "text": made.text}
            for made in self._made
            if made.function == function.name
        ]
        return facts

    def _overflows(self) -> Iterator[Notice]:
        has = self._analysis.registers
        for function, peaks in self._peaks.items():
            for file, peak in peaks.items():
                if peak > has[file]:
                    yield Notice(
                        f"@{function.name} needs {peak} {file} registers;"
                        f" the machine has {has[file]}",
                        function.location,
                        "the rest will spill; shorter vectors or fewer live values avoid that",
                    )


def _vectors_as_written(source: Kernel, reshaped: Function) -> list[Value]:
    written = next(function for function in source.functions if _key(function) == _key(reshaped))
    return [value for value in written.values if is_planned(value.type)]


_LATEST: WeakKeyDictionary[AscendProposal, list[Code]] = WeakKeyDictionary()
_MOST_KEPT = 3  # As many as one search times in one shape.


def code_of(proposal: AscendProposal, chosen: Sequence[Candidate[Detail]]) -> Code:
    """A plan is reviewed and then emitted, so the latest are kept."""
    latest, chosen = _LATEST.get(proposal, []), tuple(chosen)
    code = next((code for code in latest if code.chosen == chosen), None)
    if code is None:
        code = Code(proposal, chosen)
        _LATEST[proposal] = [code, *latest][:_MOST_KEPT]
    return code


def _key(function: Function) -> tuple[int, str]:
    """What an emitted function has in common with its source."""
    return function.module, function.name
