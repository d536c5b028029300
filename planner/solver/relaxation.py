"""The linear relaxation: a bound, a guide to a good plan, and which columns cannot help."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from planner.solver.batches import near_optimum
from planner.solver.folding import USED, optimum, optimum_among
from planner.solver.program import Flags, Floats, Integers, Program

# Rows that span a whole block make the simplex method quadratic. Up to this many columns they cost
# at most a fifth more time than pricing them does, and the bound is exact.
_LARGEST_WHOLE = 25_000
_MOST_ROUNDS = 5
_CLOSE_ENOUGH = 0.005
_IDLE_PRICE = 1e-4
_SHARPNESS = 8  # A unit that is nine tenths as busy as another starts at 0.43 of its price.
_HEADROOM = 64  # Early rounds may be slower than the known plan, at which the clocks stop.


class Relaxation(NamedTuple):
    """Any solution costs at least `bound`, plus the `penalties` of its columns that are not 0.

    `core` marks the columns that fractional solutions used, and `values` are the last of those.
    """

    values: Floats
    core: Flags
    bound: float
    penalties: Floats


def relax(
    program: Program, rates: Floats, clocks: Flags, known: Integers, deadline: float
) -> Relaxation | None:
    """`clocks` are the columns that stand for a block's busiest time. None if time ran out.

    `known` has the nodes and the clocks of some plan.
    """
    if len(program) > _LARGEST_WHOLE and clocks.any():
        return _by_pricing(program, rates, clocks, known, deadline)
    if (solved := optimum(program, rates, deadline)) is None:
        return None
    values, duals = solved
    return Relaxation(values, (values > USED) | clocks, *program.bound(rates, duals))


def _by_pricing(
    program: Program, rates: Floats, clocks: Flags, known: Integers, deadline: float
) -> Relaxation | None:
    """Put a price on each unit's time in place of its row, which leaves an easy program.

    Its optimum is a bound. The whole program, on only the columns that such optima used, then
    gives the next prices. The first follow how busy each unit is in the known plan. No unit is
    ever quite free, to keep waste out.
    """
    ticks = clocks[program.columns]
    timing, owners = program.rows[ticks], program.columns[ticks]
    equal, prices = np.zeros((2, len(program.limits)))
    equal[timing] = rates[owners] / np.bincount(owners)[owners]
    loads = np.bincount(program.rows, program.factors * (known * ~clocks)[program.columns])[timing]
    pressure = ((loads + 1) / (known[owners] + 1)) ** _SHARPNESS
    prices[timing] = rates[owners] * pressure / np.bincount(owners, pressure)[owners]
    easy = program.only(np.ones(len(program), bool), rows=equal == 0)
    roomy = replace(program, highs=np.where(clocks, _HEADROOM, 1) * program.highs)
    core, best = clocks, None
    for _ in range(_MOST_ROUNDS):
        prices = (1 - _IDLE_PRICE) * prices + _IDLE_PRICE * equal
        priced = near_optimum(easy, (rates + program.column_sums(prices)).clip(0), deadline)
        if priced is None:
            break
        values, duals = priced.values, prices.copy()
        duals[equal == 0] = priced.duals
        core = core | (values > USED)
        bound, penalties = program.bound(rates, duals)
        if best is not None and best.bound > bound:
            bound, penalties = best.bound, best.penalties
        mixed = optimum_among(roomy, rates, core, deadline)
        if mixed is None:
            return Relaxation(values, core, bound, penalties)
        values, duals = mixed
        best = Relaxation(values, core, bound, penalties)
        if math.isclose(bound, rates @ values, rel_tol=_CLOSE_ENOUGH):
            break
        prices = duals * (equal > 0)
    return best
