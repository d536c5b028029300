"""The Ascend core that a table describes: A5, but for what its `[machine]` section says.

Code for another machine than A5 carries the differences, as lines of that section.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from planner.costs.files import REAL_MACHINE, load_table, parse_table
from planner.costs.modes import Mode
from planner.costs.table import CostTable
from planner.errors import Location, Notice, Source

MARK = "planner.machine"
"""The attribute of a function that has those lines."""


@dataclass(frozen=True)
class Machine:
    """`modes` has each as `loads.NAME` or `stores.NAME`, A5's first."""

    numbers: Mapping[str, int]
    modes: Mapping[str, Mode]

    def of_kind(self, kind: str) -> dict[str, Mode]:
        """The `loads` or the `stores`, by name."""
        keys = (key for key in self.modes if key.startswith(f"{kind}."))
        return {key.partition(".")[2]: self.modes[key] for key in keys}

    def novelties(self) -> Machine:
        """Only what A5 lacks, or has otherwise."""
        real = load_table(REAL_MACHINE)
        return Machine(
            {key: number for key, number in self.numbers.items() if real.machine[key] != number},
            {key: mode for key, mode in self.modes.items() if real._modes.get(key) != mode},
        )

    def allows_accesses_of(self, other: Machine) -> bool:
        """Whether the loads and stores of any code for the other machine are legal on this one."""
        alignments = (key for key in self.numbers if key.endswith("_alignment"))
        return (
            other.modes.items() <= self.modes.items()
            and other.numbers["stream_buffers"] <= self.numbers["stream_buffers"]
            and all(self.numbers[key] <= other.numbers[key] for key in alignments)
        )

    @property
    def changes_accesses(self) -> bool:
        """Of novelties: whether there is more to them than the number of registers."""
        return bool(self.modes) or not all(key.endswith("_registers") for key in self.numbers)

    def warning(self, location: Location | None) -> Notice:
        """Of novelties."""
        what = ", ".join((*self.modes, *(f"{key} = {n}" for key, n in self.numbers.items())))
        message = f"this code is for a machine that does not exist, with {what}"
        return Notice(message, location, "it can be simulated, but may not run on an A5")

    def lines(self) -> tuple[str, ...]:
        lines = [f"{key} = {number}" for key, number in self.numbers.items()]
        for key, mode in self.modes.items():
            words = (f"{name} = {_literal(value)}" for name, value in mode.written().items())
            lines.append(f"{key} = {{ {', '.join(words)} }}")
        return tuple(lines)


def _literal(value: object) -> str:
    """With single quotes, which an MLIR string holds as they are."""
    return str(value).lower() if isinstance(value, bool) else repr(value)


def machine_of(table: CostTable) -> Machine:
    real = load_table(REAL_MACHINE)
    return Machine({**real.machine, **table.machine}, {**real._modes, **table._modes})


def described(lines: Sequence[str]) -> Machine:
    text = "\n".join(("format = 1", "[machine]", *lines))
    return machine_of(parse_table(Source(MARK, text), Path(MARK)))
