"""The buffers of one run, in one address space.

Triton IR does not say how large a buffer is. So `verify` makes pages as the source kernel reaches
them, and records each byte that it touches: the emitted kernel may touch those and no others.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from planner.check.linalg.arrays import Array, poison
from planner.errors import DeviceFaultError, NotCheckedError
from planner.ir import Op
from planner.limits import Limits

PAGE = 1024
_SPACING = 1 << 40  # Near enough for a real process to have its buffers at the same addresses.
_WIDEST_ELEMENT = 8
# Each byte has four planes: as it was at first and as it is, and if it was touched and written.
_FIRST, _NOW, _TOUCHED, _WRITTEN = range(4)
Filler = Callable[[int, np.dtype[Any]], Array]
"""Gives a page's elements, from its address and the type that it is first used as."""


def base_address(position: int) -> int:
    return (position + 1) * _SPACING


def locate(address: Any) -> tuple[Any, Any]:
    """The position of the nearest buffer's argument, and the offset from its start in bytes."""
    position = (address + _SPACING // 2) // _SPACING - 1
    return position, address - base_address(position)


class Page(NamedTuple):
    """`dtype` is what it was first used as. `contents` and `written` go byte by byte."""

    address: int
    dtype: np.dtype[Any]
    contents: Array
    written: Array


class Memory:
    """Buffers lie far apart, so an address tells which argument it came from.

        memory.read(np.array([base_address(0) + 8]), f32, op)   # makes page 0 of the first buffer
        twin = memory.replay()                                  # only its bytes 8 to 11 exist

    `lengths` bounds the buffers whose size is known; `names` has a name for each buffer.
    """

    def __init__(
        self, names: dict[int, str], lengths: dict[int, int], fill: Filler, limits: Limits
    ) -> None:
        self.names = names
        self._lengths = lengths
        self.fill = fill
        self._limits = limits
        self._slots: dict[int, int] = {}
        self._dtypes: list[np.dtype[Any]] = []
        self._planes = np.zeros((4, 16 * PAGE), np.uint8)
        self._frozen = False
        self.reached: dict[Op, set[int]] = defaultdict(set)
        """The ops that touched memory, each with the positions of the buffers that it touched."""
        self.changed: set[int] = set()
        """The positions of the buffers that were written."""
        self._watchers: dict[Op, tuple[Array, Array]] = {}

    def replay(self) -> Memory:
        """The same first contents, of which only the bytes touched so far may be touched."""
        twin = Memory(self.names, self._lengths, self.fill, self._limits)
        twin._slots, twin._dtypes, twin._frozen = self._slots, self._dtypes, True
        twin._planes = self._planes[[_FIRST, _FIRST, _TOUCHED, _WRITTEN]]
        twin._planes[_WRITTEN] = 0
        return twin

    def describe(self, address: int) -> str:
        position, offset = locate(int(address))
        if position not in self.names:
            return f"the address {int(address):#x}"
        return f"byte {offset} of %{self.names[position]}"

    def read(self, addresses: Array, dtype: np.dtype[Any], op: Op) -> Array:
        at = self._find(addresses, dtype, op, "reads")
        if dtype.kind == "b":
            return np.asarray(self._planes[_NOW][at] != 0)
        return np.asarray(self._planes[_NOW].view(dtype)[at])

    def write(self, addresses: Array, values: Array, op: Op) -> None:
        """Of equal addresses, the last wins."""
        at = self._find(addresses, values.dtype, op, "writes")
        self._planes[_NOW].view(values.dtype)[at] = values
        self._planes[_WRITTEN].view(f"V{values.dtype.itemsize}")[at] = b"\1" * values.dtype.itemsize
        self.changed |= self.reached.get(op, set())
        for contents, watched in self._watchers.values():
            contents[...] = self._planes[_NOW].view(contents.dtype)[watched]

    def watch(self, addresses: Array, dtype: np.dtype[Any], op: Op) -> Array:
        """As `read`, but the array follows later writes, until the op watches something else."""
        at = self._find(addresses.ravel(), dtype, op, "reads").reshape(addresses.shape)
        contents = np.array(self.read(addresses.ravel(), dtype, op).reshape(addresses.shape))
        if dtype.kind != "b":
            self._watchers[op] = contents, at
        return contents

    def pages(self) -> Iterator[Page]:
        for page, slot in sorted(self._slots.items()):
            planes = self._planes[:, slot * PAGE : (slot + 1) * PAGE]
            yield Page(page * PAGE, self._dtypes[slot], planes[_NOW], planes[_WRITTEN])

    def _find(self, addresses: Array, dtype: np.dtype[Any], op: Op, verb: str) -> Array:
        """The positions of some elements in a plane."""
        size = dtype.itemsize
        if not addresses.size:
            return addresses
        positions, offsets = locate(addresses)
        self._refuse(addresses, addresses % size != 0, op, verb, f"which is no multiple of {size}")
        is_one_buffer = positions.min() == positions.max()
        for position in (
            [int(positions.flat[0])] if is_one_buffer else np.unique(positions).tolist()
        ):
            self.reached[op].add(position)
            if position not in self.names:
                self._refuse(addresses, positions == position, op, verb, "which is in no buffer")
        for position, length in self._lengths.items():
            outside = (positions == position) & ((offsets < 0) | (offsets + size > length))
            self._refuse(addresses, outside, op, verb, f"which has {length} bytes")
        pages, within = np.divmod(addresses, PAGE)
        distinct, inverse = np.unique(pages, return_inverse=True)
        slots = np.array([self._slot(page, dtype, op) for page in distinct.tolist()])[inverse]
        at: Array = (slots * PAGE + within) // size
        touched, every = self._planes[_TOUCHED].view(f"u{size}"), int.from_bytes(b"\1" * size)
        if self._frozen:
            stray = (slots < 0) | (touched[at] != every)
            self._refuse(addresses, stray, op, verb, "which the source kernel never touches")
        touched[at] = every
        return at

    def _refuse(self, addresses: Array, wrong: Array, op: Op, verb: str, why: str) -> None:
        if wrong.any():
            message = f"{op.name} {verb} {self.describe(addresses[wrong][0])}, {why}"
            raise DeviceFaultError(message, op.location)

    def _slot(self, page: int, dtype: np.dtype[Any], op: Op) -> int:
        if page in self._slots or self._frozen:
            return self._slots.get(page, -1)
        slot = self._slots[page] = len(self._slots)
        if slot * PAGE > self._limits.tensor_elements * _WIDEST_ELEMENT:
            hint = "raise the limit with --limit tensor_elements=N"
            raise NotCheckedError("not checked: the kernel uses too much memory", op.location, hint)
        if slot * PAGE == self._planes.shape[1]:
            self._planes = np.concatenate([self._planes, np.zeros_like(self._planes)], axis=1)
        contents = self.fill(page * PAGE, dtype).view(np.uint8)
        self._planes[[_FIRST, _NOW], slot * PAGE : (slot + 1) * PAGE] = contents
        self._dtypes.append(dtype)
        return slot


class Scratch:
    """The result of `memref.alloc`. Its addresses start at 0, and it reads as poison at first."""

    def __init__(self, count: int, dtype: np.dtype[Any]) -> None:
        self._bytes = np.full(count, poison(dtype), dtype).view(np.uint8)

    def read(self, addresses: Array, dtype: np.dtype[Any], op: Op) -> Array:
        return np.asarray(self._bytes.view(dtype)[self._find(addresses, dtype, op)])

    def write(self, addresses: Array, values: Array, op: Op) -> None:
        self._bytes.view(values.dtype)[self._find(addresses, values.dtype, op)] = values

    def _find(self, addresses: Array, dtype: np.dtype[Any], op: Op) -> Array:
        if addresses.size and not 0 <= addresses.min() <= addresses.max() < self._bytes.size:
            raise DeviceFaultError(f"{op.name} leaves its allocation", op.location)
        return addresses // dtype.itemsize
