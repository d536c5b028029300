"""How often loops run and which way branches go: as the integers say, or else by a noted guess."""

from __future__ import annotations

from planner.analysis.frequency import UNKNOWN_TRIPS
from planner.analysis.names import Name
from planner.check.interpreter import loop_bounds, switch_case
from planner.costs.timing import TimingFigures
from planner.errors import InputError
from planner.ir import Function, Op, Region, Successor, Value
from planner.ir.dialects import scf
from planner.targets.ascend.timing.instructions import is_instruction
from planner.targets.ascend.timing.values import ARGUMENTS, Known, Values
from planner.targets.timer import Trips


def _place(op: Op) -> str:
    return f"line {op.location.line}" if op.location else op.name


def loop_name(loop: Op) -> str:
    """As `--trips` names it."""
    return next((argument.name for argument in loop.regions[0].entry.arguments), _place(loop))


class Decisions:
    """`steering` has the origins of every integer that has decided something."""

    def __init__(self, values: Values, trips: Trips, figures: TimingFigures) -> None:
        self._values, self._figures = values, figures
        self._trips = {
            Name.parse(loop) if isinstance(loop, str) else loop: round(count)
            for loop, count in trips.items()
        }
        self._longest: dict[Op, Region] = {}
        self.steering: set[Op | str] = set()
        self.notes: dict[str, None] = {}

    def note(self, text: str) -> None:
        self.notes[text] = None

    def number(self, value: Value) -> int | None:
        known = self._values.numbers.get(value)
        if known is None:
            return None
        self.steering |= known.origins
        return known.number

    def given_trips(self, function: Function, loop: Op) -> int | None:
        name = loop_name(loop)
        keys = (*loop.regions[0].entry.arguments[:1], Name(function.name, name), Name(None, name))
        return next((self._trips[key] for key in keys if key in self._trips), None)

    def guessed_trips(self, loop: Op) -> int:
        self.note(f"the loop over %{loop_name(loop)} is guessed to run {UNKNOWN_TRIPS} times")
        return UNKNOWN_TRIPS

    def trips(self, function: Function, loop: scf.For) -> int:
        """`--trips` overrides a constant count, as it does in planning, but not an argument."""
        given = self.given_trips(function, loop.op)
        bounds = [x for x in self._values.read(loop.bounds) if isinstance(x, Known)]
        if len(bounds) < len(loop.bounds):
            if loop.counter in self._trips:  # The plan's figure, which may be a guess.
                self.note(f"the loop over %{loop.counter.name} is taken to run {given} times")
            return self.guessed_trips(loop.op) if given is None else given
        origins = {origin for bound in bounds for origin in bound.origins}
        if given is not None and ARGUMENTS not in origins:
            return given
        self.steering |= origins
        lower, upper, step = loop_bounds(loop, [bound.number for bound in bounds])
        if step <= 0:
            raise InputError(f"this loop's step is {step}; it must be positive", loop.op.location)
        return max(0, -((lower - upper) // step))

    def arm(self, op: Op) -> Region | None:
        """The region that a branch runs."""
        if not op.operands:
            return op.regions[0]
        chosen = self.number(op.operands[0])
        if chosen is None:
            self.note(f"the branch on {_place(op)} is guessed to take its longest arm")
            if op not in self._longest:
                self._longest[op] = max(op.regions, key=self._length)
            return self._longest[op]
        if switch := scf.IndexSwitch.of(op):
            return switch.cases.get(chosen, switch.default)
        return scf.If(op).then if chosen else scf.If(op).otherwise

    def _length(self, region: Region) -> int:
        """In instructions and calls, as they are written."""
        ops = (op for op in region.walk() if not op.is_terminator)
        return sum(op.name == "func.call" or is_instruction(op, self._figures) for op in ops)

    def successor(self, branch: Op, visits: int) -> Successor:
        """Of a branch of `cf`. A guess must end any loop, so it changes after a while."""
        if len(branch.successors) == 1:
            return branch.successors[0]
        if branch.name == "cf.switch":
            return branch.successors[self._case(branch, visits)]
        if branch.name != "cf.cond_br":
            raise InputError(f"{branch.name} cannot be timed", branch.location, "use scf's ops")
        taken = self.number(branch.operands[0])
        if taken is None:
            place = _place(branch)
            self.note(f"the branch on {place} is guessed to be taken, up to {UNKNOWN_TRIPS} times")
            taken = visits % (UNKNOWN_TRIPS + 1) != 0
        return branch.successors[0 if taken else 1]

    def _case(self, switch: Op, visits: int) -> int:
        flag = self.number(switch.operands[0])
        if flag is None:
            self.note(f"the switch on {_place(switch)} is guessed to take its cases in turn")
            return visits % len(switch.successors)
        return switch_case(switch, flag)
