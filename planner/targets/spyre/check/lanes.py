"""Where each arrangement puts an element, and how a host tensor lies in sticks.

    wiring[l]   the slot, in a pair of 32-bit sticks, that lane l of a 16-bit stick is wired to

`DL16_TO_FP32` is what an upcast makes of ordered lanes, so element i is in slot `wiring[i]`.
`FP32_TO_DL16` is what a downcast makes of them, so lane p holds element `wiring[p]`.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from planner.check.linalg.affine import grid
from planner.check.linalg.arrays import Array
from planner.errors import InputError
from planner.ir import Value

GROUP = 64
STICK_BITS = 1024
_MOD = 2  # The `phys_op` of the dimension that holds the lanes.


def wiring_of(stagger: Sequence[int] | None) -> Array:
    if stagger is None:  # Runs of four lanes go to the two sticks in turn.
        return np.arange(GROUP).reshape(2, 8, 4).transpose(1, 0, 2).ravel()
    if sorted(stagger) != list(range(GROUP)):
        raise InputError(f"the stagger must list each number from 0 to {GROUP - 1} once")
    return np.array(stagger)


class Hint(NamedTuple):
    """An arrangement along a dimension, which is None for one value a stick."""

    arrangement: str = "STANDARD"
    stick: int | None = -1

    @classmethod
    def parse(cls, text: str, stick: int = -1) -> Hint:
        name, _, dim = (part.strip() for part in text.partition("/")[0].partition("@"))
        name = name.upper().rpartition(".")[2]
        if dim.lstrip("-").isdigit():
            return cls(name, int(dim))
        return cls(name, None if dim or name == "EXX2" else stick)

    @classmethod
    def written(cls, attributes: Mapping[str, Any]) -> Hint:
        """From the attributes of a layout marker, a memory view, an argument or a result."""
        lists = [attributes.get(key) for key in ("phys_op", "phys_src")]
        kinds = zip(*(x if isinstance(x, tuple) else () for x in lists), strict=False)
        sticks = [dim for kind, dim in kinds if kind == _MOD and isinstance(dim, int)]
        keys = (key for key in attributes if key.split(".")[-1] == "element_arrangement")
        text = next((attributes[key] for key in keys), None)
        return cls.parse(str(text or "STANDARD"), sticks[-1] if sticks else -1)

    def check_rank(self, rank: int, value: Value) -> None:
        if rank and self.stick is not None and not -rank <= self.stick < rank:
            message = f"%{value.name} has {rank} dimensions, so its stick cannot be on {self.stick}"
            raise InputError(message, value.location)

    def order(self, wiring: Array) -> Array | None:
        """The position of each element of a group; None where nothing moves."""
        if self.stick is None:
            return None
        if self.arrangement == "QFP8CH":  # Two 16-bit sticks, eight lanes from each in turn.
            return np.arange(2 * GROUP).reshape(8, 2, 8).transpose(1, 0, 2).ravel()
        return {"DL16_TO_FP32": wiring, "FP32_TO_DL16": np.argsort(wiring)}.get(self.arrangement)

    def positions(self, index: Sequence[Any], wiring: Array) -> tuple[Any, ...]:
        """Where the elements at a logical index are."""
        order, moved = self.order(wiring), list(index)
        if order is not None and self.stick is not None and moved:
            lane = moved[self.stick] % len(order)
            moved[self.stick] = moved[self.stick] - lane + order[lane]
        return tuple(moved)


@dataclass(frozen=True)
class Sticks:
    """A logical shape on the device. `dims` has the logical dimension that each of `sizes` walks.

    The last device dimension is the lanes, and -1 walks nothing. A dimension that is walked twice
    has its sticks first.
    """

    shape: tuple[int, ...]
    sizes: tuple[int, ...]
    dims: tuple[int, ...]
    arrangement: str

    @property
    def hint(self) -> Hint:
        stick = self.dims[-2 if self.arrangement == "QFP8WT" else -1]
        return Hint(self.arrangement, None if stick < 0 else stick)

    @property
    def is_sound(self) -> bool:
        """Whether the attributes that it was read from fit together, and hold every element."""
        if not all(isinstance(part, tuple) for part in (self.shape, self.dims)):
            return False
        if not all(isinstance(n, int) for n in (*self.shape, *self.dims)):
            return False
        if not 0 < len(self.dims) == len(self.sizes) or max(self.dims) >= len(self.shape):
            return False
        walks = list(zip(self.sizes, self.dims, strict=True))
        return all(
            0 < extent <= math.prod(size for size, walked in walks if walked == dim)
            for dim, extent in enumerate(self.shape)
        )

    def offsets(self, wiring: Array) -> Array:
        """The place of each logical element in the flat device array; ValueError if it has none."""
        rest = list(self.hint.positions(grid(self.shape), wiring))
        parts = [np.zeros((1,) * len(self.shape), np.int64) for _ in self.shape or (0,)]
        for axis in reversed(range(len(self.sizes))):
            if (dim := self.dims[axis]) >= 0:
                rest[dim], digit = np.divmod(rest[dim], self.sizes[axis])
                parts[dim] = parts[dim] + digit * math.prod(self.sizes[axis + 1 :])
        if any(map(np.any, rest)):
            raise ValueError(f"{list(self.sizes)} cannot hold {list(self.shape)}")
        return np.broadcast_to(sum(parts), self.shape)

    def pack(self, host: Array, padding: Any, wiring: Array) -> Array:
        flat, offsets = np.full(math.prod(self.sizes), padding), self.offsets(wiring)
        flat[offsets] = host.real
        if self.arrangement == "EXX2":
            flat[offsets + 1] = host.imag
        return flat

    def unpack(self, flat: Array, wiring: Array) -> Array:
        offsets = self.offsets(wiring)
        host = flat[offsets]
        return np.asarray(host + 1j * flat[offsets + 1] if self.arrangement == "EXX2" else host)
