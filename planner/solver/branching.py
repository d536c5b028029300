"""Proves a small program by a few more relaxations, which is quicker than starting CP-SAT.

A relaxation is fractional where it balances two units by mixing two plans. Holding one of the mixed
nodes at 0, and then at 1, parts them. The branch with the least bound is always split next.
"""

from __future__ import annotations

import heapq
import math
import time
from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from planner.solver.engines import Failure, Fractional, Glop
from planner.solver.folding import USED
from planner.solver.program import Flags, Floats, Held, Program
from planner.solver.relaxation import Relaxation

# Half of the production kernels need more than one solve, and four need 29 to 39. With this many,
# the median kernel's problem takes 3.8 ms, against 5.6 ms with CP-SAT for all branching.
_MOST_SOLVES = 60


class _Branch(NamedTuple):
    """Until it is solved it has its parent's `bound` and `penalties`. `age` breaks ties."""

    bound: float
    age: int
    held: Held
    penalties: Floats


def explore(
    program: Program,
    rates: Floats,
    is_node: Flags,
    offer: Callable[[Flags], None],
    enough: Callable[[], float],
    deadline: float,
) -> Relaxation | None:
    """The root's values, with a bound and penalties that hold for every branch.

    `offer` is given the nodes of each plan that turns up. A branch is left once its bound is
    `enough`. The result is None if the engine finds no optimum at the root.
    """
    engine, cutoff = Glop(program, rates), enough()
    # A dear node that stands in many rows decides much. Unweighted, it takes twice the solves.
    weights = is_node * (rates + 1) * np.bincount(program.columns, minlength=len(program))
    branches, leaves = [_Branch(-math.inf, 0, {}, np.zeros(len(program)))], list[_Branch]()
    root, ages = None, count(-1, -1)
    for _ in range(_MOST_SOLVES):
        branch = heapq.heappop(branches)
        found = engine.solve(branch.held, deadline)
        if isinstance(found, Fractional):
            root = found.values if root is None else root
            bound, penalties = program.bound(rates, found.duals, branch.held)
            branch = branch._replace(bound=bound, penalties=penalties)
            if bound >= cutoff:
                leaves.append(branch)
            elif (column := _most_mixed(found.values, weights)) is not None:
                for value in (0, 1):
                    held = {**branch.held, column: value}
                    heapq.heappush(branches, _Branch(bound, next(ages), held, penalties))
            else:
                offer(is_node & (found.values > 0.5))
                cutoff = enough()
                leaves.append(branch)
        elif found is Failure.UNKNOWN:
            leaves.append(branch)
        if not branches or branches[0].bound >= cutoff or time.monotonic() > deadline:
            break
    if root is None:
        return None
    return Relaxation(root, (root > USED) | ~is_node, *_for_all([*leaves, *branches], len(root)))


def _most_mixed(values: Floats, weights: Floats) -> int | None:
    mixed = np.minimum(values, 1 - values)
    scores = weights * mixed * (mixed > USED)
    return int(scores.argmax()) if scores.any() else None


def _for_all(branches: Sequence[_Branch], columns: int) -> tuple[float, Floats]:
    """Every solution is in one of the branches, so it costs at least the least of them."""
    bound = min((branch.bound for branch in branches), default=math.inf)
    penalties = np.full(columns, math.inf)
    for branch in branches:
        own = branch.bound - bound + branch.penalties
        own[[column for column, value in branch.held.items() if value == 0]] = math.inf
        penalties = np.minimum(penalties, own)
    return bound, penalties
