"""What is known of each lane of an integer, a mask or a pointer.

The pointers `p + rows[:, None] * stride + range(8)[None, :]` have the form

    base p, offset 0, strides (0, 1), terms [stride * rows(axis 0)]

The offset and strides are polynomials over scalars. Whatever is not linear in the lane's
coordinates is a term, which remembers the axes that it varies along. Every access has such a form,
so the per-element lowering always applies; the fewer axes have terms, the more others do too.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from planner.algebra.integers import Integer
from planner.targets.memref.emit.code import Ref
from planner.targets.memref.facts.indices import ONE, ZERO

Axes = tuple[int | None, ...]


class Digit(NamedTuple):
    """`i // below % extent` of a coordinate: a mode of a nested layout."""

    below: int
    extent: int


class Wrap(NamedTuple):
    """`(start + i * step) % modulus` of a coordinate, with the dividend's sign."""

    start: Integer
    step: Integer
    modulus: Integer


@dataclass(frozen=True)
class Term:
    """`axes` has the lane axis that indexes each dimension of `source`; None reads index 0.

    `origin` tells the user where the term came from.
    """

    source: Ref | Digit | Wrap
    axes: Axes
    factor: Integer = ONE
    origin: str = field(default="", compare=False)


def varying(terms: Iterable[Term]) -> tuple[int, ...]:
    return tuple(sorted({axis for term in terms for axis in term.axes if axis is not None}))


def _moved(terms: Iterable[Term], sources: Axes) -> tuple[Term, ...]:
    places: dict[int | None, int] = {a: new for new, a in enumerate(sources) if a is not None}
    return tuple(replace(t, axes=tuple(places.get(a) for a in t.axes)) for t in terms)


@dataclass(frozen=True)
class Lanes:
    """Lane i is `offset + sum(i[k] * strides[k])` plus the terms. An axis of 1 has stride 0."""

    offset: Integer
    strides: tuple[Integer, ...] = ()
    terms: tuple[Term, ...] = ()

    @staticmethod
    def of(term: Term, rank: int) -> Lanes:
        return Lanes(ZERO, (ZERO,) * rank, (term,))

    @property
    def scalars(self) -> tuple[Integer, ...]:
        return self.offset, *self.strides

    def with_scalars(self, scalars: Sequence[Integer]) -> Lanes:
        return Lanes(scalars[0], tuple(scalars[1:]), self.terms)

    @property
    def axes(self) -> tuple[int, ...]:
        moving = [axis for axis, stride in enumerate(self.strides) if stride != 0]
        return tuple(sorted({*moving, *varying(self.terms)}))

    def moved(self, sources: Axes, shape: Sequence[int]) -> Lanes:
        """`sources` has the old axis behind each new one; None for one that is broadcast."""
        strides = tuple(ZERO if old is None else self.strides[old] for old in sources)
        return Lanes(self.offset, strides, _moved(self.terms, sources))

    def __add__(self, other: Lanes) -> Lanes:
        terms: dict[tuple[object, Axes], Term] = {}
        for term in (*self.terms, *other.terms):
            earlier = terms.get((term.source, term.axes))
            factor = term.factor + (earlier.factor if earlier else 0)
            terms[term.source, term.axes] = replace(term, factor=factor)
        offset, *strides = (a + b for a, b in zip(self.scalars, other.scalars, strict=True))
        return Lanes(offset, tuple(strides), tuple(t for t in terms.values() if t.factor != 0))

    def __mul__(self, factor: Integer | int) -> Lanes:
        terms = (replace(term, factor=term.factor * factor) for term in self.terms if factor != 0)
        return Lanes(self.offset * factor, tuple(s * factor for s in self.strides), tuple(terms))


@dataclass(frozen=True)
class Mask:
    """Lane i is active if `lows[k] <= i[k] < highs[k]` on each axis and every term is true.

    The bounds lie between 0 and the extent, but a low one may pass its high one.
    """

    shape: tuple[int, ...]
    lows: tuple[Integer, ...]
    highs: tuple[Integer, ...]
    terms: tuple[Term, ...] = ()

    @staticmethod
    def full(shape: Sequence[int], *terms: Term) -> Mask:
        return Mask(tuple(shape), (ZERO,) * len(shape), tuple(map(Integer, shape)), terms)

    @property
    def scalars(self) -> tuple[Integer, ...]:
        return *self.lows, *self.highs

    def with_scalars(self, scalars: Sequence[Integer]) -> Mask:
        rank = len(self.shape)
        return replace(self, lows=tuple(scalars[:rank]), highs=tuple(scalars[rank:]))

    @property
    def clipped(self) -> tuple[int, ...]:
        bounds = enumerate(zip(self.lows, self.highs, self.shape, strict=True))
        return tuple(axis for axis, (low, high, size) in bounds if low != 0 or high != size)

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(sorted({*self.clipped, *varying(self.terms)}))

    @property
    def is_full(self) -> bool:
        return not self.terms and not self.clipped

    def moved(self, sources: Axes, shape: Sequence[int]) -> Mask:
        """No axis of extent 1 may be clipped, because it may be dropped or broadcast."""
        pairs = list(zip(sources, shape, strict=True))
        lows = tuple(ZERO if old is None else self.lows[old] for old, _ in pairs)
        highs = tuple(Integer(size) if old is None else self.highs[old] for old, size in pairs)
        return Mask(tuple(shape), lows, highs, _moved(self.terms, sources))


@dataclass(frozen=True)
class Pointer:
    """`lanes` are offsets in elements from a `memref<?xT>`; `which` picks among several bases.

    A block pointer keeps its position apart: it starts at the coordinates `firsts` of a tensor of
    the given `extents`. `switches` are terms of a mask that come with an `indirect_axis`.
    """

    bases: tuple[Ref, ...]
    lanes: Lanes
    which: Lanes | None = None
    firsts: tuple[Integer, ...] = ()
    extents: tuple[Integer, ...] = ()
    switches: tuple[Term, ...] = ()
    indirect_axis: int | None = None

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


Form = Lanes | Mask | Pointer


@dataclass(frozen=True)
class Item:
    """A lowered value. A pointer has only a form, and a float only a `ref`.

    `splat` is the scalar that every lane of a tensor holds, where that is known.
    """

    ref: Ref | None = None
    form: Form | None = None
    splat: Ref | None = None

    @property
    def value(self) -> Ref:
        if self.ref is None:
            raise TypeError("a pointer stands where a number is needed")
        return self.ref

    @property
    def lanes(self) -> Lanes:
        if not isinstance(self.form, Lanes):
            raise TypeError("an integer is needed")
        return self.form

    @property
    def mask(self) -> Mask:
        if not isinstance(self.form, Mask):
            raise TypeError("a mask must be of i1")
        return self.form

    @property
    def pointer(self) -> Pointer:
        if not isinstance(self.form, Pointer):
            raise TypeError("a pointer is needed")
        return self.form
