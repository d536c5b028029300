"""Follows pointers as byte addresses, and says what can be proved of an access."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from planner.algebra.integers import Integer, Symbol
from planner.analysis.assumptions import Promise, declared_alignment
from planner.analysis.names import name_of
from planner.analysis.scalars import Scalars
from planner.ir import Function, Kernel, Op, Type, Value
from planner.targets.ascend.hardware.machine import BLOCK_BYTES, UB_BYTES
from planner.targets.base import Rejection

_TILE_ALIGNMENT = 256
_POINTERS = ("!pto.ptr", "memref", "!pto.tile_buf")
_SAME_ADDRESS = (
    *("pto.castptr", "pto.tile_buf_addr", "builtin.unrealized_conversion_cast"),
    *("memref.cast", "memref.memory_space_cast", "memref.collapse_shape", "memref.expand_shape"),
)


class Obstacle(NamedTuple):
    """What makes a lowering illegal at some address, and the promises that would allow it.

    It becomes a `Rejection` if the step offers that lowering in no layout at all.
    Where no promise can, `padding` is the change that would: in words, and as a promise.
    """

    reason: str
    promises: tuple[str, ...] = ()
    padding: tuple[str, str] | None = None

    def rejection(self, op: Op, lowering: str) -> Rejection:
        return Rejection(op, lowering, self.reason, self.promises)


FAR_FETCHED = Obstacle("it would start in the middle of the data")
"""True of some mode for most layouts, so it is not worth telling."""


class Extent(NamedTuple):
    """The bytes that an access may touch; any of its buffer, if `size` is None."""

    address: Integer
    size: int | None


def _element_bytes(pointer: Type) -> int:
    return max(1, ((pointer.element.bits if pointer.element else None) or 8) // 8)


class Addresses(Scalars):
    """What is known of every integer, and of every pointer as a number of bytes.

    For an argument `%p` of f32 and a loop's `%i`, `addptr %p, %i * 64` is `32*p + 256*i`, which
    is a multiple of 32 on every trip.
    """

    def __init__(
        self,
        kernel: Kernel,
        functions: Sequence[Function],
        promises: Mapping[Value, Promise],
        assume_aligned: bool,
    ) -> None:
        self._functions = functions
        super().__init__(kernel, functions, promises)
        self._assume_aligned = assume_aligned
        self._trip_symbols = {symbol for trip in self.counters.values() for symbol in trip.symbols}
        self._named: dict[Symbol, Value] = {
            symbol: value
            for value, fact in reversed(self._facts.items())
            for symbol in fact.symbols
            if symbol.name == value.name and symbol not in self._trip_symbols
        }
        self._buffers = {
            symbol
            for function in functions
            if function.public
            for argument in function.arguments
            if argument.type.name in _POINTERS
            for symbol in self[argument].symbols
        }
        self._merged = {symbol for symbol, value in self._named.items() if value in self._joins}

    def may_overlap(self, a: Extent, b: Extent) -> bool:
        """Of two accesses with no barrier between them.

        The hardware does not order those, so no kernel can rely on two arguments aliasing.
        """
        buffers = [self._buffers.intersection(extent.address.symbols) for extent in (a, b)]
        if all(buffers) and buffers[0].isdisjoint(buffers[1]):
            return False
        if a.size is None or b.size is None:
            return True
        low, high = (a.address - b.address).bounds()
        return low < b.size and high > -a.size

    def tracks(self, type_: Type) -> bool:
        return type_.is_integer or type_.name in _POINTERS

    def on_entry(self, argument: Value) -> Promise:
        default = 1 if argument.type.is_integer else BLOCK_BYTES
        return Promise(declared_alignment(argument) or default)

    def of_op(self, op: Op) -> Integer | None:
        result, operands = op.result, op.operands
        if result.type.is_integer and op.name != "pto.castptr":
            if op.name.startswith("pto.get_") and op.name.endswith(("_idx", "_num")):
                return Integer.unknown(result.name, low=0)
            return super().of_op(op)
        if op.name == "pto.addptr" and len(operands) == 2:
            return self[operands[0]] + self[operands[1]] * _element_bytes(result.type)
        if op.name == "pto.alloc_tile":
            if operands and operands[0].type.name == "i64":
                return self[operands[0]]
            return Integer.unknown(result.name, _TILE_ALIGNMENT)
        if len(operands) == 1 and op.name in _SAME_ADDRESS:
            return self[operands[0]] if self.tracks(operands[0].type) else None
        if op.name == "arith.select":
            return super().of_op(op)
        return None

    def _varies(self, monomial: Sequence[Symbol]) -> bool:
        """Whether the kernel's own loops, and no input, decide a term."""
        return all(s in self._trip_symbols or s in self._merged for s in monomial)

    def promised(self, address: Integer) -> Integer:
        """With `--assume-aligned`, the unknown part of an address puts it on a block, if it can."""
        unknown = {m: c for m, c in address.terms.items() if m and c % BLOCK_BYTES}
        if not self._assume_aligned or not unknown or any(map(self._varies, unknown)):
            return address
        if address.terms.get((), 0) % math.gcd(BLOCK_BYTES, *unknown.values()):
            return address
        return Integer.unknown("aligned", BLOCK_BYTES, 0, *address.bounds())

    def misalignment(self, address: Integer, needed: int, what: str, where: str) -> Obstacle | None:
        if address.is_multiple_of(needed):
            return None
        proved = math.gcd(address.divisor(), needed)
        reason = f"{what} needs {needed} B; {where} is only a multiple of {proved} B"
        moduli: dict[Value, int] = {}
        for monomial, coefficient in address.terms.items():
            if coefficient % needed:
                named = [s for s in monomial if s in self._named and s not in self._merged]
                if not named:
                    return Obstacle(reason)
                value = self._named[named[0]]
                factor = needed // math.gcd(coefficient, needed)
                moduli[value] = math.lcm(moduli.get(value, 1), factor)
        promises = []
        for value, factor in moduli.items():
            modulus, residue = self[value].congruence()
            promises.append(f"{name_of(value, self._functions)} % {modulus * factor} == {residue}")
        return Obstacle(reason, tuple(promises))


def overrun(address: Integer, footprint: int, wanted: int, what: str) -> Obstacle | None:
    """An instruction reaches `footprint` bytes, of which `wanted` are asked for."""
    low, high = address.bounds()
    outside = high < 0 or low + footprint > UB_BYTES
    if outside or high + wanted <= UB_BYTES < high + footprint:
        return Obstacle(
            f"{what} reaches {footprint} B from an address that leaves no room for it in UB"
        )
    return None
