"""What is provable of the source's integer scalars, and when a polynomial is a value's own.

Sums and products are kept as polynomials over whole numbers, which have the low bits of the
source's wrapping arithmetic. An address takes such a polynomial as it is. Whatever else reads the
high bits, such as a comparison or a division, needs one that `fits`: see `propagation.py`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from planner.algebra.integers import Integer, Symbol
from planner.analysis import wrapping
from planner.analysis.assumptions import Promise, declared_alignment
from planner.analysis.scalars import Scalars
from planner.ir import Function, Kernel, Op, Type, Value
from planner.ir.dialects import triton
from planner.ir.types import I32

# A factor this many bits short of its type's width marks a hash: 2^24 for i32.
_FACTOR_HEADROOM = 8
# So does a constant term of 2^30, which leaves a sum little room before it wraps.
_CONSTANT_HEADROOM = 2
_MOST_PROGRAMS = wrapping.limits(I32)[1]


@dataclass(frozen=True, eq=False, slots=True)
class ProgramSymbol(Symbol):
    """A program id. In 32-bit arithmetic it is presumed to be at most `presumed`."""

    presumed: int = 0


def fits(value: Integer, type_: Type) -> bool:
    """Whether a polynomial does not wrap, in a grid of at most 2^31 lanes along each axis."""
    programs = [symbol for symbol in value.symbols if isinstance(symbol, ProgramSymbol)]
    if programs and type_.bits == 32:
        value = value.substitute(
            {p: Integer.unknown(p.name, low=0, high=p.presumed) for p in programs}
        )
    return wrapping.fits(value, type_)


def may_be_offset(value: Integer, type_: Type) -> bool:
    """Whether an address may take a polynomial as it is. A hash has large factors, and may not."""
    if not wrapping.is_small(value):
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
    """Adds the grid and `tt.divisibility`."""

    def __init__(
        self, kernel: Kernel, functions: Sequence[Function], promises: Mapping[Value, Promise]
    ) -> None:
        shapes = (triton.lanes_of(value.type) for f in functions for value in f.values)
        longest = max((extent for shape in shapes for extent in shape), default=1)
        self._last_program = (_MOST_PROGRAMS + 1) // max(longest, 1) - 1
        super().__init__(kernel, functions, promises)

    def on_entry(self, argument: Value) -> Promise:
        return Promise(declared_alignment(argument) or 1)

    def held(self, value: Value, exact: Integer) -> Integer:
        is_kept = exact.constant is None and wrapping.is_small(exact) and fits(exact, value.type)
        return exact if is_kept else super().held(value, exact)

    def of_op(self, op: Op) -> Integer | None:
        if op.name == "tt.get_program_id":
            last = _MOST_PROGRAMS - 1
            return Integer(
                {(ProgramSymbol(op.result.name, 0, last, presumed=self._last_program),): 1}
            )
        if op.name == "tt.get_num_programs":
            return Integer.unknown(op.result.name, low=1, high=_MOST_PROGRAMS)
        return super().of_op(op)


def symbol_for(name: str, fact: Integer | None) -> Symbol:
    """A new symbol for a value of which `fact` is known."""
    if fact is None:
        return Symbol(name)
    match fact.symbols:
        case [ProgramSymbol() as program] if fact.terms == {(program,): 1}:
            return ProgramSymbol(name, program.low, program.high, presumed=program.presumed)
    return Symbol(name, *fact.bounds())
