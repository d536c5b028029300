"""The core that runs the source of a comparison."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from planner.analysis.assumptions import Promise
from planner.check.arith import Action
from planner.errors import DeviceFaultError
from planner.ir import Block, Function, Kernel, Op, Value
from planner.targets.ascend.check.cells import Cells
from planner.targets.ascend.check.core import Core, Where
from planner.targets.ascend.check.instructions import MAKERS
from planner.targets.ascend.check.launching import Launch, replay
from planner.targets.ascend.check.memory import Pointer
from planner.targets.ascend.check.numbers import Array
from planner.targets.ascend.check.ordering import Load
from planner.targets.ascend.read.vmi import is_vmi


class SourceCore(Core):
    """Gives open results their ranges, and faults where a value breaks a promise.

    The plan says nothing of such a run.
    """

    def __init__(self, kernel: Kernel, promises: Mapping[Value, Promise]) -> None:
        super().__init__(kernel, MAKERS, tolerant=True)
        self._promises = promises
        self._seeks_races = False

    def _keep(self, values: Sequence[Value], contents: Sequence[Any]) -> None:
        for value, content in zip(values, contents, strict=True):
            if isinstance(content, Pointer) and content.buffer.memory.is_ub:
                content = content.address
            promise = self._promises.get(value)
            if promise and isinstance(content, int) and not promise.holds(content):
                message = f"%{value.name} is {content}, against what --assume promises"
                raise DeviceFaultError(message, value.location)

    def _block(self, block: Block, arguments: Sequence[Any]) -> Op | None:
        if self._promises:
            self._keep(block.arguments, arguments)
        return super()._block(block, arguments)

    def prepare(self, op: Op) -> Action:
        step = super().prepare(op)
        if not any(result in self._promises for result in op.results):
            return step

        def checked(*operands: Any) -> Any:
            result = step(*operands)
            self._keep(op.results, [result] if len(op.results) == 1 else result)
            return result

        return checked

    def read(self, op: Op, pointer: Pointer, where: Where, ordered: bool = True) -> Cells:
        return super().read(op, pointer, where, ordered and not self._is_watched(op))

    def write(
        self, op: Op, pointer: Pointer, where: Where, data: Cells, ordered: bool = True
    ) -> None:
        super().write(op, pointer, where, data, ordered and not self._is_watched(op))

    def _is_watched(self, op: Op) -> bool:
        return self._seeks_races and is_vmi(op)

    def _waits(self, load: Load, store: Op) -> bool:
        """A store waits for this trip's load. An earlier trip's is the source's own risk."""
        return self.ordering.latest[load.op] == load.serial and super()._waits(load, store)

    def raced_addresses(self, function: Function, first: Launch) -> Array:
        """The bytes on which a finished run lets a store overtake a load, by its own fault."""
        world, arguments = replay(first)
        self._seeks_races = True
        try:
            self.start(function, arguments, world)
        finally:
            self._seeks_races = False
        return np.concatenate([np.zeros(0, np.int64), *(race.addresses for race in self.races)])

    def rerun(self, function: Function, first: Launch) -> Launch:
        """A finished run again, with an ulp of slack in `exp` and its kin; itself on a fault."""
        world, arguments = replay(first)
        self.opens_last_place = True
        try:
            return Launch(world, arguments, self.start(function, arguments, world), [])
        except DeviceFaultError:
            return first
        finally:
            self.opens_last_place = False
