"""What becomes of a 16-bit constant. The text says `f16`, but the device computes in DL16.

                  smallest    largest    fraction bits
    IEEE half     6e-8        65504      10, and fewer below 6e-5
    DL16          4.7e-10     8.6e9      9

An MLIR parser rounds an `f16` literal to IEEE half, so it reads -1e9 as minus infinity.
"""

from __future__ import annotations

import math

from planner.ir.numbers import Float
from planner.ir.types import F16

DL16_LARGEST = 2.0**32 * (2 - 2 / 512)
DL16_SMALLEST = 2.0**-31 * (1 + 1 / 512)
_DL16_LAST_PLACE = 2.0**-9


def as_parsed(number: float) -> float:
    """What a parser makes of an `f16` literal, wherever DL16 could tell the difference."""
    half = Float.from_bits(Float(number, F16).bits, F16)
    is_kept = math.isclose(half, number, rel_tol=_DL16_LAST_PLACE) or math.isnan(number)
    return number if is_kept else half


def is_lost_in_parsing(number: float) -> bool:
    return math.isfinite(number) and as_parsed(number) != number


def is_beyond_dl16(number: float) -> bool:
    return (
        math.isfinite(number) and number != 0 and not DL16_SMALLEST <= abs(number) <= DL16_LARGEST
    )
