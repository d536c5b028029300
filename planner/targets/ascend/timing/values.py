"""What each value holds as the code runs: a register, or an integer that may steer control flow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from planner.check.arith import Action
from planner.errors import DeviceFaultError
from planner.ir import Block, Op, Value
from planner.targets.ascend.timing.core import Core, Register
from planner.targets.ascend.timing.instructions import is_in_register

ARGUMENTS = "the arguments"


class Known(NamedTuple):
    """An integer, and what it depends on: `ARGUMENTS`, and the loops whose trips change it."""

    number: int
    origins: frozenset[Op | str] = frozenset()


Content = Register | Known | None
"""None is a float, a pointer, or an integer that is not known."""


class Values:
    """A register goes back to the core when the last value that it holds is dropped."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self.registers: dict[Value, Register] = {}
        self.numbers: dict[Value, Known] = {}

    def read(self, values: Iterable[Value]) -> list[Content]:
        return [self.registers.get(value) or self.numbers.get(value) for value in values]

    def hold(self, contents: Sequence[Content]) -> None:
        """Keeps registers while they pass from one value to another, until `bind` takes them."""
        for content in contents:
            if isinstance(content, Register):
                content.holders += 1

    def bind(self, values: Sequence[Value], held: Sequence[Content]) -> None:
        self.drop(values)
        for value, content in zip(values, held, strict=False):
            if isinstance(content, Register):
                self.registers[value] = content
            elif content is not None:
                self.numbers[value] = content

    def drop(self, values: Iterable[Value]) -> None:
        for value in values:
            self.numbers.pop(value, None)
            if register := self.registers.pop(value, None):
                register.holders -= 1
                if not register.holders:
                    self._core.free(register)

    def compute(self, op: Op, action: Action) -> None:
        """Integer arithmetic. A result is known if every operand is, and nothing faults."""
        self.drop(op.results)
        operands = [self.numbers[value] for value in op.operands if value in self.numbers]
        if len(operands) < len(op.operands):
            return
        try:
            number = int(action(*(operand.number for operand in operands)))
        except DeviceFaultError:
            return
        origins = frozenset[Op | str]().union(*(operand.origins for operand in operands))
        self.numbers[op.result] = Known(number, origins)


def last_uses(block: Block, kept: Iterable[Value]) -> dict[Op | None, list[Value]]:
    """The block's values in registers that die with each op; with None, its unread arguments.

    `kept` are those that other blocks of its region read.
    """
    last: dict[Value, Op | None] = dict.fromkeys(block.arguments)
    for op in block.ops:
        for inner in op.walk():
            last.update((value, op) for value in inner.operands if value in last)
        last.update(dict.fromkeys(op.results, op))
    for value in kept:
        last.pop(value, None)
    dying = defaultdict(list)
    for value, user in last.items():
        if is_in_register(value):
            dying[user].append(value)
    return dying
