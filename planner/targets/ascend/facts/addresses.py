"""Follows pointers as byte addresses, and says what can be proved of an access."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from planner.algebra.integers import Integer, Symbol, unknown_again
from planner.analysis.assumptions import Promise, declared_alignment
from planner.analysis.names import Name, name_of
from planner.analysis.scalars import Scalars
from planner.errors import InputError
from planner.ir import Function, Kernel, Op, Type, Value
from planner.ir.dialects import scf
from planner.targets.ascend.facts.aliasing import POINTERS, Buffers
from planner.targets.ascend.facts.memrefs import first_element
from planner.targets.ascend.hardware.machine import BLOCK_BYTES, UB_BYTES
from planner.targets.base import Rejection

_TILE_ALIGNMENT = 256  # Of a tile that PTOAS places itself.
# The last 8 KB of UB are the compiler's, so data ends well before UB does, and an over-read is
# harmless. That is not taken on trust of a buffer that starts in the last eighth.
_NEAR_THE_END = UB_BYTES - UB_BYTES // 8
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

    def naming(self, address: str) -> Obstacle:
        """With a name in place of `THE_ADDRESS`."""
        return self._replace(reason=self.reason.replace(THE_ADDRESS, address))

    def rejection(self, op: Op, lowering: str) -> Rejection:
        return Rejection(op, lowering, self.reason, self.promises)


THE_ADDRESS = "the step's address"
"""Stands for its name in a reason, which then holds for every access of one kind."""
FAR_FETCHED = Obstacle("it would start in the middle of the data")
"""True of some mode for most layouts, so it is not worth telling."""


class Extent(NamedTuple):
    """The bytes that an access may touch; any of its buffer, if `size` is None."""

    address: Integer
    size: int | None


class MemoryEffects(NamedTuple):
    """Of a step, and so of each of its instructions."""

    reads: Extent | None
    writes: Extent | None


NO_EFFECTS = MemoryEffects(None, None)


def _element_bytes(pointer: Type) -> int:
    """One, where the type does not say."""
    bits = pointer.element.bits if pointer.element else None
    return max(1, bits // 8) if bits else 1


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
        may_alias: bool = False,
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
        self._buffers = Buffers(kernel, () if may_alias else functions, self)
        arguments = (a for f in functions if f.public for a in f.arguments if self.tracks(a.type))
        self._of_arguments = {symbol for a in arguments for symbol in self[a].symbols}
        self._merged = {symbol for symbol, value in self._named.items() if value in self._joins}

    def are_apart(self, a: Integer, b: Integer) -> bool:
        """Whether two addresses are in different buffers."""
        return self._buffers.are_apart(a, b)

    def buffer_of(self, address: Integer) -> Symbol | None:
        """All that `are_apart` looks at."""
        return self._buffers.start_of(address)

    def may_overlap(self, a: Extent, b: Extent) -> bool:
        if self.are_apart(a.address, b.address):
            return False
        if a.size is None or b.size is None:
            return True
        low, high = (a.address - b.address).bounds()
        return low < b.size and high > -a.size

    def on_any_trip(self, extent: Extent) -> Extent:
        """The same access at another time, when all that a loop may change is unknown again."""
        fresh = unknown_again(extent.address.symbols, but=self._of_arguments)
        return extent._replace(address=extent.address.substitute(fresh))

    def tracks(self, type_: Type) -> bool:
        return type_.is_integer or type_.name in POINTERS

    def on_entry(self, argument: Value) -> Promise:
        default = 1 if argument.type.is_integer else BLOCK_BYTES
        modulus = declared_alignment(argument) or default
        offset, size = first_element(argument.type), _element_bytes(argument.type)
        if offset is None:  # Only a declared alignment can be of the view itself.
            return Promise(declared_alignment(argument) or size)
        return Promise(modulus, offset * size % modulus)

    def name(self, value: Value) -> Name:
        """As an `--assume` would write it."""
        return name_of(value, self._functions)

    def of_op(self, op: Op) -> Integer | None:
        result, operands = op.result, op.operands
        if result.type.is_integer and op.name != "pto.castptr":
            if op.name.startswith("pto.get_") and op.name.endswith(("_idx", "_num")):
                return Integer.unknown(result.name, low=0)
            if op.name == "pto.negi" and len(operands) == 1:
                return self.held(result, self._low_bits(operands[0]) * -1)
            return super().of_op(op)
        if op.name == "pto.addptr" and len(operands) == 2:
            return self[operands[0]] + self[operands[1]] * _element_bytes(result.type)
        if op.name == "pto.alloc_tile":
            if operands and operands[0].type.name == "i64":
                return self[operands[0]]
            return Integer.unknown(result.name, _TILE_ALIGNMENT)
        if len(operands) == 1 and op.name in _SAME_ADDRESS:
            if not self.tracks(operands[0].type):
                return None
            address, alignment = self[operands[0]], declared_alignment(op) or 1
            if not address.is_multiple_of(alignment):
                return self._as_declared(result, address, alignment)
            return self.held(result, address) if result.type.is_integer else address
        if op.name == "arith.select":
            return super().of_op(op)
        return None

    def _as_declared(self, pointer: Value, address: Integer, alignment: int) -> Integer:
        modulus, residue = address.congruence()
        known = Promise(modulus or 1, residue if modulus else 0, *address.bounds())
        both = known.meet(Promise(alignment))
        if both is None:
            message = f"%{pointer.name} is declared {alignment}-byte aligned, but cannot be"
            raise InputError(message, pointer.location)
        return both.integer(pointer.name)

    def unwrapped(self, pointer: Value, offset: Value) -> Integer:
        """The address of an access, to be subtracted from another's.

        Both lie in UB, so the low bits of their offsets decide, though an i32 may wrap.
        """
        is_wide = (offset.type.bits or 64) >= 32
        elements = self._low_bits(offset) if is_wide else self[offset]
        return self[pointer] + elements * _element_bytes(pointer.type)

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
        """Where promises of the source's values would align the address, it names them."""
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
            promises.append(f"{self.name(value)} % {modulus * factor} == {residue}")
        return Obstacle(reason, tuple(promises))

    def is_clear_of_the_end(self, address: Integer, size: int) -> bool:
        """Whether no instruction that starts in these bytes, and asks for no others, overruns."""
        low, high = address.bounds()
        start = address.terms.get((), 0) if low == -math.inf else low
        is_open = high > UB_BYTES and start + size < _NEAR_THE_END
        return is_open or 0 <= high < _NEAR_THE_END - size

    def surely_passes_the_end(self, address: Integer, size: int) -> bool:
        """Whether these bytes leave UB on some trip of loops whose lengths are all known."""
        counted = (trip for loop, trip in self.counters.items() if self.trips(loop))
        known = {symbol for trip in counted for symbol in trip.symbols}
        return known.issuperset(address.symbols) and address.bounds()[1] + size > UB_BYTES

    def overrun(self, address: Integer, footprint: int, wanted: int, what: str) -> Obstacle | None:
        """An instruction reaches `footprint` bytes, of which `wanted` are asked for."""
        low, high = address.bounds()
        last = UB_BYTES - footprint
        is_always_outside = high < 0 or low > last
        only_the_excess_leaves = last < high <= UB_BYTES - wanted
        if is_always_outside or only_the_excess_leaves:
            return Obstacle(
                f"{what} reaches {footprint} B from an address that leaves no room for it in UB"
            )
        start = address.terms.get((), 0) if low == -math.inf else low
        if start < _NEAR_THE_END or high <= last:
            return None
        modulus, residue = address.congruence()
        first_too_far = last + 1 + (residue - last - 1) % modulus
        if first_too_far + wanted > UB_BYTES:  # There the source's own access would leave UB.
            return None
        reason = f"{what} reaches {footprint} B for {wanted} B of data, and may pass the end of UB"
        return Obstacle(reason, self._at_most(address, last))

    def _at_most(self, address: Integer, last: int) -> tuple[str, ...]:
        """The promise that keeps an address from passing `last`, if one value moves it."""
        if len(address.symbols) != 1:
            return ()
        (symbol,) = address.symbols
        step, start = address.terms.get((symbol,), 0), address.terms.get((), 0)
        if step <= 0:
            return ()
        most = (last - start) // step
        value = self._named.get(symbol)
        bound = None if value is None else self[value].substitute({symbol: most})
        for op, trip in self.counters.items():
            if symbol in trip.symbols:
                loop = scf.For(op)
                lower, _, stride = self.bounds(loop)
                value, bound = loop.upper, lower + stride * (most + 1)
        if value is None or bound is None or bound.constant is None:
            return ()
        is_open = self[value].bounds()[0] <= bound.constant
        return (f"{self.name(value)} <= {bound.constant}",) if is_open else ()
