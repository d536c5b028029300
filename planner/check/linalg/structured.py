"""Runs a structured op, of which `linalg.generic` is the general form, a whole array at a time.

Each input is laid over the iteration space, with extent 1 where its map ignores a dimension, and
the body runs once on those arrays. A reduction by one associative op is left to NumPy, and a sum
of products to `einsum`. Float sums are taken in f64 and rounded once, so that they hardly depend
on the order of their terms. Any other body runs point by point along the dimensions that need it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from planner.check.linalg.affine import grid
from planner.check.linalg.arrays import Array, Empty
from planner.check.linalg.elements import ArrayInterpreter
from planner.errors import DeviceFaultError, InputError
from planner.ir import Block, Op, Region, Value
from planner.ir.affine import AffineMap

_ASSOCIATIVE: dict[str, np.ufunc] = {
    **dict.fromkeys(("addf", "addi", "addi32toi32", "addi64toi64"), np.add),
    **dict.fromkeys(("mulf", "muli", "muli32toi32"), np.multiply),
    **dict.fromkeys(("maximumf", "maxf", "maxsi"), np.maximum),
    **dict.fromkeys(("minimumf", "minf", "minsi"), np.minimum),
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
}
_VECTOR_DIALECTS = ("arith", "math", "linalg", "affine", "spyreop", "tensor", "tt")


def runs_on_arrays(body: Block) -> bool:
    """Whether a body of scalar code can run once for all points, with arrays as its scalars."""
    for op in body.ops:
        makes_tensor = op.operands and any(result.type.name == "tensor" for result in op.results)
        if op.dialect not in _VECTOR_DIALECTS or op.regions or makes_tensor:
            return False
    return True


class Fold(NamedTuple):
    """One result of a reduction: `combine` over the product of `factors`."""

    combine: np.ufunc
    factors: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Structured:
    """`maps` has one map for each input, then one for each output, like the body's arguments."""

    op: Op
    inputs: int
    maps: Sequence[AffineMap]
    reduced: tuple[int, ...]
    body: Block

    @cached_property
    def folds(self) -> tuple[list[Fold], Region] | None:
        """If each result is an associative fold: the folds, and the body that gives the factors."""
        *ops, end = self.body.ops
        producers = {result: op for op in ops for result in op.results}
        reads = [
            operand for op in self.body.ops for inner in op.walk() for operand in inner.operands
        ]
        folds = []
        for carried, result in zip(self.body.arguments[self.inputs :], end.operands, strict=True):
            last = producers.get(result)
            if last is None or carried not in last.operands or last not in ops:
                return None
            combine = _ASSOCIATIVE.get(last.name.partition(".")[2])
            if combine is None or len(last.operands) != 2:
                return None
            if reads.count(carried) != 1 or reads.count(result) != 1:
                return None
            ops.remove(last)
            factors = tuple(operand for operand in last.operands if operand is not carried)
            term = producers.get(factors[0])
            is_product = term is not None and term.name in ("arith.mulf", "arith.muli")
            if term and is_product and combine is np.add and reads.count(factors[0]) == 1:
                ops.remove(term)
                factors = term.operands
            folds.append(Fold(combine, factors))
        wanted = Op("linalg.yield", tuple(factor for fold in folds for factor in fold.factors))
        return folds, Region((Block(self.body.arguments[: self.inputs], (*ops, wanted)),))

    @cached_property
    def takes_arrays(self) -> bool:
        return runs_on_arrays(self.body)

    def extents(self, operands: Sequence[Any]) -> tuple[int, ...]:
        """Of the loops. Only now are dynamic extents known, and a named op's held to its maps."""
        found: dict[int, int] = {}
        for index_map, operand in zip(self.maps, operands, strict=True):
            if (index_map.dims, len(index_map.results)) != (self.maps[0].dims, np.ndim(operand)):
                raise self._misfit("has a map that does not fit its operand")
            for result, extent in zip(index_map.picked, np.shape(operand), strict=True):
                if result is not None and found.setdefault(result, extent) != extent:
                    raise self._misfit(f"has extents {found[result]} and {extent} for d{result}")
        if len(found) != self.maps[0].dims:
            raise self._misfit("has a dimension whose extent no operand gives")
        return tuple(found[dim] for dim in range(len(found)))

    def _misfit(self, what: str) -> InputError:
        return InputError(f"this {self.op.name} {what}", self.op.location)

    def run(self, machine: ArrayInterpreter, operands: Sequence[Any]) -> list[Array]:
        """The outputs' new contents."""
        extents = self.extents(operands)
        inits = operands[self.inputs :]
        if not all(extents):
            return list(inits)
        machine.kernel.limits.check("tensor_elements", max(extents, default=0), self.op.location)
        points = grid(extents)
        laid = [self._lay(*pair, points) for pair in zip(self.maps, operands, strict=True)]
        outer, machine.point = machine.point, points
        try:
            with np.errstate(all="ignore"):
                if self.reduced and self.takes_arrays and self.folds:
                    results = self._fold(machine, extents, laid, inits)
                else:
                    results = self._iterate(machine, extents, laid)
        finally:
            machine.point = outer
        return [
            _place(index_map, init, machine.convert(result, value.type), points)
            for index_map, init, result, value in zip(
                self.maps[self.inputs :], inits, results, self.body.ops[-1].operands, strict=True
            )
        ]

    def _lay(self, index_map: AffineMap, operand: Any, points: Sequence[Array]) -> Array:
        array = np.asarray(operand)
        if (picked := index_map.projection) is not None:
            missing = [dim for dim in range(len(points)) if dim not in picked]
            return np.expand_dims(array.transpose(np.argsort(picked)), missing)
        indices = index_map(points)
        for index, extent in zip(indices, array.shape, strict=True):
            if np.min(index) < 0 or np.max(index) >= extent:
                message = f"a map of this {self.op.name} leaves its operand of shape {array.shape}"
                raise DeviceFaultError(message, self.op.location)
        return _with_rank(array[indices], len(points))

    def _fold(
        self,
        machine: ArrayInterpreter,
        extents: tuple[int, ...],
        laid: Sequence[Array],
        inits: Sequence[Any],
    ) -> list[Any]:
        assert self.folds is not None
        folds, region = self.folds
        values = iter(machine.region(region, laid[: self.inputs]))
        results = []
        for fold, init, start in zip(folds, inits, laid[self.inputs :], strict=True):
            factors = [_widened(_with_rank(next(values), len(extents))) for _ in fold.factors]
            result = _reduce(fold.combine, factors, extents, self.reduced)
            results.append(result if type(init) is Empty else fold.combine(result, _widened(start)))
        return results

    def _iterate(
        self, machine: ArrayInterpreter, extents: tuple[int, ...], laid: Sequence[Array]
    ) -> list[Any]:
        region = Region((self.body,))
        if self.takes_arrays and not self.reduced:
            return machine.region(region, laid)
        looped = self.reduced if self.takes_arrays else range(len(extents))
        kept = [1 if dim in self.reduced else extent for dim, extent in enumerate(extents)]
        outputs = [np.broadcast_to(start, kept).copy() for start in laid[self.inputs :]]
        everything = [*laid[: self.inputs], *outputs, *machine.point]
        for position in np.ndindex(*(extents[dim] for dim in looped)):
            at = dict(zip(looped, position, strict=True))
            here = [array[_index(array, at)] for array in everything]
            if not self.takes_arrays:
                here = [v.item() if v.dtype.kind in "iub" else v for v in here]
            machine.point = here[len(laid) :]
            results = machine.region(region, here[: len(laid)])
            for output, result in zip(outputs, results, strict=True):
                output[_index(output, at)] = result
        return outputs


def _index(array: Array, at: dict[int, int]) -> tuple[Any, ...]:
    return tuple(
        min(at[dim], extent - 1) if dim in at else slice(None)
        for dim, extent in enumerate(array.shape)
    )


def _with_rank(value: Any, rank: int) -> Array:
    return np.reshape(value, (1,) * (rank - np.ndim(value)) + np.shape(value))


def _widened(array: Array) -> Array:
    if array.dtype.kind in "iub":
        return array.astype(np.int64)
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _reduce(
    combine: np.ufunc, factors: Sequence[Array], extents: Sequence[int], reduced: tuple[int, ...]
) -> Any:
    spanned = np.broadcast_shapes(*(factor.shape for factor in factors))
    if len(factors) == 1:
        whole = [extents[dim] if dim in reduced else n for dim, n in enumerate(spanned)]
        return combine.reduce(np.broadcast_to(factors[0], whole), reduced, keepdims=True)
    terms: list[Any] = []
    for factor in factors:
        terms += [factor.squeeze(), [dim for dim, n in enumerate(factor.shape) if n > 1]]
    kept = [1 if dim in reduced else n for dim, n in enumerate(spanned)]
    total = np.einsum(*terms, [dim for dim, n in enumerate(kept) if n > 1], optimize=True)
    repeats = math.prod(extents[dim] for dim in reduced if spanned[dim] == 1)
    return np.reshape(total, kept) * repeats


def _place(index_map: AffineMap, init: Any, result: Any, points: Sequence[Array]) -> Array:
    """`init` with a result, which lies over the iteration space, written through its map."""
    result = _with_rank(result, len(points))
    indices = index_map(points)
    spanned = np.broadcast_shapes((1,) * len(points), *map(np.shape, indices))
    last = result[tuple(slice(-1, None) if n == 1 else slice(None) for n in spanned)]
    if (picked := index_map.projection) is not None:
        order = [*picked, *(dim for dim in range(len(points)) if dim not in picked)]
        return np.broadcast_to(last, spanned).transpose(order).reshape(np.shape(init))
    placed = np.array(init)
    placed[tuple(np.broadcast_to(index, spanned) for index in indices)] = last
    return placed
