"""Minimises a sum of small tables, and says for each table what all the others add to it.

This is bucket elimination. Going up, each variable in turn is minimised out of the tables that
have it, which leaves one table over its neighbours. Going down, each table is told the least sum of
everything but itself. Time is linear in the number of tables while the graph is narrow.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.float64]
Scope = tuple[int, ...]

# Entries in all buckets together, each of which is kept and summed a few times.
_MOST_ENTRIES = 10_000_000


@dataclass(frozen=True, eq=False)
class Factor:
    """`table` has an axis for each variable of `scope`, which rises."""

    scope: Scope
    table: Table


def rests(factors: Sequence[Factor], sizes: Sequence[int]) -> dict[Factor, Table] | None:
    """For each entry of each factor, the least sum of the others. None if the graph is too wide."""
    order = _order(factors, sizes)
    if order is None:
        return None
    turn = {variable: number for number, variable in enumerate(order)}
    buckets: list[list[Factor]] = [[] for _ in range(len(order) + 1)]  # The last has constants.

    def file(factor: Factor) -> Factor:
        buckets[min(map(turn.__getitem__, factor.scope), default=-1)].append(factor)
        return factor

    def spread(factor: Factor, table: Table, scope: Scope) -> Table:
        return table.reshape([sizes[v] if v in factor.scope else 1 for v in scope])

    for factor in factors:
        file(factor)
    sent = []
    for variable, bucket in zip(order, buckets, strict=False):
        scope = tuple(sorted({v for factor in bucket for v in factor.scope}))
        total = sum(spread(factor, factor.table, scope) for factor in bucket)
        rest = tuple(v for v in scope if v != variable)
        sent.append((scope, file(Factor(rest, np.min(total, axis=scope.index(variable))))))

    found: dict[Factor, Table] = {}

    def tell(bucket: Sequence[Factor], scope: Scope, above: Table) -> None:
        """Sums before and after each, since infinite entries cannot be subtracted."""
        tables = [spread(factor, factor.table, scope) for factor in bucket]
        before = accumulate(tables[:-1], initial=above + np.zeros([sizes[v] for v in scope]))
        after = [*accumulate(reversed(tables[1:]), initial=np.zeros(()))][::-1]
        for factor, earlier, later in zip(bucket, before, after, strict=False):
            others = tuple(axis for axis, v in enumerate(scope) if v not in factor.scope)
            found[factor] = np.min(earlier + later, axis=others)

    tell(buckets.pop(), (), np.zeros(()))
    for bucket, (scope, message) in zip(reversed(buckets), reversed(sent), strict=True):
        tell(bucket, scope, spread(message, found.pop(message), scope))
    return found


def _order(factors: Iterable[Factor], sizes: Sequence[int]) -> list[int] | None:
    """Always the variable whose bucket is smallest."""
    around: dict[int, set[int]] = defaultdict(set)
    for factor in factors:
        for variable in factor.scope:
            around[variable].update(factor.scope)

    def entries(variable: int) -> int:
        return math.prod(sizes[v] for v in around[variable])

    heap = sorted((entries(variable), variable) for variable in around)
    order, total = [], 0
    while heap:
        size, variable = heapq.heappop(heap)
        if variable not in around or size != entries(variable):
            continue
        order.append(variable)
        if (total := total + size) > _MOST_ENTRIES:
            return None
        neighbours = around.pop(variable) - {variable}
        for other in neighbours:
            around[other] |= neighbours
            around[other].remove(variable)
            heapq.heappush(heap, (entries(other), other))
    return order
