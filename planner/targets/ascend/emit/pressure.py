"""How many registers the emitted code keeps alive at once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from planner.ir import Function, Op
from planner.targets.ascend.facts.places import LOOPS
from planner.targets.ascend.hardware.machine import REGISTER_FILES, file_of

Names = Sequence[tuple[str, str]]


class Pressure:
    """Is told of each instruction, by the source op that it stands before."""

    def __init__(self) -> None:
        self._before: dict[Op, list[tuple[Names, Names]]] = defaultdict(list)
        self._same: dict[str, str] = {}

    def note(self, op: Op, results: Names, operands: Names) -> None:
        self._before[op].append((results, operands))

    def alias(self, name: str, original: str) -> None:
        self._same[name] = self._same.get(original, original)

    def peaks(self, function: Function) -> dict[str, int]:
        """A register that a loop reads from outside lives until that loop ends."""
        lives: dict[str, tuple[str, int, int]] = {}
        clock = 0

        def visit(ops: Sequence[Op]) -> set[str]:
            nonlocal clock
            read: set[str] = set()
            for op in ops:
                for results, operands in self._before.get(op, ()):
                    clock += 1
                    lives.update(
                        (name, (f, clock, clock)) for name, t in results if (f := file_of(t))
                    )
                    extend({self._same.get(name, name) for name, _ in operands}, read, clock + 1)
                start = clock
                inner = set().union(*(visit(b.ops) for region in op.regions for b in region.blocks))
                read |= inner
                if op.name in LOOPS:
                    clock += 1
                    extend(inner, read, start + 1)
            return read

        def extend(names: set[str], read: set[str], born_before: int) -> None:
            for name in filter(lives.__contains__, names):
                read.add(name)
                if lives[name][1] < born_before:
                    lives[name] = (*lives[name][:2], clock)

        for block in function.body.blocks:
            visit(block.ops)
        peaks, alive = dict.fromkeys(REGISTER_FILES, 0), Counter[str]()
        events = [
            e
            for f, born, died in lives.values()
            for e in ((born, 1, f), (max(died, born + 1), -1, f))
        ]
        for _, change, file in sorted(events):
            alive[file] += change
            peaks[file] = max(peaks[file], alive[file])
        return peaks
