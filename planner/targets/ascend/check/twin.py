"""The core that runs the emitted code of a comparison.

Some faults do not show when the text runs as it is written: a later tool changes an op, or a store
overtakes a load. So the code runs once more with each of those at its worst, and is wrong only if
a result then changes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from planner.check.arith import Action
from planner.errors import DeviceFaultError, MismatchError, PlannerError
from planner.ir import Function, Kernel, Op
from planner.ir.calls import reachable
from planner.targets.ascend.check import later_tools
from planner.targets.ascend.check.boundary import Boundary
from planner.targets.ascend.check.cells import POISON, Cells
from planner.targets.ascend.check.core import Core, Where, fault
from planner.targets.ascend.check.instructions import MAKERS
from planner.targets.ascend.check.launching import Launch, replay
from planner.targets.ascend.check.memory import Pointer
from planner.targets.ascend.check.numbers import Array
from planner.targets.ascend.check.ordering import LOAD_STORE, Race, with_line

Check = Callable[[Launch], None]
"""Raises MismatchError if a run differs from the source's."""


class TwinCore(Core):
    def __init__(self, kernel: Kernel, function: Function, boundary: Boundary) -> None:
        super().__init__(kernel, MAKERS)
        self._function, self._boundary = function, boundary
        found = later_tools.rewrites(reachable(kernel, [function]))
        self._rewrites = {rewrite.op: rewrite for rewrite in found}
        self._rewritten: Sequence[Op] = ()
        self._overtaken: dict[int, list[Array]] = {}
        """By the serial number of a load, the addresses at which it reads poison."""

    def follow(self, source: Launch) -> Launch:
        """Run on what the source started from."""
        world, arguments = replay(source)
        results = self.start(self._function, self._boundary.registers(arguments), world)
        return Launch(world, arguments, results, [])

    def check_hazards(self, source: Launch, check: Check, raced: Callable[[], Array]) -> None:
        """After `follow`. `raced` gives the addresses at which the source has a race itself."""
        races = self._own_races(raced()) if self.races else []
        if self._rewrites and self._error(source, check, rewritten=[*self._rewrites]):
            for op, rewrite in self._rewrites.items():
                if error := self._error(source, check, rewritten=[op]):
                    raise fault(
                        op, f"{rewrite.problem}; then there is a {error.message}", rewrite.hint
                    )
        if races and self._error(source, check, races=races):
            for load, store in dict.fromkeys((race.load.op, race.store) for race in races):
                mine = [race for race in races if race.load.op is load and race.store is store]
                if self._error(source, check, races=mine):
                    problem = f"races with the {with_line(load)}, whose data it may overwrite first"
                    raise fault(store, problem, f'put pto.mem_bar "{LOAD_STORE}" between them')

    def _own_races(self, raced: Array) -> list[Race]:
        """Those that the lowering brought in. The source's own get a warning."""
        own = []
        for race in self.races:
            is_inherited = np.isin(race.addresses, raced)
            if is_inherited.any():
                self.warn_of(race)
            if not is_inherited.all():
                own.append(race._replace(addresses=race.addresses[~is_inherited]))
        return own

    def _error(
        self, source: Launch, check: Check, rewritten: Sequence[Op] = (), races: Sequence[Race] = ()
    ) -> PlannerError | None:
        self._rewritten, self._overtaken = rewritten, defaultdict(list)
        for race in races:
            self._overtaken[race.load.serial].append(race.addresses)
        warnings = dict(self.warnings)
        try:
            check(self.follow(source))
        except (DeviceFaultError, MismatchError) as error:
            return error
        finally:
            self._rewritten, self._overtaken, self.warnings = (), {}, warnings
        return None

    def prepare(self, op: Op) -> Action:
        step = super().prepare(op)
        if op not in self._rewrites:
            return step
        changes = self._rewrites[op].operands

        def as_rewritten(*operands: Any) -> Any:
            if op in self._rewritten:
                return step(*(changes.get(at, operand) for at, operand in enumerate(operands)))
            return step(*operands)

        return as_rewritten

    def read(self, op: Op, pointer: Pointer, where: Where, ordered: bool = True) -> Cells:
        data = super().read(op, pointer, where, ordered)
        if not ordered and self.loads in self._overtaken:
            addresses = pointer.address + (np.arange(where) if isinstance(where, int) else where)
            data[np.isin(addresses, np.concatenate(self._overtaken[self.loads]))] = POISON
        return data
