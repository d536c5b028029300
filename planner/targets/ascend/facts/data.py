"""What is known of each vector and mask before any layout is chosen."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from planner.ir import Value
from planner.targets.ascend.facts.places import Place
from planner.targets.ascend.hardware.machine import signless
from planner.targets.ascend.hardware.scalars import Scalar
from planner.targets.ascend.hardware.trees import Ref
from planner.targets.ascend.layouts.lanes import (
    CACHED,
    UNDEFINED,
    Flags,
    Ints,
    Layout,
    Table,
    renumbered,
)
from planner.targets.ascend.layouts.names import label


@dataclass(frozen=True)
class Splat:
    """`scalar` has the element's type, where it is known; `number` is its constant value.

    `count` is the same scalar as a shift count.
    """

    register: Ref
    scalar: Ref | None = None
    number: float | None = None
    count: Ref | None = None


@dataclass(frozen=True)
class Known:
    """Each lane's bits, as an unsigned number, plus one run-time `offset` for all."""

    lanes: Ints
    offset: Scalar | None = None

    def as_scalar(self, width: int) -> Scalar | None:
        """The value of every lane, if they all have the same."""
        if (self.lanes != self.lanes[0]).any():
            return None
        return (self.offset or Scalar.of(0, signless(width))) + int(self.lanes[0])


@dataclass(frozen=True)
class Prefix:
    """A mask that is on where a lane's place in its group of `size` is below `count`."""

    count: Scalar
    size: int

    def decided(self, lanes: int) -> tuple[Flags, Flags]:
        """The lanes that the range of the count turns on, and those that it turns off."""
        low, high = self.count.fact.bounds()
        places = np.arange(lanes) % self.size
        return places < low, places >= high


@dataclass(eq=False)
class Datum:
    """A vector, or a mask (with no `element`, and the `width` that it is first used at).

    `classes` numbers the lanes so that provably equal ones share a number; layouts hold those
    numbers. Two scales broadcast to 8 lanes, of which only the first half is stored, have:

        classes  0 0 0 0 1 1 1 1      lanes  8      count  2      first  0 4      live  yes no

    A splat, a constant mask (`pattern`) and a `prefix` mask are *generated*: they have no layout,
    because each reader builds the registers that it needs.
    """

    value: Value
    element: str | None
    width: int
    classes: Table
    place: Place
    splat: Splat | None = None
    pattern: Flags | None = None
    prefix: Prefix | None = None
    known: Known | None = None
    equals: Hashable = None
    """The identity of an earlier value, of which this is a second name."""
    reduced: bool = False
    """Whether its registers may be just those that a reduction gave, or sums of such."""
    live: Flags = field(init=False)
    """For each class, whether anything reads it."""

    def __post_init__(self) -> None:
        self.lanes = len(self.classes.numbers)
        self.count = self.classes.count
        self.live = np.zeros(self.count, bool)

    def __repr__(self) -> str:
        return f"%{self.value.name}"

    @property
    def is_mask(self) -> bool:
        return self.element is None

    @property
    def file(self) -> str:
        """The register file that holds it."""
        return "predicate" if self.is_mask else "vector"

    @property
    def generated(self) -> bool:
        return self.splat is not None or self.pattern is not None or self.prefix is not None

    @property
    def generated_depth(self) -> int:
        """How many blocks deep the scalar of a splat or of a prefix mask is defined."""
        if self.prefix is not None:
            return self.prefix.count.ref.depth
        return self.splat.register.depth if self.splat else 0

    @property
    def identity(self) -> Hashable:
        """Values of one type are equal if this is."""
        if self.pattern is not None:
            return self.pattern.tobytes()
        return self.equals or self.splat or self.prefix or self

    @property
    def first(self) -> Ints:
        """The first lane of each class."""
        return (self.classes if self.count == self.lanes else _firsts(self.classes)).numbers

    @cached_property
    def live_numbers(self) -> Table | None:
        return kept(self.live)

    def living(self, layout: Layout) -> Layout:
        """Row for row, with the lanes that nothing reads undefined. For use after the analysis."""
        return layout if self.live_numbers is None else renumbered(layout, self.live_numbers)

    def is_all_in(self, layout: Layout) -> bool:
        """Whether the layout has every lane that is read."""
        elements = layout.elements
        if len(elements) == self.count:
            return True
        return bool(np.count_nonzero(self.live) == np.count_nonzero(self.live[elements]))

    def label(self, layout: Layout) -> str:
        return label(layout, self.classes, self.is_mask)

    def holding(self, logical: Layout) -> Layout:
        """The layout whose lanes hold what a layout of logical lanes says."""
        return renumbered(logical, self.classes).canonical[0]


def kept(flags: Flags) -> Table | None:
    """The renumbering that drops what is not flagged; None if that is nothing."""
    if np.count_nonzero(flags) == len(flags):  # It takes a quarter as long as `all`.
        return None
    return Table(np.where(flags, np.arange(len(flags)), UNDEFINED))


def classes_of(keys: Ints) -> Table:
    """Equal keys get one number, counted in the order in which they first appear."""
    return _classes_of(Table(keys))


@lru_cache(CACHED)
def _classes_of(keys: Table) -> Table:
    numbers: dict[int, int] = {}
    return Table(np.array([numbers.setdefault(key, len(numbers)) for key in keys.numbers.tolist()]))


@lru_cache(CACHED)
def _firsts(classes: Table) -> Table:
    return Table(np.unique(classes.numbers, return_index=True)[1])


def joint_classes(data: Sequence[Datum]) -> Table:
    """Lanes are equal in a lane-wise result where they are equal in every operand."""
    varied = [datum for datum in data if datum.count > 1]
    finest = max(data, key=lambda datum: datum.count)
    if finest.count == finest.lanes or len(varied) < 2:
        return finest.classes
    keys = np.zeros(finest.lanes, np.int64)
    for datum in varied:
        keys = keys * datum.count + datum.classes.numbers
    return classes_of(keys)
