"""Affine maps and sets, evaluated on whole grids of points at once."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from planner.check.arith import Step
from planner.check.linalg.arrays import Array
from planner.errors import InputError, Location
from planner.ir import Op
from planner.ir.text.builtin import parse_attribute

_BARE_DIM = re.compile(r"d(\d+)")


@dataclass(frozen=True)
class IndexMap:
    """Each result is the number of a dimension, or an expression of xDSL's."""

    dims: int
    results: tuple[Any, ...]

    @classmethod
    def parse(cls, text: Any, location: Location | None) -> IndexMap:
        parsed = _data(text, "affine_map", location)
        bare = [_BARE_DIM.fullmatch(str(result)) for result in parsed.results]
        results = (int(dim[1]) if dim else r for dim, r in zip(bare, parsed.results, strict=True))
        return cls(parsed.num_dims, tuple(results))

    @classmethod
    def without(cls, dims: int, dropped: Sequence[int] = ()) -> IndexMap:
        return cls(dims, tuple(dim for dim in range(dims) if dim not in dropped))

    @property
    def is_projection(self) -> bool:
        """Whether it only drops and reorders dimensions."""
        return len({dim for dim in self.results if isinstance(dim, int)}) == len(self.results)

    def __call__(self, point: Sequence[Any], symbols: Sequence[int] = ()) -> tuple[Any, ...]:
        return tuple(
            point[result] if isinstance(result, int) else result.eval(point, symbols)
            for result in self.results
        )


def grid(extents: Sequence[int]) -> tuple[Array, ...]:
    """One array of indices for each dimension; together they broadcast to every point."""
    return tuple(np.indices(extents, sparse=True))


def box(text: Any, symbols: Sequence[int], location: Location | None) -> list[range] | None:
    """The values that each dimension of a set takes; None unless the set is a bounded box."""
    parsed = _data(text, "affine_set", location)
    dims, symbols = parsed.num_dims, [*symbols, *[0] * parsed.num_symbols]
    lows: list[list[int]] = [[] for _ in range(dims)]
    highs: list[list[int]] = [[] for _ in range(dims)]
    for constraint in parsed.constraints:
        slack, relation = constraint.lhs - constraint.rhs, constraint.kind.value
        at_zero = slack.eval([0] * dims, symbols)
        slopes = [slack.eval(unit, symbols) - at_zero for unit in np.eye(dims, dtype=int).tolist()]
        if sum(map(abs, slopes)) != 1 or re.search("mod|div", str(slack)):
            return None
        dim, slope = next((dim, slope) for dim, slope in enumerate(slopes) if slope)
        is_low = (slope > 0) == (relation == ">=")
        for bounds in (lows, highs) if relation == "==" else (lows if is_low else highs,):
            bounds[dim].append(-at_zero * slope)
    if not all(lows + highs):
        return None
    return [range(max(low), min(high) + 1) for low, high in zip(lows, highs, strict=True)]


def prepare(op: Op) -> Step | None:
    """The step for `affine.apply`, `affine.min` or `affine.max`; None for any other op."""
    if op.name not in ("affine.apply", "affine.min", "affine.max"):
        return None
    index_map = IndexMap.parse(op.words[0] if op.words else op.attributes.get("map"), op.location)
    choose = np.max if op.name == "affine.max" else np.min

    def step(*operands: Any) -> Any:
        results = index_map(operands[: index_map.dims], operands[index_map.dims :])
        chosen = choose(np.broadcast_arrays(*results), axis=0)
        return chosen if chosen.ndim else int(chosen)

    return step


def _data(text: Any, kind: str, location: Location | None) -> Any:
    if not str(text).startswith(kind):
        raise InputError(f"expected an {kind}, not {str(text)[:60]}", location)
    if re.search(r"(mod|div)\s+0+\b", text):
        raise InputError(f"this {kind} divides by zero", location)
    attribute: Any = parse_attribute(text, location)
    return attribute.data
