"""Fits positive prices to times that are sums of maxima of linear functions of them.

The unknowns are logarithms of prices, and the residuals logarithms of predicted over measured
times, so short and long kernels weigh the same. A first fit gives the size of the noise. The
final one pulls towards the starting prices in proportion to it, or a price that hardly matters
would be driven to any size to explain some noise.

A price that is never on a busiest unit has no slope, so a search would leave it where it is. The
fit therefore also starts from softened maxima, and keeps whichever ends better.

The model explains some sheets of measurements far better than others: probes to a percent, whole
kernels perhaps to a half. So each sheet has a noise of its own, and weighs the less for it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

Vector = NDArray[np.float64]

TOLERANCE = 0.2
"""A price is determined if one this much higher, or as much lower, fits clearly worse."""
_SIGMAS = 3
_LEAST_NOISE = 1e-3
_ASSUMED_NOISE = 0.05  # With too few measurements to estimate it.
_PRIOR_SPREAD = 0.7  # In the logarithm: starting prices are taken to be good to a factor of 2.
_EASING_PULLS = (0.3, 0.1, 0.03)
_FAINT_PULL = 1e-4
_FARTHEST = 12.0  # From its start, in the logarithm.
_SOFTENINGS = (2.0, 8.0, 32.0)
_REWEIGHINGS = 6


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
    """Give `sheets`, a number for each run, to have the weights found; or else give `weights`."""

    def __init__(
        self,
        design: Design,
        times: Vector,
        start: Vector,
        *,
        sheets: NDArray[np.int64] | None = None,
        weights: Vector | None = None,
    ) -> None:
        self._design = design
        self.weights = np.ones(len(times)) if weights is None else weights
        self._observed = np.log(times)
        self.scale = float(np.exp(np.median(self._observed - np.log(design.predict(start)))))
        """The one factor that best takes the starting prices to the measurements."""
        self._prior = np.log(start * self.scale)
        self._all = np.ones(len(start), dtype=bool)
        members = [] if sheets is None else [sheets == sheet for sheet in np.unique(sheets)]
        if len(members) > 1:
            self._weigh(members)
        eased = softened = self._prior
        for pull, power in zip(_EASING_PULLS, _SOFTENINGS, strict=True):
            eased = self._search(eased, self._all, pull)
            softened = self._search(softened, self._all, _EASING_PULLS[-1], power)
        ends = (self._search(logs, self._all) for logs in (eased, softened))
        closest = min(ends, key=self._misfit)
        self._least_misfit = self._misfit(closest)
        self._spare = len(times) - int(np.linalg.matrix_rank(self._jacobian(closest), tol=1e-6))
        self._noise = _ASSUMED_NOISE
        if self._spare > 2:
            self._noise = max(float(np.sqrt(self._least_misfit / self._spare)), _LEAST_NOISE)
        pull = self._noise / _PRIOR_SPREAD
        ends = (self._search(logs, self._all, pull) for logs in (eased, closest))
        self._logs = min(ends, key=lambda logs: self._misfit(logs, pull))
        self.prices: Vector = np.exp(self._logs)
        self.scatter = [self._noise / float(self.weights[own][0]) for own in members]

    def _weigh(self, sheets: Sequence[NDArray[np.bool_]]) -> None:
        """A sheet's noise is its misfit, over the share of it that no price could have absorbed."""
        logs, pull = self._prior, _EASING_PULLS[0]
        for _ in range(_REWEIGHINGS):
            logs = self._search(logs, self._all, pull)
            jacobian, errors = self._jacobian(logs), self._errors(logs) / self.weights
            inverse = np.linalg.inv(jacobian.T @ jacobian + pull**2 * np.eye(len(logs)))
            spare = 1 - np.einsum("re,ef,rf->r", jacobian, inverse, jacobian, optimize=True)
            noises = np.full(len(errors), _ASSUMED_NOISE)
            for own in (sheet for sheet in sheets if spare[sheet].sum() > 2):
                noises[own] = max(
                    np.sqrt(np.sum(errors[own] ** 2) / spare[own].sum()), _LEAST_NOISE
                )
            self.weights, pull = noises.min() / noises, noises.min() / _PRIOR_SPREAD

    def uncertainties(
        self, progress: Callable[[int, int], None] | None = None
    ) -> list[float | None]:
        """Each price's relative standard error; None where the data alone do not determine it."""
        jacobian = self._jacobian(self._logs)
        information = jacobian.T @ jacobian + 1e-12 * np.eye(len(self._logs))
        errors = self._noise * np.sqrt(np.abs(np.diag(np.linalg.inv(information))))
        # Student's correction, near enough: few spare measurements may understate the noise.
        clearly = (_SIGMAS * self._noise) ** 2 * (1 + 8 / max(self._spare, 1))
        found: list[float | None] = []
        for index, error in enumerate(errors):
            is_determined = error < TOLERANCE and self._loss_when_moved(index) > clearly
            found.append(float(error) if is_determined else None)
            if progress:
                progress(len(found), len(errors))
        return found

    def _loss_when_moved(self, index: int) -> float:
        """With one price held off its fit, and the others free to make up for it."""
        others = np.arange(len(self._logs)) != index
        # The misfit is about a variance for each spare run, and this stops within a tenth of one.
        search = partial(self._search, free=others, precision=0.1 / max(self._spare, 100))
        misfits = []
        for shift in (np.log1p(TOLERANCE), -np.log1p(TOLERANCE)):
            moved = self._logs + shift * ~others
            starts = (moved, search(moved, power=_SOFTENINGS[-1]))
            misfits += [self._misfit(search(start)) for start in starts]
        return min(misfits) - self._least_misfit

    def _errors(self, logs: Vector, power: float = np.inf) -> Vector:
        design, prices = self._design, np.exp(logs)
        times = design.predict(prices) if power == np.inf else design.with_slopes(prices, power)[0]
        errors: Vector = np.log(times) - self._observed
        return self.weights * errors

    def _misfit(self, logs: Vector, pull: float = 0) -> float:
        errors = self._errors(logs)
        return float(np.sum(errors**2) + np.sum((pull * (logs - self._prior)) ** 2))

    def _jacobian(self, logs: Vector, power: float = np.inf) -> Vector:
        times, slopes = self._design.with_slopes(np.exp(logs), power)
        return slopes * (self.weights / times)[:, None]

    def _search(
        self,
        logs: Vector,
        free: NDArray[np.bool_],
        pull: float = _FAINT_PULL,
        power: float = np.inf,
        precision: float = 1e-5,
    ) -> Vector:
        if not free.any():
            return logs
        prior = self._prior[free]

        def filled(unknowns: Vector) -> Vector:
            whole = logs.copy()
            whole[free] = unknowns
            return whole

        def residuals(unknowns: Vector) -> Vector:
            return np.concatenate(
                [self._errors(filled(unknowns), power), pull * (unknowns - prior)]
            )

        def jacobian(unknowns: Vector) -> Vector:
            slopes = self._jacobian(filled(unknowns), power)[:, free]
            return np.concatenate([slopes, pull * np.eye(len(prior))])

        bounds = (prior - _FARTHEST, prior + _FARTHEST)
        start = np.clip(logs[free], *bounds)
        found = least_squares(residuals, start, jacobian, bounds, ftol=precision, max_nfev=60)
        return filled(found.x)
