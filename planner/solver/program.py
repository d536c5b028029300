"""An integer linear program, as plain data."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Held = Mapping[int, int]
"""Some columns of 0 or 1, and the value that each must have."""

# From a conversion to its index vector, and on to what that is built from, is a few steps.
_ROUNDS_OF_DROPPING = 6


@dataclass(frozen=True)
class Program:
    """Whole numbers `x` from 0 to `highs`, with `A x <= limits`.

    `A` has `factors` at (`rows`, `columns`), sorted by row and then by column. `labels` are the
    numbers that the columns had when the program was built.
    """

    highs: Integers
    limits: Integers
    rows: Integers
    columns: Integers
    factors: Integers
    labels: Integers

    @staticmethod
    def of(
        highs: Integers, limits: Integers, rows: Integers, columns: Integers, factors: Integers
    ) -> Program:
        """From entries in any order. Those at one place are added up."""
        width = len(highs)
        cells, cell = np.unique(rows * width + columns, return_inverse=True)
        sums = np.zeros(len(cells), np.int64)
        np.add.at(sums, cell, factors)
        cells, sums = cells[sums != 0], sums[sums != 0]
        return Program(highs, limits, cells // width, cells % width, sums, np.arange(width))

    def __len__(self) -> int:
        return len(self.highs)

    def with_row(self, factors: Integers, limit: int) -> Program:
        (columns,) = np.nonzero(factors)
        return replace(
            self,
            limits=np.append(self.limits, limit),
            rows=np.append(self.rows, np.full(len(columns), len(self.limits))),
            columns=np.append(self.columns, columns),
            factors=np.append(self.factors, factors[columns]),
        )

    def followed_by(self, more: Program) -> Program:
        """With the rows of a program that has these columns, and perhaps more."""
        return replace(
            more,
            limits=np.append(self.limits, more.limits),
            rows=np.append(self.rows, more.rows + len(self.limits)),
            columns=np.append(self.columns, more.columns),
            factors=np.append(self.factors, more.factors),
        )

    def column_sums(self, weights: Floats) -> Floats:
        """Each column's factors, summed with a weight for each row."""
        return np.bincount(self.columns, self.factors * weights[self.rows], len(self)).astype(float)

    def bound(self, rates: Floats, duals: Floats, held: Held | None = None) -> tuple[float, Floats]:
        """The least that a solution costs, and what each column adds to that if it is not 0.

        It holds for any duals that are not negative, however rough.
        """
        reduced = rates + self.column_sums(duals)
        least = np.minimum(reduced, 0) * self.highs
        for column, value in (held or {}).items():
            least[column], reduced[column] = reduced[column] * value, 0
        terms = np.concatenate([-duals * self.limits, least])
        return float(terms.sum() - 1e-11 * np.abs(terms).sum()), np.maximum(reduced, 0)

    def binding_rows(self, kept: Flags) -> Flags:
        """The rows that some columns can break, if every other is 0."""
        most = np.maximum(self.factors, 0) * (self.highs * kept).astype(float)[self.columns]
        return np.bincount(self.rows, most, len(self.limits)) > self.limits

    def worthwhile(self, kept: Flags) -> Flags:
        """Some columns, without those that must be 0 once the others are, or as well may be.

        A column with a negative factor *supplies* its row, and one with a positive factor *draws*
        on it. No rate is negative, so a column that supplies nothing that is wanted may be 0.
        """
        is_supply = self.factors < 0
        supplied, suppliers = self.rows[is_supply], self.columns[is_supply]
        drawn_on, drawers = self.rows[~is_supply], self.columns[~is_supply]
        for _ in range(_ROUNDS_OF_DROPPING):
            has_room = self.limits > 0
            has_room[supplied[kept[suppliers]]] = True
            possible = kept.copy()
            possible[drawers[~has_room[drawn_on]]] = False
            is_wanted = self.limits < 0
            is_wanted[drawn_on[possible[drawers]]] = True
            useful = np.zeros(len(self), bool)
            useful[suppliers[is_wanted[supplied]]] = True
            kept, before = possible & useful, kept
            if np.array_equal(kept, before):
                break
        return kept

    def only(self, columns: Flags, rows: Flags | None = None) -> Program:
        """With every other column at 0 and gone, and by default the rows that are still binding."""
        rows = self.binding_rows(columns) if rows is None else rows
        entries = columns[self.columns] & rows[self.rows]
        return Program(
            self.highs[columns],
            self.limits[rows],
            (np.cumsum(rows) - 1)[self.rows[entries]],
            (np.cumsum(columns) - 1)[self.columns[entries]],
            self.factors[entries],
            self.labels[columns],
        )


class Rows:
    """A program in the making, whose variables are each 0 or 1. It starts with `booleans` of them.

    Each row's columns are kept as two runs, its left side and its right.
    """

    def __init__(self, booleans: int) -> None:
        self._booleans = booleans
        self._limits: list[int] = []
        self._columns: list[int] = []
        self._runs: list[int] = []
        self._weights: dict[int, Collection[int]] = {}

    def variable(self) -> int:
        self._booleans += 1
        return self._booleans - 1

    def at_most(self, left: Collection[int], right: Collection[int] = (), plus: int = 0) -> None:
        """The sum of the `left` variables is at most that of the `right` ones, `plus` a number."""
        self._columns += left
        self._columns += right
        self._runs += len(left), len(right)
        self._limits.append(plus)

    def weighted(self, terms: Mapping[int, int], limit: int) -> None:
        self._weights[len(self._columns)] = terms.values()
        self.at_most(terms, plus=limit)

    def finish(self) -> Program:
        limits, columns, runs = (
            np.array(numbers, np.int64) for numbers in (self._limits, self._columns, self._runs)
        )
        run = np.repeat(np.arange(len(runs)), runs)
        factors = 1 - 2 * (run % 2)
        for start, weights in self._weights.items():
            factors[start : start + len(weights)] = list(weights)
        return Program.of(np.ones(self._booleans, np.int64), limits, run // 2, columns, factors)
