"""Fits positive prices to times that are sums of maxima of linear functions of them.

The unknowns are logarithms of prices, and the residuals logarithms of predicted over measured
times, so short and long kernels weigh the same. A faint pull towards the starting prices settles
what the data leave open.

A price that is never on a busiest unit has no slope, so a search would leave it where it is. The
fit therefore also starts from softened maxima, and keeps whichever ends better.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

Vector = NDArray[np.float64]

TOLERANCE = 0.2
"""A price is determined if one this much higher, or as much lower, fits clearly worse."""
_SIGMAS = 3
_LEAST_NOISE = 1e-3
_ASSUMED_NOISE = 0.05  # With too few measurements to estimate it.
_PULL = 1e-4
_FARTHEST = 12.0  # From its start, in the logarithm.
_SOFTENINGS = (2.0, 8.0, 32.0)


class Design:
    """`runs[i]` has, for each block and unit of run `i`, the time that each price adds at 1."""

    def __init__(self, runs: Sequence[Vector]) -> None:
        self.runs = runs
        self._blocks = np.concatenate(runs)
        self._starts = np.cumsum([0, *map(len, runs)])[:-1]

    def subset(self, indices: Sequence[int]) -> Design:
        return Design([self.runs[index] for index in indices])

    def predict(self, prices: Vector) -> Vector:
        return np.add.reduceat((self._blocks @ prices).max(axis=1), self._starts)

    def with_slopes(self, prices: Vector, power: float) -> tuple[Vector, Vector]:
        """The times, and their derivatives by each logarithm. A `power` norm stands for `max`."""
        loads = self._blocks @ prices
        largest = loads.max(axis=1, keepdims=True)
        shares = (loads / largest) ** power if power < np.inf else 1.0 * (loads == largest)
        total = shares.sum(axis=1, keepdims=True)
        times = largest * total ** (1 / power)
        rates = np.divide(shares * times / total, loads, out=np.zeros_like(loads), where=loads > 0)
        slopes = np.einsum("bu,bue->be", rates, self._blocks) * prices
        return np.add.reduceat(times[:, 0], self._starts), np.add.reduceat(slopes, self._starts)


class Fit:
    def __init__(self, design: Design, times: Vector, start: Vector) -> None:
        self._design = design
        self._observed = np.log(times)
        self.scale = float(np.exp(np.median(self._observed - np.log(design.predict(start)))))
        """The one factor that best takes the starting prices to the measurements."""
        self._prior = np.log(start * self.scale)
        everything = np.ones(len(start), dtype=bool)
        softened = self._prior
        for power in _SOFTENINGS if design.runs[0].shape[1] > 1 else ():
            softened = self._search(softened, everything, power)
        ends = [self._search(logs, everything) for logs in (self._prior, softened)]
        self._logs = min(ends, key=self._misfit)
        self.prices: Vector = np.exp(self._logs)

    def uncertainties(self) -> list[float | None]:
        """Each price's relative standard error; None where the data do not determine it."""
        times, slopes = self._design.with_slopes(self.prices, np.inf)
        jacobian = slopes / times[:, None]
        spare = len(times) - int(np.linalg.matrix_rank(jacobian, tol=1e-6))
        best = self._misfit(self._logs)
        noise = max(np.sqrt(best / spare), _LEAST_NOISE) if spare > 2 else _ASSUMED_NOISE
        # Student's correction, near enough: few spare measurements may understate the noise.
        clearly = (_SIGMAS * noise) ** 2 * (1 + 8 / max(spare, 1))
        information = jacobian.T @ jacobian + 1e-12 * np.eye(len(self._logs))
        errors = noise * np.sqrt(np.abs(np.diag(np.linalg.inv(information))))
        return [
            float(error)
            if error < TOLERANCE and self._least_misfit_away(i) - best > clearly
            else None
            for i, error in enumerate(errors)
        ]

    def _least_misfit_away(self, index: int) -> float:
        """With one price held off its fit, and the others free to make up for it."""
        others = np.arange(len(self._logs)) != index
        misfits = []
        for shift in (np.log1p(TOLERANCE), -np.log1p(TOLERANCE)):
            moved = self._logs + shift * ~others
            starts = (moved, self._search(moved, others, _SOFTENINGS[-1]))
            misfits += [self._misfit(self._search(start, others)) for start in starts]
        return min(misfits)

    def _misfit(self, logs: Vector) -> float:
        return float(np.sum((np.log(self._design.predict(np.exp(logs))) - self._observed) ** 2))

    def _search(self, logs: Vector, free: NDArray[np.bool_], power: float = np.inf) -> Vector:
        if not free.any():
            return logs
        prior, pull = self._prior[free], _PULL * np.eye(free.sum())

        def filled(unknowns: Vector) -> Vector:
            whole = logs.copy()
            whole[free] = unknowns
            return whole

        def residuals(unknowns: Vector) -> Vector:
            times, _ = self._design.with_slopes(np.exp(filled(unknowns)), power)
            return np.concatenate([np.log(times) - self._observed, _PULL * (unknowns - prior)])

        def jacobian(unknowns: Vector) -> Vector:
            times, slopes = self._design.with_slopes(np.exp(filled(unknowns)), power)
            return np.concatenate([slopes[:, free] / times[:, None], pull])

        bounds = (prior - _FARTHEST, prior + _FARTHEST)
        return filled(least_squares(residuals, logs[free], jacobian, bounds, max_nfev=100).x)
