"""The `affine` dialect, on single points and on whole grids of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from planner.check.arith import Action
from planner.check.linalg.arrays import Array
from planner.ir import Op


def grid(extents: Sequence[int]) -> tuple[Array, ...]:
    """One array of indices for each dimension; together they broadcast to every point."""
    return tuple(np.indices(extents, sparse=True))


def prepare(op: Op) -> Action | None:
    """The step for `affine.apply`, `affine.min` or `affine.max`; None for any other op."""
    if op.name not in ("affine.apply", "affine.min", "affine.max"):
        return None
    index_map = op.attributes["map"]
    choose = np.max if op.name == "affine.max" else np.min

    def step(*operands: Any) -> Any:
        results = index_map(operands[: index_map.dims], operands[index_map.dims :])
        chosen = choose(np.broadcast_arrays(*results), axis=0)
        return chosen if chosen.ndim else int(chosen)

    return step
