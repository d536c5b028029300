"""A cell is one simulated byte, together with what is known of it.

    bits 0-7     the byte
    bits 8-23    that byte of the lowest, then of the highest value that the lane may take
    bits 24-30   the lane's element type, if it has such a range (see `ranges`)
    bit 31       poison: the byte is undefined

Bitwise ops and shifts can leave a byte undefined only in part. Bits 24-31 are then all set, and
bits 8-15 say which of its bits are known.

Registers, vectors and memory are all arrays of cells, so whatever moves data moves its poison by
the same indexing. A vector has the shape (lanes, width). A mask has (lanes, 1), and holds 0 or 1.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from planner.targets.ascend.check.numbers import Array, Element

Cells: TypeAlias = Array
POISON = np.uint32(1 << 31)
ZERO, ONE = np.uint32(0), np.uint32(1)
_HIGHEST_BYTE, _PARTLY = np.uint32(255), np.uint32(255 << 24)
REGISTER, BLOCK = 256, 32


def of_bytes(data: Any) -> Cells:
    return np.asarray(data).astype(np.uint32)


def to_bytes(cells: Cells) -> Array:
    return cells.astype(np.uint8, order="C")


def of_numbers(numbers: Any, element: Element) -> Cells:
    """A lane for each number; a pair type takes it twice."""
    column = np.reshape(numbers, (-1, 1))
    if element.format != element.name:
        column = column.repeat(2, axis=1)
    return of_bytes(element.encode(column))


def of_scalar(scalar: Any, element: Element) -> Cells:
    """One lane, with the very bits of an integer, or of a float that is as wide."""
    if isinstance(scalar, np.generic) and scalar.dtype.itemsize == element.width:
        return of_bytes(np.frombuffer(scalar.tobytes(), np.uint8)[None])
    if isinstance(scalar, int):
        return of_bytes([[scalar >> 8 * byte & 255 for byte in range(element.width)]])
    return of_numbers(float(scalar), element)


def to_numbers(cells: Cells, element: Element) -> Array:
    return element.decode(to_bytes(cells))


def is_plain(cells: Cells) -> bool:
    """No byte is poisoned, and none has a range."""
    return not np.count_nonzero(cells > _HIGHEST_BYTE)


def lane_poison(cells: Cells) -> Cells:
    """(lanes, 1): POISON for a lane with any poisoned byte."""
    return cells.max(axis=-1, keepdims=True) & POISON


def undefined_bits(cells: Cells) -> Cells:
    known = np.where(cells & _PARTLY == _PARTLY, cells >> 8, ZERO)
    return (~known & _HIGHEST_BYTE) * (cells >= POISON)


def poison_in(bits: Cells) -> Cells:
    """The flags of bytes in which just these bits are undefined."""
    partly = _PARTLY | (bits ^ _HIGHEST_BYTE) << 8
    return np.where(bits == _HIGHEST_BYTE, POISON, partly) * (bits != 0)


def may_be_on(mask: Cells) -> Array:
    """A Boolean for each lane; an undefined predicate may enable it."""
    return mask[..., 0] != 0


def select(mask: Cells, on: Any, off: Any = ZERO) -> Cells:
    """An undefined predicate poisons only the bytes in which the two choices differ."""
    if on.ndim == mask.ndim and len(on) == len(mask) and not np.count_nonzero(mask != ONE):
        return on
    if is_plain(mask):
        return np.where(mask, on, off)
    return np.where(mask & ONE, on, off) | (mask & POISON) * (on != off)


def flip(a: Cells, b: Any = ONE) -> Cells:
    """Exclusive or of masks."""
    return (a ^ b) & ONE | (a | b) & POISON


def logic(kind: str, a: Cells, b: Any = ONE) -> Cells:
    """`and`, `or`, `xor` or `not` of masks."""
    if kind == "and":
        return select(a, b)
    return select(a, ONE, b) if kind == "or" else flip(a, b)


def interleave(*parts: Cells) -> Cells:
    """Lane 0 of every part, then lane 1 of every part, and so on."""
    return np.stack(parts, axis=1).reshape(-1, parts[0].shape[-1])


def compress(cells: Cells, mask: Cells) -> Cells:
    """The active lanes at the front, then zeros."""
    kept = cells[may_be_on(mask)]
    result = np.zeros_like(cells)
    result[: len(kept)] = kept | np.maximum.accumulate(mask & POISON)[may_be_on(mask)]
    return result


def count_below(mask: Cells, element: Element) -> Cells:
    """For each lane, the number of active lanes before it."""
    before = np.concatenate([np.zeros_like(mask[:1]), mask[:-1]])
    counts: Cells = of_numbers(np.cumsum(before & ONE, dtype=np.int64), element)
    return counts | np.maximum.accumulate(before & POISON)
