"""What is provable of each integer and address, through loops, branches and calls.

    scf.for %i = %c0 to %c96 step %c32        32*k, for a trip k from 0 to 2
      %row = arith.muli %i, %c4               128*k
      %at = arith.addi %row, %c8              128*k + 8: from 8 to 264, and 8 modulo 128

A carried value that grows by the same amount on each trip stays such a polynomial. Of any other,
only a congruence is kept, which is weakened until every trip keeps it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from planner.algebra.integers import Integer, Symbol, either
from planner.analysis import arithmetic, wrapping
from planner.analysis.assumptions import Promise
from planner.errors import InputError
from planner.ir import Function, Kernel, Op, Region, Type, Value
from planner.ir.calls import callers_first
from planner.ir.dialects import arith, scf
from planner.ir.joins import Join, joins
from planner.ir.ops import defined_in


class Scalars:
    """`facts[value]` is an Integer. A target subclasses this to follow its pointers too."""

    def __init__(
        self, kernel: Kernel, functions: Sequence[Function], promises: Mapping[Value, Promise]
    ) -> None:
        self._promises = promises
        self._facts: dict[Value, Integer] = {}
        self._unwrapped: dict[Value, Integer] = {}
        """For a value that may have wrapped, a polynomial with the same low bits."""
        self._wrapped: dict[tuple[Integer, Type], Integer] = {}
        self._joins: dict[Value, Join] = {}
        self._widened: dict[Value, Integer] = {}
        """For a merged value, the latest guess that took the place of one too strong."""
        self._widenings = 0
        self._read_by: dict[Op, list[Value]] = {}
        self._is_iterating = self._is_probing = False
        self.counters: dict[Op, Integer] = {}
        """For each `scf.for`, the number of the current trip."""
        self.called_indirectly = _called_indirectly(kernel)
        for function, calls in callers_first(kernel, functions):
            self._joins |= {value: join for join in joins(function) for value in join.values}
            self._enter(function, calls)
            self._region(function.body)

    def __getitem__(self, value: Value) -> Integer:
        if value not in self._facts:
            self._record(value, None)
        return self._facts[value]

    def tracks(self, type_: Type) -> bool:
        return type_.is_integer

    def on_entry(self, argument: Value) -> Promise:
        """What the calling convention says of an argument from outside."""
        return Promise()

    def of_op(self, op: Op) -> Integer | None:
        """What is known of the single result of an op without regions."""
        if op.name.startswith("arith.") and all(self.tracks(v.type) for v in op.operands):
            read = self._low_bits if arithmetic.keeps_low_bits(op) else self.__getitem__
            if "nsw" in arith.flags(op, "overflowFlags"):  # The source promises that it fits.
                found = arithmetic.evaluate(op, [self[operand] for operand in op.operands])
                if found is not None and found.constant is None and wrapping.is_small(found):
                    return found
            found = arithmetic.evaluate(op, [read(operand) for operand in op.operands])
            return None if found is None else self.held(op.result, found)
        if op.name == "builtin.unrealized_conversion_cast" and len(op.operands) == 1:
            source = op.operands[0].type
            if self.tracks(source) and (source.bits or 64) >= (op.result.type.bits or 64):
                return self.held(op.result, self[op.operands[0]])
        return None

    def held(self, value: Value, exact: Integer) -> Integer:
        """What is known of a value that has the low bits of `exact`. Equal ones stay equal."""
        key = (exact, value.type)
        if key not in self._wrapped:
            self._wrapped[key] = wrapping.wrapped(value.name, exact, value.type)
        self._unwrapped.pop(value, None)
        if self._wrapped[key].constant is None and wrapping.is_small(exact):
            self._unwrapped[value] = exact
        return self._wrapped[key]

    def _low_bits(self, value: Value) -> Integer:
        return self._unwrapped.get(value) or self[value]

    def bounds(self, loop: scf.For) -> list[Integer]:
        """Lower, upper and step, as the loop reads them."""
        if loop.is_unsigned:
            return [arithmetic.unsigned(v.name, self[v], v.type) for v in loop.bounds]
        return [self[bound] for bound in loop.bounds]

    def fixed_in(self, loop: Op) -> set[Symbol]:
        """The unknowns that are the same on every trip: those of what it reads from outside.

        When a symbol was made says nothing of this, as one may outlast a pass over its loop.
        """
        if loop not in self._read_by:
            self._read_by[loop] = [v for v in _read_from_outside(loop) if self.tracks(v.type)]
        facts = (fact for v in self._read_by[loop] for fact in (self[v], self._low_bits(v)))
        return {symbol for fact in facts for symbol in fact.symbols}

    def trips(self, loop: Op) -> int | None:
        low, high, step = self.bounds(scf.For(loop))
        length, stride = (high - low).constant, step.constant
        if length is None or stride is None or stride <= 0:
            return None
        return max(0, -(-length // stride))

    def _record(self, value: Value, fact: Integer | None) -> None:
        promise = self._promises.get(value)
        if fact is None:
            self._unwrapped.pop(value, None)
            fact = wrapping.any_of(value.name, value.type)
        if promise is not None:
            self._unwrapped.pop(value, None)
            modulus, residue = fact.congruence()
            known = Promise(modulus or 1, residue if modulus else 0, *fact.bounds())
            if (both := known.meet(promise)) is None:
                message = f"--assume contradicts what the kernel computes for %{value.name}"
                raise InputError(message, value.location)
            fact = both.integer(value.name)
        self._facts[value] = fact

    def _enter(self, function: Function, calls: Sequence[Op] | None) -> None:
        """`calls` is None for a recursive function, of whose arguments nothing is known."""
        if calls is None or function in self.called_indirectly:
            return
        for position, argument in enumerate(function.arguments):
            if not self.tracks(argument.type):
                continue
            passed = [self[call.operands[position]] for call in calls]
            if function.public or not calls:
                promise = self._promises.get(argument)
                entry = self.on_entry(argument)
                if promise is not None:  # A promise overrides a convention that it contradicts.
                    entry = entry.meet(promise) or promise
                entry = entry.meet(_range_of(argument.type)) or entry
                passed.append(entry.integer(argument.name))
            self._record(argument, either(argument.name, passed))

    def _region(self, region: Region) -> None:
        merged = [a for block in region.blocks[1:] for a in block.arguments if self.tracks(a.type)]
        self._fixed_point(merged, [region])

    def _blocks(self, regions: Sequence[Region], merged: Sequence[Value]) -> None:
        for region in regions:
            for block in region.blocks:
                for argument in block.arguments:
                    if argument in merged and argument not in self._facts:
                        self._start(argument)
                for op in block.ops:
                    self._op(op)

    def _start(self, value: Value) -> None:
        """Guess from the edges seen so far, with no range: `_fixed_point` then widens it."""
        seen = [self._facts[e.value] for e in self._joins[value].edges if e.value in self._facts]
        congruence = either(value.name, seen).congruence() if seen else (1, 0)
        self._facts[value] = Integer.unknown(value.name, *congruence)

    def _fixed_point(self, merged: Sequence[Value], regions: Sequence[Region]) -> None:
        """Weaken each merged value's congruence until every edge keeps it.

        Only the outermost loop repeats, until nothing in it changes. If each loop of a nest did,
        the passes would multiply.
        """
        if self._is_iterating or not merged:
            self._pass(merged, regions)
            return
        self._is_iterating, before = True, None
        while before != self._widenings:
            before = self._widenings
            self._pass(merged, regions)
        self._is_iterating = False

    def _pass(self, merged: Sequence[Value], regions: Sequence[Region]) -> None:
        self._blocks(regions, merged)
        for value in merged:
            modulus, residue = self[value].congruence()
            edges = self._joins[value].edges
            wider = math.gcd(modulus, *((self[e.value] - residue).divisor() for e in edges))
            if wider != modulus:
                guess = Integer.unknown(value.name, wider, residue)
                self._facts[value] = self._widened[value] = guess
                self._widenings += 1

    def _op(self, op: Op) -> None:
        if self._is_probing and scf.is_loop(op):
            for result in op.results:
                if self.tracks(result.type):
                    self._record(result, None)
            return
        if loop := scf.For.of(op):
            self._for(loop)
        elif scf.While.of(op):
            arguments = [a for region in op.regions for a in region.entry.arguments]
            self._fixed_point([a for a in arguments if self.tracks(a.type)], op.regions)
        elif op.regions:
            if op.name == "pto.strict_vecscope":
                for inner, outer in zip(op.regions[0].entry.arguments, op.operands, strict=True):
                    self._facts[inner] = self[outer]
            for region in op.regions:
                self._region(region)
        elif len(op.results) == 1 and self.tracks(op.result.type):
            self._record(op.result, self.of_op(op))
            return
        for result in op.results:
            if self.tracks(result.type):
                self._record(result, self._merged_result(op, result))

    def _merged_result(self, op: Op, result: Value) -> Integer | None:
        if result not in self._joins:
            return None
        passed = [self[edge.value] for edge in self._joins[result].edges]
        branch = scf.If.of(op)
        if branch and (condition := self[branch.condition].constant) is not None:
            return passed[0 if condition else 1]
        merged = either(result.name, passed)
        if op.name in scf.BRANCHES:
            return merged
        # After a loop, its symbols no longer stand for one trip.
        return Integer.unknown(result.name, *merged.congruence())

    def _for(self, loop: scf.For) -> None:
        low, high, step = self.bounds(loop)
        last, stride = (high - low).bounds()[1], step.constant
        if isinstance(last, int) and stride and stride > 0:
            last = max(0, (last - 1) // stride)
        else:
            last = math.inf
        self.counters[loop.op] = trip = Integer.unknown(loop.counter.name, low=0, high=last)
        counter = low + step * trip
        if loop.is_unsigned:  # It may pass the largest signed number.
            counter = self.held(loop.counter, counter)
        self._record(loop.counter, counter)
        carried = [value for value in loop.carried if self.tracks(value.type)]
        strides = self._strides(loop.op, carried)
        for value in carried:
            initial = self[self._joins[value].edges[0].value]
            if value in strides:
                self._facts[value] = self.held(value, initial + strides[value] * trip)
            else:
                guess = either(value.name, [initial, self._widened.get(value, initial)])
                self._facts[value] = Integer.unknown(value.name, *guess.congruence())
        self._fixed_point([value for value in carried if value not in strides], [loop.region])

    def _strides(self, loop: Op, carried: Sequence[Value]) -> dict[Value, Integer]:
        """The carried values that grow by the same amount on every trip.

        This probe passes over inner loops, whose results are no exact polynomials anyway.
        """
        if not carried:
            return {}
        for value in carried:
            self._unwrapped.pop(value, None)
            self._facts[value] = wrapping.any_of(value.name, value.type)
        self._is_probing = True
        self._blocks(loop.regions, ())
        self._is_probing = False
        growth = {v: self._low_bits(self._joins[v].edges[-1].value) - self[v] for v in carried}
        fixed = self.fixed_in(loop)
        return {value: g for value, g in growth.items() if fixed.issuperset(g.symbols)}


def _read_from_outside(loop: Op) -> set[Value]:
    return {value for op in loop.walk() for value in op.operands} - defined_in(loop)


def _called_indirectly(kernel: Kernel) -> Sequence[Function]:
    """Once a function's address is taken, any function may have callers that we do not see."""
    ops = (op for function in kernel.functions for op in function.walk())
    return kernel.functions if any(op.name == "func.constant" for op in ops) else ()


def _range_of(type_: Type) -> Promise:
    low, high = wrapping.any_of("", type_).bounds()
    return Promise(low=low, high=high)
