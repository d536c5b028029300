"""Solves a very large linear program in batches, since the simplex method is worse than linear.

Once its units are priced, a long block is many small computations that share only helpers, such as
masks. Each batch gets some of the computations and a copy of every helper, for a share of its
price. The duals of all batches add up to duals of the whole, so they prove a bound. It falls short
of the optimum by at most the price of the helpers.
"""

from __future__ import annotations

import numpy as np

from planner.solver.engines import Fractional
from planner.solver.folding import USED, optimum
from planner.solver.program import Flags, Floats, Integers, Program

# 140,000 columns take 7 s at once.
_LARGEST_AT_ONCE = 60_000
_BATCH = 4_000
_MOST_ROWS = 30  # A column that stands in more is taken for a helper.
_SHARED = -1


def near_optimum(program: Program, rates: Floats, deadline: float) -> Fractional | None:
    """Its values have as much of each helper as any batch wants."""
    if len(program) <= _LARGEST_AT_ONCE:
        return optimum(program, rates, deadline)
    of_column = _batches(program)
    of_row = np.full(len(program.limits), _SHARED)
    np.maximum.at(of_row, program.rows, of_column[program.columns])
    of_entry, batches = of_row[program.rows], np.unique(of_column[of_column != _SHARED])
    if len(batches) < 2:
        return optimum(program, rates, deadline)
    uses = np.bincount(program.columns[of_entry != _SHARED], minlength=len(program))
    values, duals = np.zeros(len(program)), np.zeros(len(program.limits))
    for batch in batches:
        columns = (of_column == batch) | (of_column == _SHARED)
        rows = (of_row == batch) | (of_row == _SHARED)
        own_uses = np.bincount(program.columns[of_entry == batch], minlength=len(program))
        shares = np.where(uses, own_uses / uses.clip(1), 1 / len(batches))
        found = optimum(program.only(columns, rows), (rates * shares)[columns], deadline)
        if found is None:
            return None
        values[columns] = np.maximum(values[columns], found.values)
        duals[rows] += found.duals
    sums = np.bincount(program.rows, program.factors * values[program.columns], len(duals))
    if (sums > program.limits + USED).any():  # The batches want helpers that exclude each other.
        return optimum(program, rates, deadline)
    return Fractional(values, duals)


def _batches(program: Program) -> Integers:
    """For each column. What only serves helpers, and has no row that requires it, is shared too."""
    is_own = np.bincount(program.columns, minlength=len(program)) <= _MOST_ROWS
    leaders = _leaders(program, is_own)
    required = program.columns[program.limits[program.rows] < 0]
    is_own &= np.isin(leaders, leaders[required])
    sizes = np.bincount(leaders[is_own], minlength=len(program))
    return np.where(is_own, (np.cumsum(sizes) // _BATCH)[leaders], _SHARED)


def _leaders(program: Program, linking: Flags) -> Integers:
    """For each column, the first that a chain of rows and `linking` columns joins it to."""
    entries = linking[program.columns]
    rows, columns = program.rows[entries], program.columns[entries]
    leaders = np.arange(len(program))
    while True:
        before, least = leaders.copy(), np.full(len(program.limits), len(program))
        np.minimum.at(least, rows, before[columns])
        np.minimum.at(leaders, before[columns], least[rows])
        while not np.array_equal(leaders, leaders[leaders]):
            leaders = leaders[leaders]
        if np.array_equal(leaders, before):
            return leaders
