"""A load, a store or an atomic, and how regular it is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from planner.algebra.integers import Integer
from planner.algebra.proofs import is_natural
from planner.algebra.unknowns import spell
from planner.ir import Op, Type, Value
from planner.targets.memref.facts.indices import ONE
from planner.targets.memref.facts.patterns import Digit, Item, Mask, Pointer, Term, varying


@dataclass(frozen=True)
class Access:
    """`value` is what a store or an atomic writes, and `other` what an inactive lane reads."""

    op: Op
    pointer: Pointer
    mask: Mask
    other: Item
    value: Value | None = None
    atomic: str | None = None
    expected: Value | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mask.shape

    @property
    def element(self) -> Type:
        return self.pointer.bases[0].type.scalar

    @property
    def inner_axis(self) -> int:
        """The last axis of more than one lane."""
        return max((axis for axis, size in enumerate(self.shape) if size > 1), default=0)

    @property
    def unmasked(self) -> Access:
        return replace(self, mask=Mask.full(self.shape))

    @property
    def writes(self) -> bool:
        return self.value is not None


def bytes_of(element: Type) -> int:
    return max(1, (element.bits or 0) // 8)


class Structure:
    """What decides which lowerings of an access are legal.

    For a 4x16 load from `table + ids[:, None] * 16 + range(16)[None, :]`:

        layout          (4,16):(*,1)
        irregular       (0,)
        irregularity    its offsets are irregular along axis 0 (%ids is loaded from memory)
        slice_axis      0, and `slice_obstacle` is None: a loop of four copies will do

    `nested` is the access with an axis for each nested mode, and all axes here are its axes.
    """

    def __init__(self, access: Access) -> None:
        self.access = access
        self.nested = nested = _split_digits(access)
        self.irregular = varying((*nested.pointer.terms, *nested.mask.terms))
        self.long_axes = [axis for axis, size in enumerate(nested.shape) if size > 1]
        self.slice_axis = next(iter(self.irregular or self.long_axes), 0)
        self.irregularity = _irregularity(nested)
        still = [axis for axis in self.long_axes if nested.pointer.lanes.strides[axis] == 0]
        # The axes along which a store writes one address again and again.
        self._repeats = [axis for axis in still if access.writes and axis not in self.irregular]

    @property
    def can_copy(self) -> bool:
        """A scalar is no window, and an atomic no copy."""
        return bool(self.access.shape) and not self.access.atomic

    @property
    def run(self) -> int:
        """How many lanes along `slice_axis` lie evenly spaced, where that is the innermost axis."""
        pointer, mask = self.nested.pointer, self.nested.mask
        is_innermost = self.long_axes[-1:] == [self.slice_axis]
        if not is_innermost or not pointer.terms or varying(mask.terms):
            return 1
        return math.gcd(self.nested.shape[self.slice_axis], *(t.runs[0] for t in pointer.terms))

    @property
    def row_layout(self) -> str | None:
        """The layout, if each row of the access as written is a strided window."""
        access = self.access
        irregular = varying((*access.pointer.terms, *access.mask.terms))
        if not self.can_copy or access.pointer.which or access.inner_axis in irregular:
            return None
        return "slices" if irregular else "strided"

    @property
    def copy_obstacle(self) -> str | None:
        """Why it is not one strided window."""
        if self.irregularity is None and self._repeats and self.can_copy:
            return self._overlap
        return self.irregularity

    @property
    def slice_obstacle(self) -> str | None:
        """Why it is not a strided window for each position along `slice_axis`."""
        axis = self.slice_axis
        if len(self.irregular) > 1 or self.nested.pointer.which:
            return self.irregularity
        if set(self._repeats) - {axis}:
            return self._overlap
        is_outermost = not self.long_axes or axis == self.long_axes[0]
        if self.access.writes and not is_outermost and not self.has_distinct_lanes:
            return f"going along axis {axis} first could change which of two equal addresses wins"
        return None

    @property
    def _overlap(self) -> str:
        return f"its lanes coincide along axis {self._repeats[0]}, and a copy has no order"

    @property
    def has_distinct_lanes(self) -> bool:
        """Whether no two lanes can have one address: each stride clears all the smaller ones."""
        pointer, highs = self.nested.pointer, self.nested.mask.highs
        if pointer.terms or pointer.which:
            return False
        steps = [-step if is_natural(-step) else step for step in pointer.lanes.strides]
        reach = ONE
        for axis in sorted(self.long_axes, key=lambda axis: steps[axis].bounds()[0]):
            if not is_natural(steps[axis] - reach):
                return False
            reach += steps[axis] * (int(highs[axis].bounds()[1]) - 1)
        return True

    @property
    def layout(self) -> str:
        """As `extents:strides`, with `*` for an irregular axis."""
        shape, pointer = self.nested.shape, self.nested.pointer
        if not shape:
            return "(1):(0)"
        irregular = varying(pointer.terms)
        strides = ["*" if k in irregular else spell(s) for k, s in enumerate(pointer.lanes.strides)]
        if self.run > 1 and len(irregular) == 1:
            axis = self.slice_axis
            shape = (*shape[:axis], shape[axis] // self.run, self.run, *shape[axis + 1 :])
            strides.insert(axis + 1, spell(pointer.lanes.slope(axis)))
        return f"({','.join(map(str, shape))}):({','.join(strides)})"

    @property
    def mask_kind(self) -> str:
        if varying(self.nested.mask.terms):
            return "lanes"
        return "none" if self.nested.mask.is_full else "box"


def _irregularity(access: Access) -> str | None:
    reasons = []
    if access.pointer.terms:
        reasons.append(_because("its offsets are irregular", access.pointer.terms))
    if varying(access.mask.terms):
        reasons.append(_because("its mask is no box", access.mask.terms))
    if access.pointer.which:
        reasons.append("its lanes lie in several buffers")
    return ", and ".join(reasons) or None


def _because(what: str, terms: Sequence[Term]) -> str:
    axes = varying(terms)
    where = f"axis {axes[0]}" if len(axes) == 1 else f"axes {' and '.join(map(str, axes))}"
    origins = dict.fromkeys(term.origin for term in terms if varying([term]))
    return f"{what} along {where} ({'; '.join(origins)})"


def _split_digits(access: Access) -> Access:
    """The same access with more axes, where `i / c` and `i % c` make an axis a nested mode."""
    if access.pointer.which:
        return access
    lanes = access.pointer.lanes
    modes: list[tuple[int, Integer]] = []
    sources: list[int | None] = []
    absorbed: list[Term] = []
    for axis, (size, stride) in enumerate(zip(access.shape, lanes.strides, strict=True)):
        terms = [term for term in lanes.terms if axis in term.axes]
        nested = _nested_modes(size, stride, terms) if terms else None
        if nested is None or axis in access.mask.axes:
            modes.append((size, stride))
            sources.append(axis)
        else:
            modes += nested
            sources += [None] * len(nested)
            absorbed += terms
    if not absorbed:
        return access
    shape, strides = [size for size, _ in modes], tuple(stride for _, stride in modes)
    rest = replace(lanes, terms=tuple(term for term in lanes.terms if term not in absorbed))
    lanes = replace(rest.moved(tuple(sources), shape), strides=strides)
    pointer = replace(access.pointer, lanes=lanes)
    return replace(access, pointer=pointer, mask=access.mask.moved(tuple(sources), shape))


def _nested_modes(
    size: int, stride: Integer, terms: Sequence[Term]
) -> list[tuple[int, Integer]] | None:
    """Extents and strides, outermost first: `i / 4 * s + i % 4` over 16 lanes is (4,4):(s,1)."""
    digits = [(term.source, term.factor) for term in terms if isinstance(term.source, Digit)]
    cuts = {1, size}
    for digit, _ in digits:
        cuts |= {digit.below, digit.below * digit.extent}
    levels = list(pairwise(sorted(cuts)))
    if len(digits) < len(terms) or any(upper % lower for lower, upper in levels):
        return None
    modes = []
    for lower, upper in reversed(levels):
        step = stride * lower
        for digit, factor in digits:
            if digit.below <= lower < digit.below * digit.extent:
                step += factor * (lower // digit.below)
        modes.append((upper // lower, step))
    return modes
