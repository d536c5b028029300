"""UB and global memory, the buffers in them, and pointers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from planner.errors import DeviceFaultError
from planner.targets.ascend.check.cells import POISON, Cells
from planner.targets.ascend.check.numbers import Array, Element

UB_BYTES = 256 << 10
UNTOUCHED, GIVEN = -1, 0
"""In `Memory.writers`; a positive number is that of an op."""

Index: TypeAlias = "slice | Array"


def addresses_of(index: Index) -> Array:
    return np.arange(index.start, index.stop) if isinstance(index, slice) else index


class AlignmentFault(DeviceFaultError):
    """Device error 507035."""


class BoundsFault(DeviceFaultError):
    """An access outside UB, or outside a buffer in global memory."""


@cache
def _junk_page() -> Cells:
    return np.random.default_rng(0).integers(256, size=UB_BYTES, dtype=np.uint32) | POISON


def junk(count: int) -> Cells:
    """Poisoned cells with arbitrary bytes."""
    return np.resize(_junk_page()[: count or 1], count)


class Memory:
    """UB, or one buffer of global memory, which grows on demand to at most `limit` bytes.

    `initial` is the input, as it was before the run wrote anything.
    """

    def __init__(self, is_ub: bool, limit: int, initial: Cells | None = None) -> None:
        self.is_ub = is_ub
        self.limit = limit
        self.initial = junk(limit if is_ub else 0) if initial is None else initial
        self.cells = self.initial.copy()
        self.writers = np.full(len(self.cells), UNTOUCHED, np.int32)
        self._start: Cells | None = None

    def restarted(self) -> Memory:
        """What a second run must start from to see the same data."""
        return Memory(self.is_ub, self.limit, self.initial if self._start is None else self._start)

    def keep_start(self) -> None:
        """From here on, changes to the input are no part of what a second run starts from."""
        if self._start is None:
            self._start, self.initial = self.initial, self.initial.copy()

    def reach(self, end: int) -> None:
        if end > len(self.cells):
            self.resize(min(max(end, 2 * len(self.cells)), self.limit))

    def resize(self, size: int) -> None:
        extra = junk(size - len(self.cells))
        self.initial = np.concatenate([self.initial, extra])
        self.cells = np.concatenate([self.cells, extra])
        self.writers = np.concatenate([self.writers, np.full(len(extra), UNTOUCHED, np.int32)])

    def give(self, index: Index, data: Array) -> None:
        """Make bytes part of the kernel's input."""
        self.initial[index] = self.cells[index] = data
        self.writers[index] = GIVEN


@dataclass(eq=False)
class Buffer:
    """What a pointer was derived from. The run has touched bytes `low` to `high` from `base`.

    `is_placed` is false where the kernel itself gives the address.
    """

    name: str
    memory: Memory
    base: int
    element: Element
    is_placed: bool = True
    low: int = 0
    high: int = 0

    def describe(self, address: int) -> str:
        return f"{self.name}, element {(address - self.base) // self.element.width}"


class Pointer(NamedTuple):
    """`strides` are a memref's, in elements, once a view has set them."""

    buffer: Buffer
    address: int
    element: Element
    strides: tuple[int, ...] | None = None

    def plus(self, elements: int) -> Pointer:
        return self.plus_bytes(elements * self.element.width)

    def plus_bytes(self, count: int) -> Pointer:
        return Pointer(self.buffer, self.address + count, self.element, self.strides)

    def __str__(self) -> str:
        return f"{self.buffer.name} {self.address - self.buffer.base:+} bytes"


Supply = Callable[[Pointer, Array], Array]
"""Invents the input bytes at some addresses, when a run first reads them."""


@dataclass
class Phase:
    """From one synchronisation op, the `opener`, to the next. See `pipes.py`."""

    opener: str = ""
    stale: Array = None
    """The addresses of the earlier input, which it takes away."""
    inputs: list[tuple[Array, Array]] = field(default_factory=list)
    """Addresses in UB, and the bytes invented for them."""


@dataclass
class World:
    """All that a run starts from, its arguments aside.

    `tiles` has a buffer for each `alloc_tile` without an address, in the kernel's order.
    """

    ub: Memory
    tiles: list[Buffer]
    supply: Supply | None = None
    block: int = 0
    blocks: int = 1
    phases: list[Phase] = field(default_factory=lambda: [Phase()])
    phase: int = 0
