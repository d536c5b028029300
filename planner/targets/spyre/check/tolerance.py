"""Decides whether two results agree.

An error is measured against an element's size plus the median size in its tensor, so that a sum
which cancels does not look wrong. Both sides round alike, so most results agree to the bit. A
fusion or another order of additions may cost a few roundings. Beyond that, the emitted kernel may
stray only a few times as far from its source as the source strays from exact arithmetic.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from planner.check.linalg.arrays import Array
from planner.errors import Location, MismatchError

_ROUNDINGS = 8  # What a fusion or another order of additions may cost.
_NOISE_FACTOR = 4  # How many times as far as the source strays from exact arithmetic,
_NOISE_QUANTILE = 0.99  # leaving out its few worst elements.
_LOOSEST = 0.25  # Agreement within a wider tolerance tells nothing.


class Difference(NamedTuple):
    """The largest errors. A comparison of nothing but NaNs or rounding noise is not `telling`."""

    absolute: float = 0.0
    relative: float = 0.0
    telling: bool = False

    def merged(self, other: Difference) -> Difference:
        return Difference(*map(max, self, other))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Tolerance:
    """`unit` is the error of one rounding, and `label` names an element by its flat index.

    `stray_share` of the elements may be any distance away, though never newly NaN or infinite.
    """

    unit: float
    label: Callable[[int], str]
    location: Location | None
    stray_share: float = 0.0

    def check(self, expected: Array, found: Array, exact: Callable[[], Array]) -> Difference:
        """`exact` gives the expected values without rounding; it is called only if needed."""
        wanted, got = _floats(expected), _floats(found)
        telling = bool(np.isfinite(wanted).any())
        if np.array_equal(wanted, got, equal_nan=True):
            return Difference(telling=telling)
        absolute, errors = _errors(wanted, got)
        tolerance, excused = min(_ROUNDINGS * self.unit, _LOOSEST / 2), 0
        if (errors > tolerance).any():
            _, noise = _errors(wanted, _floats(exact()))
            typical = float(np.quantile(noise, _NOISE_QUANTILE, method="higher"))
            tolerance += _NOISE_FACTOR * typical if np.isfinite(typical) else 0
            # Near a pole, one rounding changes everything. As many elements may do so again.
            excused = 2 * int(np.sum(noise > tolerance)) if np.isfinite(typical) else 0
            excused = max(excused, round(self.stray_share * wanted.size))
        wrong = errors > tolerance
        broken = np.isfinite(wanted) & ~np.isfinite(got)
        if wrong.sum() > excused or broken.any():
            at = int(np.argmax(broken if broken.any() else errors))
            parts = 2 if expected.dtype.kind == "c" else 1
            raise MismatchError(
                f"the emitted kernel gives {got[at]:.6g} for {self.label(at // parts)}, but the "
                f"source gives {wanted[at]:.6g}; {wrong.sum()} of {wrong.size} elements differ",
                self.location,
                _hint(wanted, got),
            )
        finite = np.isfinite(errors)
        return Difference(
            float(absolute.max(initial=0, where=finite)),
            float(errors.max(initial=0, where=finite)),
            telling and tolerance <= _LOOSEST,
        )


def _floats(array: Array) -> Array:
    if array.dtype.kind == "c":
        return np.ravel(array.astype(np.complex128)).view(np.float64)
    return np.ravel(array).astype(np.float64)


def _errors(wanted: Array, got: Array) -> tuple[Array, Array]:
    """Absolute and relative. DL16 has one pattern for NaN and infinity, so the two agree."""
    defined = np.isfinite(wanted)
    sizes = np.abs(wanted[defined & (wanted != 0)])
    with np.errstate(all="ignore"):
        absolute = np.abs(got - wanted)
        absolute[np.isnan(absolute)] = np.inf
        absolute[~defined & ~np.isfinite(got) & (got != -wanted)] = 0
        scale = np.where(defined, np.abs(wanted), 0) + (np.median(sizes) if len(sizes) else 1)
        return absolute, absolute / scale


def _hint(wanted: Array, got: Array) -> str | None:
    if np.any(np.isfinite(wanted) & np.isnan(got)):
        return "padding, or a lane that nothing wrote, may have reached the result"
    if np.allclose(np.sort(wanted), np.sort(got), rtol=0.01, equal_nan=True):
        return "the values are right but out of order: a rearrangement is missing or misplaced"
    return None
