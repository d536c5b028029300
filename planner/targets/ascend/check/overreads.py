"""Seeks the arguments with which a buffer at a fixed address reaches the end of UB.

A load may read past its data. That is harmless anywhere else, and a fault there.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from planner.check import arith
from planner.check.interpreter import UnsuitableRunError
from planner.errors import DeviceFaultError
from planner.ir import Value
from planner.targets.ascend.check.launching import Launch, Setup, promise_of
from planner.targets.ascend.check.memory import UB_BYTES, BoundsFault

_GROWTH = 8


def draw_to_the_end(draw: Setup, argument: Value, run: Callable[[Setup], Launch]) -> Setup | None:
    """`draw`, with an integer as large as the source can bear. None if UB is not what limits it."""
    promise, first = promise_of(argument, draw.promises), draw.values[argument]

    def raised(steps: int) -> Setup:
        number = promise.nearest(first + steps * promise.modulus)
        return replace(draw, values={**draw.values, argument: arith.cast(number, argument.type)})

    def fits(steps: int) -> bool:
        try:
            run(raised(steps))
        except BoundsFault:
            return False
        return True

    good, bad = 0, _GROWTH
    try:
        while fits(bad):
            if first + bad * promise.modulus >= promise.high:
                return raised(bad)
            if bad > UB_BYTES:
                return None
            good, bad = bad, bad * _GROWTH
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if fits(middle) else (good, middle)
    except (DeviceFaultError, UnsuitableRunError):
        return None
    return raised(good)
