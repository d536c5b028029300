"""What is provable of the source's integer scalars, and when a polynomial may stand for one.

Offsets are summed in 64 bits. That equals the source's 32-bit arithmetic unless it overflows,
which MLIR's own analyses also rule out. Code that means to overflow, such as a hash, gives itself
away by its large factors, and is then kept as written.
"""

from __future__ import annotations

from planner.algebra.integers import Integer
from planner.analysis.assumptions import Promise, declared_alignment
from planner.analysis.scalars import Scalars
from planner.ir import Op, Type, Value

# A factor this many bits short of its type's width marks a hash: 2^24 for i32.
_FACTOR_HEADROOM = 8
_CONSTANT_HEADROOM = 2
_MOST_TERMS = 32
_MOST_FACTORS = 6


def signed_range(type_: Type) -> tuple[int, int]:
    """The least and the greatest value of an integer type."""
    half = 1 << ((type_.bits or 64) - 1)
    return -half, half - 1


def fits(value: Integer, type_: Type) -> bool:
    (low, high), (least, greatest) = value.bounds(), signed_range(type_)
    return least <= low and high <= greatest


def is_exact(value: Integer, type_: Type) -> bool:
    """Whether a polynomial may stand for a value of the type, and is small enough to."""
    if len(value.terms) > _MOST_TERMS or any(len(m) > _MOST_FACTORS for m in value.terms):
        return False
    if fits(value, type_):
        return True
    bits = type_.bits or 64
    if bits < 32:  # Narrow integers overflow in ordinary use.
        return False
    return all(
        abs(factor) < 1 << (bits - (_FACTOR_HEADROOM if monomial else _CONSTANT_HEADROOM))
        for monomial, factor in value.terms.items()
    )


class TritonScalars(Scalars):
    """Adds the grid and `tt.divisibility`, and forgets whatever may have overflowed."""

    def on_entry(self, argument: Value) -> Promise:
        return Promise(declared_alignment(argument) or 1)

    def held(self, value: Value, exact: Integer) -> Integer:
        is_presumed = exact.constant is None and is_exact(exact, value.type)
        return exact if is_presumed else super().held(value, exact)

    def of_op(self, op: Op) -> Integer | None:
        if op.name == "tt.get_program_id":
            return Integer.unknown(op.result.name, low=0)
        if op.name == "tt.get_num_programs":
            return Integer.unknown(op.result.name, low=1)
        found, type_ = super().of_op(op), op.result.type
        if found is None or found.constant is not None or type_.bits == 1:
            return found
        if op.name == "arith.trunci" and not fits(found, type_):
            return None
        return found if is_exact(found, type_) else None
