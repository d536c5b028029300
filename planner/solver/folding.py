"""Solves a linear program that repeats itself, as the layers of a network do, in a small copy.

Two columns, or two rows, are *alike* if the program looks the same from both for some steps around
(colour refinement, stopped early). The *fold* has one column for each class of columns, and the sum
of each class of rows. The middle layers of a network then count once, with a weight.

Nothing rests on the classes being right. The fold's duals, given to every row of their class, are
duals of the whole program and so prove a bound. The whole program is then solved on just the
columns that the fold used, and that answer is taken only if it meets the bound.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from planner.solver.engines import Fractional, simplex
from planner.solver.program import Flags, Floats, Integers, Program

Colours = NDArray[np.uint64]

USED = 1e-6
"""A column with less than this in a fractional solution is taken to be 0."""

_SMALLEST_TO_FOLD = 5_000
# The 45,000 columns of a 30-layer Llama fold to 3,000 at 6 steps, which is the first to be exact;
# to 3,900 at 8, and to 14,000 at 16.
_STEPS = (8, 16)
_LARGEST_SHARE = 1 / 3
_SAME_COST = 1e-9


def optimum(program: Program, rates: Floats, deadline: float) -> Fractional | None:
    """As `simplex`, but by way of a fold where that is much smaller."""
    for steps in _STEPS if len(program) >= _SMALLEST_TO_FOLD else ():
        rows, columns = _classes(program, rates, steps)
        if columns.max() > _LARGEST_SHARE * len(program):
            break
        class_rates = np.bincount(columns, rates).astype(float)
        folded = simplex(_fold(program, rows, columns), class_rates, deadline)
        if folded is None:
            break
        duals = folded.duals[rows]
        bound, penalties = program.bound(rates, duals)
        used = folded.values[columns] > USED
        # Among equal ways, the fold may take some that do not join up.
        for tried in (used, used | (penalties <= _SAME_COST * rates.max())):
            found = optimum_among(program, rates, tried, deadline)
            if found is not None and math.isclose(rates @ found.values, bound, rel_tol=_SAME_COST):
                return Fractional(found.values, duals)
    return simplex(program, rates, deadline)


def optimum_among(
    program: Program, rates: Floats, columns: Flags, deadline: float
) -> Fractional | None:
    """With every other column at 0."""
    rows = program.binding_rows(columns)
    found = simplex(program.only(columns, rows), rates[columns], deadline)
    if found is None:
        return None
    values, duals = np.zeros(len(program)), np.zeros(len(program.limits))
    values[columns], duals[rows] = found
    return Fractional(values, duals)


def _classes(program: Program, rates: Floats, steps: int) -> tuple[Integers, Integers]:
    """The number of each row's class, and of each column's."""
    factors = _scrambled(program.factors.view(np.uint64)) | np.uint64(1)
    rows = _scrambled(program.limits.view(np.uint64))
    columns = _scrambled(_scrambled(rates.view(np.uint64)) + program.highs.view(np.uint64))
    for _ in range(steps):
        np.add.at(rows, program.rows, factors * columns[program.columns])
        rows = _scrambled(rows)
        np.add.at(columns, program.columns, factors * rows[program.rows])
        columns = _scrambled(columns)
    return np.unique(rows, return_inverse=True)[1], np.unique(columns, return_inverse=True)[1]


def _scrambled(colours: Colours) -> Colours:
    """A hash of each, so that different sets of them seldom have the same sum."""
    for _ in range(2):
        colours = (colours + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        colours ^= colours >> np.uint64(32)
    return colours


def _fold(program: Program, rows: Integers, columns: Integers) -> Program:
    width = columns.max() + 1
    highs, limits = np.zeros(width, np.int64), np.bincount(rows, program.limits).astype(np.int64)
    highs[columns] = program.highs
    return Program.of(highs, limits, rows[program.rows], columns[program.columns], program.factors)
