"""Says when each instruction of a stream is dispatched, issued and finished.

Instructions are placed one at a time, in program order. Each takes the first cycle that its
operands and the older ones leave it, which may come before theirs: the core is out of order, and
the oldest wins. With a forwarding of 3, on a core with one port:

    cycle          0    5    10   15   20
    a = vlds       IIIIIIIII
    b = vexp a           IIIIIIIIIIIIIIII     issues 3 cycles before `a` finishes
    c = vbr        IIIIII                     overtakes `b`
    d = vexp a               IIIIIIIIIIIIIIII waits 4 cycles for the SFU

So nothing is done for a cycle in which nothing happens. A unit's calendar is an integer, with a
bit set for each cycle in which it is taken.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

from planner.costs.timing import InstructionTiming, TimingFigures

Tally = Counter[InstructionTiming | str]
OVERHEAD, HELD = "overhead", "held"
_ACCESSES = ("load", "store")
_ORDERED = {
    "VST_VLD": (("store",), ("load",)),
    "VLD_VST": (("load",), ("store",)),
    "VST_VST": (("store",), ("store",)),
}
"""The earlier accesses that a barrier waits for, and the later ones that it holds back."""
_LONGEST_PAST = 256  # In cycles. Dropping the past keeps calendars short.


@dataclass(eq=False, slots=True)
class Register:
    """It can be read from the cycle `ready`, and is in use at least until `needed_until`.

    `holders` counts the live values that it holds.
    """

    is_vector: bool
    ready: int = 0
    needed_until: int = 0
    holders: int = 0


class Core:
    """`now` is when all that it has been given finishes.

    `tally` counts each kind of instruction, the cycles of `OVERHEAD`, and the accesses `HELD` back
    by a barrier.
    """

    def __init__(self, figures: TimingFigures) -> None:
        self._figure = {name: figure.value for name, figure in figures.core.items()}
        self.now = 0
        self.is_in_scope = False
        self.tally: Tally = Counter()
        self._clock = 0  # The cycle of the latest dispatch.
        self._dispatched = 0  # In that cycle.
        self._queue: list[int] = []  # A heap of the cycles at which its entries are free.
        self._registers = [0] * self._figure["renamed_registers"]  # Likewise.
        self._owed_registers = 0  # Live values beyond those; spills are not modelled.
        self._origin = 0  # The cycle of a calendar's lowest bit.
        self._calendars = {name: [0, 0] for name in ("port", "alu", "sfu", "memory")}
        self._finished = dict.fromkeys(_ACCESSES, 0)
        self._held_until = dict.fromkeys(_ACCESSES, 0)

    def open_scope(self) -> None:
        if not self.is_in_scope:
            self.is_in_scope = True
            self._pause("scope_start", self.now)

    def close_scope(self) -> None:
        if self.is_in_scope:
            self.is_in_scope = False
            self._pause("scope_end", self.now)

    def start_loop(self) -> None:
        if self.is_in_scope:
            self._pause("loop_start", self._clock)

    def _pause(self, overhead: str, start: int) -> None:
        self.tally[OVERHEAD] += self._figure[overhead]
        self._clock, self._dispatched = start + self._figure[overhead], 0
        self.now = max(self.now, self._clock)

    def barrier(self, kind: str | None) -> None:
        """Any kind but the three orders all accesses."""
        earlier, later = _ORDERED.get(kind or "", (_ACCESSES, _ACCESSES))
        passed = max(self._clock, *(self._finished[unit] for unit in earlier))
        for unit in later:
            self._held_until[unit] = max(self._held_until[unit], passed + self._figure["barrier"])

    def execute(
        self, timing: InstructionTiming, reads: Sequence[Register], writes: Sequence[Register]
    ) -> None:
        self.open_scope()
        self.tally[timing] += 1
        earliest = self._dispatch(writes)
        for register in reads:
            earliest = max(earliest, register.ready)
        if timing.unit in _ACCESSES:
            earliest = self._past_barriers(timing, earliest)
        issue = self._reserve(timing, earliest)
        heappush(self._queue, issue + 1)
        finish = issue + timing.latency
        for register in reads:
            register.needed_until = max(register.needed_until, finish)
        for register in writes:
            register.ready = max(issue + 1, finish - self._figure["forwarding"])
            register.needed_until = finish
        if timing.unit in _ACCESSES:
            self._finished[timing.unit] = max(self._finished[timing.unit], finish)
        self.now = max(self.now, finish)

    def free(self, register: Register) -> None:
        """No later instruction reads it."""
        if register.is_vector and self._owed_registers:
            self._owed_registers -= 1
        elif register.is_vector:
            heappush(self._registers, register.needed_until)

    def _dispatch(self, writes: Sequence[Register]) -> int:
        """In order, once there is an entry of the queue and a register for each result."""
        cycle = self._clock
        if self._dispatched == self._figure["dispatch"]:
            cycle += 1
        if len(self._queue) == self._figure["queue"]:
            cycle = max(cycle, heappop(self._queue))
        for register in writes:
            if register.is_vector and self._registers:
                cycle = max(cycle, heappop(self._registers))
            elif register.is_vector:
                self._owed_registers += 1
        if cycle > self._clock:
            self._clock, self._dispatched = cycle, 0
        self._dispatched += 1
        if cycle - self._origin > _LONGEST_PAST:
            self._forget_past()
        return cycle

    def _past_barriers(self, timing: InstructionTiming, earliest: int) -> int:
        passed = self._held_until[timing.unit]
        if passed > earliest:
            self.tally[HELD] += 1
        return max(earliest, passed)

    def _reserve(self, timing: InstructionTiming, earliest: int) -> int:
        """A compute instruction takes its port for one cycle, and its sub-unit for its interval.

        The interval may be split around older instructions. A real core would delay those a
        little; it would not leave a unit idle because they are to come.
        """
        is_access = timing.unit in _ACCESSES
        units = self._calendars["memory" if is_access else timing.unit]
        ports = self._calendars["port"]
        offset = earliest - self._origin
        choices = [
            _first_free(units[port] if is_access else units[port] | ports[port], offset)
            for port in range(timing.ports)
        ]
        issue = min(choices)
        # A tie leaves the first port to the instructions that have no other.
        port = timing.ports - 1 if choices[-1] == issue else 0
        for _ in range(timing.interval):
            units[port] |= 1 << _first_free(units[port], issue)
        if not is_access:
            ports[port] |= 1 << issue
        return self._origin + issue

    def _forget_past(self) -> None:
        past, self._origin = self._clock - self._origin, self._clock
        for calendars in self._calendars.values():
            calendars[:] = [calendar >> past for calendar in calendars]

    def state(self, live: Iterable[Register]) -> Hashable:
        """All that bears on later instructions, counted from the latest dispatch.

        If two trips of a loop end in one state, the trips between them repeat for ever.
        """
        self._forget_past()
        clock = self._clock

        def ahead(cycles: Iterable[int]) -> tuple[int, ...]:
            return tuple([cycle - clock if cycle > clock else 0 for cycle in cycles])

        return (
            (self.is_in_scope, self._dispatched, self._owed_registers),
            tuple(tuple(calendars) for calendars in self._calendars.values()),
            ahead(sorted(self._queue)),
            ahead(sorted(self._registers)),
            ahead((self.now, *self._finished.values(), *self._held_until.values())),
            ahead(cycle for x in live for cycle in (x.ready, x.needed_until)),
        )


def _first_free(calendar: int, start: int) -> int:
    taken = calendar >> start
    lowest_clear_bit = ~taken & (taken + 1)
    return start + lowest_clear_bit.bit_length() - 1
