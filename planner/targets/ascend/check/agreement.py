"""Compares what a source kernel and its emitted form left in memory and returned."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from planner.errors import MismatchError
from planner.ir import Function, Op, Type
from planner.targets.ascend.check import cells, ranges
from planner.targets.ascend.check.boundary import Boundary
from planner.targets.ascend.check.cells import POISON, Cells
from planner.targets.ascend.check.core import Core
from planner.targets.ascend.check.lanewise import BYTE
from planner.targets.ascend.check.launching import Launch
from planner.targets.ascend.check.memory import Buffer, Memory, Pointer
from planner.targets.ascend.check.numbers import Array, Element, element_of
from planner.targets.ascend.check.syntax import kind_of
from planner.targets.ascend.read.vmi import is_mask, is_planned

Reread = Callable[[], Launch]


@dataclass
class Coverage:
    """The source's stores, and its results by number, that gave something and that were checked.

    One is not checked while all that it gives is undefined.
    """

    seen: dict[Op | int, None] = field(default_factory=dict)
    checked: set[Op | int] = field(default_factory=set)

    @property
    def unchecked(self) -> list[Op | int]:
        return [item for item in self.seen if item not in self.checked]


def _agrees(expected: Cells, actual: Cells) -> Array:
    same: Array = ((expected ^ actual) & (POISON | 255) == 0) & (expected < POISON)
    return same if same.all() else same | ranges.admits(expected, actual)


def _show(lane: Cells, element: Element) -> str:
    bits = "0x" + cells.to_bytes(lane)[::-1].tobytes().hex()
    if ranges.element_with_range(int(lane[0])) is element:
        low, high = (end.ravel()[0] for end in ranges.ends(lane[None], element))
        return "nan" if np.isnan(low) else f"from {low:.9g} to {high:.9g}"
    numbers = cells.to_numbers(lane[None], element).ravel()
    return f"{' and '.join(f'{number:.10g}' for number in numbers)} ({bits})"


def _difference(expected: Cells, actual: Cells, element: Element) -> str:
    got = "an undefined lane" if actual.max() >= POISON else _show(actual, element)
    return f"{got}, where the source gives {_show(expected, element)}"


def _by(op: Op) -> str:
    dist = op.attributes.get("dist")
    return op.name + (f" {dist}" if dist else "") + (f" at {op.location}" if op.location else "")


def _buffer_at(launch: Launch, memory: Memory, address: int, wanted: Op | None) -> Buffer:
    """The buffer that an address is in or, failing that, nearest to."""
    names = [f"%{operand.name}" for operand in wanted.operands] if wanted else []

    def distance(buffer: Buffer) -> tuple[int, bool, int]:
        offset = address - buffer.base
        outside = max(0, buffer.low - offset, offset - buffer.high + 1)
        return outside, buffer.name not in names, abs(offset)

    buffers = [buffer for buffer in launch.buffers if buffer.memory is memory]
    return min(buffers, key=distance, default=Buffer("UB", memory, 0, BYTE))


@dataclass
class Agreement:
    """Holds runs of a function against those of its twin, and keeps what they have covered."""

    source: Core
    emitted: Core
    function: Function
    twin: Function
    boundary: Boundary
    coverage: Coverage = field(default_factory=Coverage)

    def check(self, wanted: Launch, got: Launch, reread: Reread) -> None:
        """`reread` runs the source again with an ulp of slack, for what does not agree."""
        for number in range(len(wanted.memories)):
            self._memory(number, wanted, got.memories[number], reread)
        for number, actual in enumerate(self.boundary.lanes(got.results)):
            self._result(number, wanted, actual, reread)

    def _memory(self, number: int, launch: Launch, theirs: Memory, reread: Reread) -> None:
        ours = launch.memories[number]
        size = max(len(ours.cells), len(theirs.cells))
        for memory in (ours, theirs):
            if len(memory.cells) < size:
                memory.resize(size)
        at = np.flatnonzero((ours.writers > 0) | (theirs.writers > 0))
        expected, actual, writers = ours.cells[at], theirs.cells[at], ours.writers[at]
        agrees = _agrees(expected, actual)
        # A byte that the source leaves alone may be written back as it was.
        free = np.where(writers > 0, expected >= POISON, actual == theirs.initial[at])
        if not (agrees | free | (writers <= 0)).all():
            agrees |= _agrees(reread().memories[number].cells[at], actual) & (writers > 0)
        self.coverage.seen.update(dict.fromkeys(self._writers(writers)))
        self.coverage.checked.update(self._writers(writers[agrees]))
        wrong = at[~(agrees | free)]
        if len(wrong):
            raise self._wrong_memory(launch, ours, theirs, wrong)

    def _writers(self, numbers: Array) -> Iterator[Op]:
        return (self.source.ops[n - 1] for n in np.flatnonzero(np.bincount(numbers[numbers > 0])))

    def _wrong_memory(
        self, launch: Launch, ours: Memory, theirs: Memory, wrong: Array
    ) -> MismatchError:
        address = int(wrong[0])
        wanted = self.source.writer(ours.writers[address])
        culprit = self.emitted.writer(theirs.writers[address])
        buffer = _buffer_at(launch, ours, address, wanted)
        element = buffer.element
        start = address - (address - buffer.base) % element.width
        expected, actual = (
            m.cells.take(range(start, start + element.width), mode="clip") for m in (ours, theirs)
        )
        if culprit is None:
            assert wanted is not None, "one of the two wrote every byte compared"
            problem = f"is never written, where the source stores {_show(expected, element)}"
        elif wanted is None:
            problem = f"is overwritten by {_by(culprit)}, where the source stores nothing"
        else:
            problem = f"is {_difference(expected, actual, element)}; {_by(culprit)} wrote it"
        count = len(np.unique((wrong - buffer.base) // element.width))
        blamed = culprit or wanted
        return self._mismatch(f"{buffer.describe(address)}, {problem}", count, blamed)

    def _result(self, number: int, wanted: Launch, value: Any, reread: Reread) -> None:
        type_ = self.function.result_types[number]
        expected, actual = _as_cells(wanted.results[number], type_), _as_cells(value, type_)
        agrees, free = _agrees(expected.ravel(), actual.ravel()), expected.ravel() >= POISON
        if not (agrees | free).all():
            other = _as_cells(reread().results[number], type_)
            agrees |= _agrees(other.ravel(), actual.ravel())
        self.coverage.seen[number] = None
        if agrees.any():
            self.coverage.checked.add(number)
        wrong = np.flatnonzero((~(agrees | free)).reshape(expected.shape).any(axis=1))
        if len(wrong):
            lane = wrong[0]
            culprit = self._maker(self.boundary.emitted_result(number, lane))
            difference = _difference(expected[lane], actual[lane], _element(type_))
            problem = f"result {number}, lane {lane}, is {difference}; {_by(culprit)} gave it"
            raise self._mismatch(problem, len(wrong), culprit)

    def _maker(self, position: int) -> Op:
        """The op behind an emitted result, where it is always the same one; else a return."""
        first, *others = (op for op in self.twin.walk() if op.name == "func.return")
        return first if others else self.twin.producer.get(first.operands[position], first)

    def _mismatch(self, problem: str, count: int, op: Op | None) -> MismatchError:
        others = f" ({count} elements differ)" if count > 1 else ""
        message = f"mismatch in @{self.function.name}: {problem}{others}"
        return MismatchError(message, op.location if op else None, self.boundary.hint)


def _element(type_: Type) -> Element:
    if is_mask(type_) or kind_of(type_) == "m":
        return BYTE
    if kind_of(type_) == "p" or type_.name == "f64":
        return element_of(Type("i64"))
    return element_of(type_)


def _as_cells(value: Any, type_: Type) -> Cells:
    """A result of any kind as lanes."""
    element = _element(type_)
    if is_planned(type_) or kind_of(type_) in "vm":
        return value.reshape(-1, element.width)
    return cells.of_scalar(value.address if isinstance(value, Pointer) else value, element)
