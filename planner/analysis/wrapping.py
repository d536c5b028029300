"""What is left of a polynomial once it is held in a fixed number of bits.

Integer arithmetic wraps. A polynomial stands for a value only where its bounds show that it fits;
otherwise all that is known is its remainder by a power of two, which is what alignment needs.

A 64-bit value with no known bound is taken for a size or an address, whose sums and products do
not reach 2^63. A factor of 2^31 or more, as a hash has, ends that presumption.
"""

from __future__ import annotations

import math

from planner.algebra.integers import Integer
from planner.ir import Type

_MOST_TERMS = 32
_MOST_FACTORS = 8
_HASH_FACTOR = 1 << 31


def limits(type_: Type) -> tuple[int, int]:
    """The least and the greatest value. Integers are read as signed, but for `i1`."""
    bits = type_.bits or 64
    return (0, 1) if bits == 1 else (-(1 << bits - 1), (1 << bits - 1) - 1)


def is_small(value: Integer) -> bool:
    """Whether it is worth keeping as a polynomial, whose size could otherwise explode."""
    is_short = len(value.terms) <= _MOST_TERMS and all(len(m) <= _MOST_FACTORS for m in value.terms)
    return is_short and all(abs(factor) < 1 << 128 for factor in value.terms.values())


def fits(value: Integer, type_: Type) -> bool:
    least, most = limits(type_)
    low, high = value.bounds()
    if least <= low and high <= most:
        return True
    is_unbounded = math.inf in (-low, high)
    has_hash_factor = any(abs(factor) >= _HASH_FACTOR for m, factor in value.terms.items() if m)
    is_far = abs(value.terms.get((), 0)) > most // 2
    return (type_.bits or 64) == 64 and is_unbounded and not (has_hash_factor or is_far)


def any_of(name: str, type_: Type, modulus: int = 1, residue: int = 0) -> Integer:
    """A new unknown of a type."""
    if (type_.bits or 64) == 64:
        return Integer.unknown(name, modulus, residue)
    return Integer.unknown(name, modulus, residue, *limits(type_))


def wrapped(name: str, value: Integer, type_: Type) -> Integer:
    """What is known of the low bits of a value."""
    least, most = limits(type_)
    period = most - least + 1
    if (constant := value.constant) is not None:
        return Integer((constant - least) % period + least)
    if is_small(value) and fits(value, type_):
        return value
    modulus, residue = value.congruence()
    return any_of(name, type_, math.gcd(modulus, period), residue)
