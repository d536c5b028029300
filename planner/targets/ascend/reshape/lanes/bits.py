"""What holds of the bits of every lane: those that are known, and the range as a number.

    x & 0xF0, on 8 bits:    zeros 0x0F    ones 0    unsigned (0, 240)    signed (-128, 112)

Each view sharpens the others, so a range below 128 also says that the top bit is zero.
"""

from __future__ import annotations

from typing import NamedTuple

Range = tuple[int, int]


def all_ones(width: int) -> int:
    return (1 << width) - 1


def limits(width: int, signed: bool) -> Range:
    least = -(1 << width - 1) if signed else 0
    return least, least + all_ones(width)


def is_within(inner: Range, outer: Range) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def trailing_zeros(number: int) -> int:
    """Of a number that is not 0."""
    return (number & -number).bit_length() - 1


class Bits(NamedTuple):
    """`width` is in bits, and 1 for a mask. A range includes both its ends."""

    width: int
    zeros: int
    ones: int
    unsigned: Range
    signed: Range

    @staticmethod
    def unknown(width: int) -> Bits:
        return Bits(width, 0, 0, limits(width, False), limits(width, True))

    @staticmethod
    def with_known(width: int, zeros: int, ones: int) -> Bits:
        every = all_ones(width)
        return Bits.unknown(width)._replace(zeros=zeros & every, ones=ones & every).sharpened()

    @staticmethod
    def between(width: int, low: int, high: int) -> Bits:
        """Any whole number in the range, wrapped to the width."""
        unsigned, signed = (_wrapped((low, high), width, sign) for sign in (False, True))
        return Bits(width, 0, 0, unsigned, signed).sharpened()

    @property
    def constant(self) -> int | None:
        return self.ones if self.zeros | self.ones == all_ones(self.width) else None

    @property
    def maybe_ones(self) -> int:
        return all_ones(self.width) & ~self.zeros

    def range(self, signed: bool) -> Range:
        return self.signed if signed else self.unsigned

    def both(self, other: Bits) -> Bits:
        """For lanes of which both facts hold."""
        unsigned = _overlap(self.unsigned, other.unsigned)
        signed = _overlap(self.signed, other.signed)
        zeros, ones = self.zeros | other.zeros, self.ones | other.ones
        return Bits(self.width, zeros, ones, unsigned, signed).sharpened()

    def either(self, other: Bits) -> Bits:
        unsigned, signed = _hull(self.unsigned, other.unsigned), _hull(self.signed, other.signed)
        return Bits(self.width, self.zeros & other.zeros, self.ones & other.ones, unsigned, signed)

    def sharpened(self) -> Bits:
        """Facts that contradict each other are of no lane at all, and give way to no facts."""
        width, sign = self.width, 1 << self.width - 1
        # Flipping the sign bit and subtracting its weight reads a pattern as signed.
        least = ((self.ones | sign & self.maybe_ones) ^ sign) - sign
        greatest = ((self.maybe_ones & ~sign | self.ones) ^ sign) - sign
        unsigned = _overlap(self.unsigned, (self.ones, self.maybe_ones))
        signed = _overlap(self.signed, (least, greatest))
        signed = _overlap(signed, _wrapped(unsigned, width, True))
        unsigned = _overlap(unsigned, _wrapped(signed, width, False))
        low, high = unsigned
        shared = all_ones(width) & ~all_ones((low ^ high).bit_length())
        zeros, ones = self.zeros | shared & ~low, self.ones | shared & low
        if low > high or signed[0] > signed[1] or zeros & ones:
            return Bits.unknown(width)
        return Bits(width, zeros, ones, unsigned, signed)


def _wrapped(numbers: Range, width: int, signed: bool) -> Range:
    least, greatest = limits(width, signed)
    turns = (numbers[0] - least) >> width << width
    low, high = numbers[0] - turns, numbers[1] - turns
    return (low, high) if high <= greatest else (least, greatest)


def _overlap(a: Range, b: Range) -> Range:
    return max(a[0], b[0]), min(a[1], b[1])


def _hull(a: Range, b: Range) -> Range:
    return min(a[0], b[0]), max(a[1], b[1])
