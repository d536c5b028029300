"""What is known of each lane of an integer, a mask or a pointer.

The pointers `p + rows[:, None] * stride + range(8)[None, :]` have the pattern

    base p, offset 0, strides (0, 1), terms [stride * rows(axis 0)]

The offset and strides are polynomials over scalars. Whatever is not linear in the lane's
coordinates is a term, which remembers the axes that it varies along. Every access has such a
pattern, so the per-element lowering always applies; the fewer axes have terms, the more others do.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from planner.algebra.integers import Integer, Symbol
from planner.algebra.proofs import is_natural
from planner.ir import Type, Value
from planner.targets.memref.facts.indices import ONE, ZERO, Indices

Axes = tuple[int | None, ...]
Doubts = frozenset[frozenset[Symbol]]
"""The sums that a pattern takes not to wrap between one lane and another, each by its symbols."""


class Digit(NamedTuple):
    """`i // below % extent` of a coordinate: a mode of a nested layout."""

    below: int
    extent: int


class Wrap(NamedTuple):
    """`(start + i * step) % modulus` of a coordinate, with the dividend's sign.

    `overflows` is the dividend's type, if it may wrap. `run` is as for a `Part`.
    """

    start: Integer
    step: Integer
    modulus: Integer
    overflows: Type | None = None
    run: int = 1


class Part(NamedTuple):
    """A quotient or a remainder of `dividend`, which has one axis and lies from 0 to `largest`.

    In each aligned group of `run` lanes it grows by `slope`, 0 or 1, from one lane to the next.
    So `(256 * program + i) // 96` has runs of 32 with the slope 0.
    """

    dividend: Lanes
    divisor: Integer
    is_remainder: bool
    run: int
    slope: int
    largest: int


@dataclass(frozen=True)
class Term:
    """`axes` has the lane axis that indexes each dimension of `source`; None reads index 0.

    `origin` tells the user where the term came from.
    """

    source: Value | Digit | Wrap | Part
    axes: Axes
    factor: Integer = ONE
    origin: str = field(default="", compare=False)

    @property
    def runs(self) -> tuple[int, int]:
        """The `run` and the `slope` of its source, as a `Part` has them."""
        match self.source:
            case Digit(1, extent):
                return extent, 1
            case Digit(below, _):
                return below, 0
            case Wrap(run=run):
                return run, 1
            case Part(run=run, slope=slope):
                return run, slope
        return 1, 0


def varying(terms: Iterable[Term]) -> tuple[int, ...]:
    return tuple(sorted({axis for term in terms for axis in term.axes if axis is not None}))


def own_axes(shape: Sequence[int], axes: Sequence[int] | None = None) -> Axes:
    """A tensor's dimensions as lane axes, if it varies along `axes` only."""
    kept = range(len(shape)) if axes is None else axes
    return tuple(axis if size > 1 and axis in kept else None for axis, size in enumerate(shape))


def _moved(terms: Iterable[Term], sources: Axes) -> tuple[Term, ...]:
    places: dict[int | None, int] = {a: new for new, a in enumerate(sources) if a is not None}
    return tuple(replace(t, axes=tuple(places.get(a) for a in t.axes)) for t in terms)


@dataclass(frozen=True)
class Lanes:
    """Lane i is `offset + sum(i[k] * strides[k])` plus the terms. An axis of 1 has stride 0."""

    offset: Integer
    strides: tuple[Integer, ...] = ()
    terms: tuple[Term, ...] = ()
    doubts: Doubts = frozenset()

    @staticmethod
    def of(term: Term, rank: int) -> Lanes:
        return Lanes(ZERO, (ZERO,) * rank, (term,))

    @staticmethod
    def uniform(offset: Integer, rank: int) -> Lanes:
        return Lanes(offset, (ZERO,) * rank)

    @property
    def scalars(self) -> tuple[Integer, ...]:
        return self.offset, *self.strides

    def with_scalars(self, scalars: Sequence[Integer]) -> Lanes:
        return Lanes(scalars[0], tuple(scalars[1:]), self.terms, self.doubts)

    @property
    def axes(self) -> tuple[int, ...]:
        moving = [axis for axis, stride in enumerate(self.strides) if stride != 0]
        return tuple(sorted({*moving, *varying(self.terms)}))

    def slope(self, axis: int) -> Integer:
        """From one lane to the next within a run, where all terms lie along the axis."""
        return self.strides[axis] + sum(term.factor * term.runs[1] for term in self.terms)

    def moved(self, sources: Axes, shape: Sequence[int]) -> Lanes:
        """`sources` has the old axis behind each new one; None for one that is broadcast."""
        strides = tuple(ZERO if old is None else self.strides[old] for old in sources)
        return Lanes(self.offset, strides, _moved(self.terms, sources), self.doubts)

    def __add__(self, other: Lanes) -> Lanes:
        terms: dict[tuple[object, Axes], Term] = {}
        for term in (*self.terms, *other.terms):
            earlier = terms.get((term.source, term.axes))
            factor = term.factor + (earlier.factor if earlier else 0)
            terms[term.source, term.axes] = replace(term, factor=factor)
        offset, *strides = (a + b for a, b in zip(self.scalars, other.scalars, strict=True))
        kept = tuple(term for term in terms.values() if term.factor != 0)
        return Lanes(offset, tuple(strides), kept, self.doubts | other.doubts)

    def __mul__(self, factor: Integer | int) -> Lanes:
        terms = (replace(term, factor=term.factor * factor) for term in self.terms if factor != 0)
        strides = tuple(stride * factor for stride in self.strides)
        return Lanes(self.offset * factor, strides, tuple(terms), self.doubts)


@dataclass(frozen=True)
class Mask:
    """Lane i is active if `lows[k] <= i[k] < highs[k]` on each axis and every term is true.

    The bounds lie between 0 and the extent, but a low one may pass its high one.
    """

    shape: tuple[int, ...]
    lows: tuple[Integer, ...]
    highs: tuple[Integer, ...]
    terms: tuple[Term, ...] = ()
    doubts: Doubts = frozenset()
    doubted: frozenset[int] = frozenset()
    """The axes that `doubts` bear on."""

    @staticmethod
    def full(shape: Sequence[int], *terms: Term) -> Mask:
        return Mask(tuple(shape), (ZERO,) * len(shape), tuple(map(Integer, shape)), terms)

    @property
    def scalars(self) -> tuple[Integer, ...]:
        return *self.lows, *self.highs

    def with_scalars(self, scalars: Sequence[Integer]) -> Mask:
        rank = len(self.shape)
        return replace(self, lows=tuple(scalars[:rank]), highs=tuple(scalars[rank:]))

    def with_bounds(
        self, axis: int, low: Integer | None = None, high: Integer | None = None
    ) -> Mask:
        """None leaves a bound as it is."""
        lows, highs = list(self.lows), list(self.highs)
        lows[axis] = lows[axis] if low is None else low
        highs[axis] = highs[axis] if high is None else high
        return replace(self, lows=tuple(lows), highs=tuple(highs))

    def both(self, other: Mask, indices: Indices) -> Mask:
        lows = tuple(map(indices.maximum, self.lows, other.lows))
        highs = tuple(map(indices.minimum, self.highs, other.highs))
        terms = tuple(dict.fromkeys((*self.terms, *other.terms)))
        doubts, doubted = self.doubts | other.doubts, self.doubted | other.doubted
        return Mask(self.shape, lows, highs, terms, doubts, doubted)

    def covers(self, other: Mask) -> bool:
        """Whether each lane that is active in the other is proved active in this."""
        pairs = zip((*other.lows, *self.highs), (*self.lows, *other.highs), strict=True)
        return all(is_natural(a - b) for a, b in pairs) and set(self.terms) <= set(other.terms)

    @property
    def clipped(self) -> tuple[int, ...]:
        bounds = enumerate(zip(self.lows, self.highs, self.shape, strict=True))
        return tuple(axis for axis, (low, high, size) in bounds if low != 0 or high != size)

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(sorted({*self.clipped, *varying(self.terms), *self.doubted}))

    @property
    def is_full(self) -> bool:
        return not (self.terms or self.clipped or self.doubts)

    def moved(self, sources: Axes, shape: Sequence[int]) -> Mask:
        """No axis of extent 1 may be clipped, because it may be dropped or broadcast."""
        pairs = list(zip(sources, shape, strict=True))
        lows = tuple(ZERO if old is None else self.lows[old] for old, _ in pairs)
        highs = tuple(Integer(size) if old is None else self.highs[old] for old, size in pairs)
        doubted = frozenset(new for new, old in enumerate(sources) if old in self.doubted)
        return Mask(tuple(shape), lows, highs, _moved(self.terms, sources), self.doubts, doubted)


@dataclass(frozen=True)
class Pointer:
    """`lanes` are offsets in elements from a `memref<?xT>`; `which` picks among several bases.

    A block pointer keeps its position apart: it starts at the coordinates `firsts` of a tensor of
    the given `extents`. `switches` are terms of a mask that come with an `indirect_axis`.
    """

    bases: tuple[Value, ...]
    lanes: Lanes
    which: Lanes | None = None
    firsts: tuple[Integer, ...] = ()
    extents: tuple[Integer, ...] = ()
    switches: tuple[Term, ...] = ()
    indirect_axis: int | None = None
    pads_with_nan: bool = False

    @property
    def scalars(self) -> tuple[Integer, ...]:
        return *self.lanes.scalars, *self.firsts, *self.extents

    def with_scalars(self, scalars: Sequence[Integer]) -> Pointer:
        first = len(self.lanes.scalars)
        middle = first + len(self.firsts)
        lanes = self.lanes.with_scalars(scalars[:first])
        firsts, extents = tuple(scalars[first:middle]), tuple(scalars[middle:])
        return replace(self, lanes=lanes, firsts=firsts, extents=extents)

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.lanes.terms

    def moved(self, sources: Axes, shape: Sequence[int]) -> Pointer:
        which = self.which and self.which.moved(sources, shape)
        return Pointer(self.bases, self.lanes.moved(sources, shape), which)


Pattern = Lanes | Mask | Pointer


@dataclass(frozen=True)
class Item:
    """What stands for one value of the source. Its type decides which parts there are:

        tensor<8xf32>           built
        tensor<8xi32>           built, and Lanes
        tensor<8xi1>            built, and a Mask
        tensor<8x!tt.ptr<f32>>  a Pointer

    An access reads the pattern, so what was built for its offsets is mostly left unused.
    `splat` is the scalar that every lane of a tensor holds, where that is known.
    """

    built: Value | None = None
    pattern: Pattern | None = None
    splat: Value | None = None

    @property
    def value(self) -> Value:
        assert self.built is not None
        return self.built

    @property
    def lanes(self) -> Lanes:
        assert isinstance(self.pattern, Lanes)
        return self.pattern

    @property
    def mask(self) -> Mask:
        assert isinstance(self.pattern, Mask)
        return self.pattern

    @property
    def pointer(self) -> Pointer:
        assert isinstance(self.pattern, Pointer)
        return self.pattern
