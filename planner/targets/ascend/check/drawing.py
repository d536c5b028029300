"""Seeded inputs for `verify`. Draws differ in kind, since each kind shows other faults."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator

from planner.analysis.assumptions import Promise, declared_alignment
from planner.check import arith
from planner.check.base import Trial
from planner.errors import NotCheckedError
from planner.ir import Function, Op, Value
from planner.ir.dialects import scf
from planner.ir.dialects.arith import Constant
from planner.targets.ascend.check import cells
from planner.targets.ascend.check.launching import Setup, promise_of
from planner.targets.ascend.check.memory import Pointer
from planner.targets.ascend.check.numbers import ELEMENTS, Array, Element, element_of
from planner.targets.ascend.check.syntax import kind_of
from planner.targets.ascend.read.vmi import is_mask, is_planned
from planner.targets.ascend.read.vpto import is_in_ub

# `plain` has a different number in every lane; `whole` makes sums exact and lanes equal; `positive`
# suits roots and logarithms; `wide` overflows narrow types; `special` has infinities and NaNs.
_FLOAT_STYLES = ("plain", "whole", "special", "positive", "wide", "whole")
_EXPONENTS = {"plain": (-5, 3), "positive": (-6, 4), "wide": (-16, 18), "special": (-150, 128)}
_SPECIALS = (0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -1.0, 0.5, 2.5)
# Integers are often indices or shift counts, so they also come below a bound. 0 is no bound.
_INTEGER_BOUNDS = (0, 64, 256, 0, 8, 1024)
_PERIOD = 4099  # In lanes; a prime, so that no stride of a kernel meets it.
_PASSING = ("func.call", "scf.condition", "scf.yield")


def _shuffled(random: Generator, pool: Array) -> Array:
    """No value comes again until all have come."""
    if len(pool) >= _PERIOD:
        return random.choice(pool, _PERIOD, replace=False)
    rounds = np.tile(pool, (-(-_PERIOD // len(pool)), 1))
    return random.permuted(rounds, axis=1).ravel()[:_PERIOD]


@cache
def _codes(element: Element, style: str) -> Array:
    """The bit patterns of a narrow float that suit a style."""
    codes = np.arange(256**element.width).astype(f"u{element.width}")
    numbers = element.decode(codes[:, None].view(np.uint8))[:, 0]
    low, high = _EXPONENTS[style if element.width > 1 else "special"]
    is_pair = element.format != element.name
    suits = ((abs(numbers) >= 2.0**low) & (abs(numbers) < 2.0**high)) | is_pair
    return codes[suits & (numbers > 0) if style == "positive" else suits]


def _floats(random: Generator, element: Element, style: str) -> Array:
    if element.name == "bf16x2":
        return np.hstack([_floats(random, ELEMENTS["bf16"], style) for _ in range(2)])
    if style == "whole":
        return cells.to_bytes(cells.of_numbers(_shuffled(random, np.arange(-4, 6)), element))
    if element.width == 4:
        signs = 1 if style == "positive" else random.choice((-1, 1), _PERIOD)
        numbers = signs * 2.0 ** random.uniform(*_EXPONENTS[style], _PERIOD)
        data = element.encode(numbers[:, None])
    else:
        data = _shuffled(random, _codes(element, style))[:, None].view(np.uint8)
    if style == "special":
        chosen = random.random(_PERIOD) < 0.06
        data[chosen] = cells.of_numbers(random.choice(_SPECIALS, chosen.sum()), element)
    return data


def _integers(random: Generator, element: Element, bound: int) -> Array:
    if bound or element.width <= 2:
        return element.encode(_shuffled(random, np.arange(bound or 256**element.width))[:, None])
    numbers = random.integers(-(1 << 31), 1 << 31, _PERIOD)
    shifts = random.integers(24, size=_PERIOD) * (random.random(_PERIOD) < 0.5)
    return element.encode((numbers >> shifts)[:, None])


class _Data:
    """The contents of every buffer and vector of one draw."""

    def __init__(self, seed: Sequence[int], attempt: int, style: str) -> None:
        self._seed, self._attempt, self._style = seed, attempt, style
        self._patterns: dict[tuple[str, Element], Array] = {}

    def pattern(self, name: str, element: Element) -> Array:
        if (name, element) not in self._patterns:
            random = np.random.default_rng([*self._seed, zlib.crc32(name.encode())])
            if element.is_float:
                data = _floats(random, element, self._style)
            elif self._attempt < len(_INTEGER_BOUNDS):
                data = _integers(random, element, _INTEGER_BOUNDS[self._attempt])
            else:
                data = _integers(random, element, int(random.choice((*_INTEGER_BOUNDS, 16))))
            self._patterns[name, element] = data
        return self._patterns[name, element]

    def supply(self, pointer: Pointer, addresses: Array) -> Array:
        pattern = self.pattern(pointer.buffer.name, pointer.element).ravel()
        origin = pointer.buffer.base if pointer.buffer.is_placed else 0
        return pattern[(addresses - origin) % len(pattern)]


def _steered(function: Function, values: Iterable[Value]) -> list[Op]:
    """The loops, branches and calls that take something computed from these scalars."""
    derived, steered = set(values), []
    for op in function.walk():
        loop = scf.For.of(op)
        if derived.intersection(loop.bounds if loop else op.operands):
            derived.update(result for result in op.results if kind_of(result.type) in "nf")
            if op.regions or op.successors or op.name in _PASSING:
                steered.append(op)
    return steered


def _alignment_needed(function: Function, argument: Value) -> int:
    """The largest that is declared of a pointer which is made from an integer argument."""
    derived, alignment = {argument}, 1
    for op in function.walk():
        if derived.intersection(op.operands):
            derived.update(result for result in op.results if result.type.is_integer)
            alignment = max(alignment, declared_alignment(op) or 1)
    return alignment


def _bounds_a_loop(function: Function, argument: Value) -> bool:
    return any(map(scf.For.of, _steered(function, [argument])))


def _landmarks(functions: Sequence[Function], promises: Iterable[Promise]) -> list[int]:
    """The numbers that the kernel itself names. Faults gather at them and beside them."""
    ops = [op for function in functions for op in function.walk()]
    numbers: list[object] = [constant.scalar for op in ops if (constant := Constant.of(op))]
    numbers += [v.type.size for op in ops for v in op.results if is_mask(v.type)]
    # A trip count or an offset may run to the end of a memref, in rows, elements or vectors.
    views = [v.type for f in functions for v in f.values if v.type.name == "memref"]
    lengths = {v.type.size or 1 for op in ops for v in op.results if is_planned(v.type)}
    numbers += [extent for view in views for extent in view.shape]
    numbers += [view.size // n for view in views if view.size for n in (1, *lengths)]
    numbers += [n for p in promises for n in (p.modulus, p.residue, p.low, p.high)]
    return sorted({n for n in numbers if type(n) is int and 0 <= n <= 4096} | {cells.BLOCK})


class Drawer:
    """Draws for one function, keeping given values and promises."""

    def __init__(
        self,
        functions: Sequence[Function],
        given: Mapping[Value, Any],
        promises: Mapping[Value, Promise],
        trial: Trial,
    ) -> None:
        """`functions` are the one to run, then those that it calls."""
        self._function, self._given, self._promises = functions[0], given, promises
        self._trial = trial
        ops = [op for function in functions for op in function.walk()]
        self._uses_blocks = any(op.name.startswith("pto.get_block_") for op in ops)
        self._landmarks = _landmarks(functions, promises.values())
        arguments = self._function.arguments
        self.integers = [a for a in arguments if a.type.is_integer and a not in given]
        self._counts = [a for a in self.integers if _bounds_a_loop(self._function, a)]
        self._alignments = {a: _alignment_needed(self._function, a) for a in self.integers}
        pointers = [a for a in arguments if is_in_ub(a.type) and a not in given]
        self.overlaps = trial.options.may_alias and len(pointers) > 1
        self.is_free = bool(self.integers) or self._uses_blocks or self.overlaps
        """Whether addresses and trip counts can differ from draw to draw."""
        drawn = [a for a in arguments if kind_of(a.type) in "nf" and a not in given]
        drawn += [op.result for op in ops if op.name.startswith(("pto.get_block_", "pto.load"))]
        self.steers = any(_steered(function, drawn) for function in functions)
        """Whether another draw might take another path."""

    def draw(self, attempt: int, run: int, parent: Setup | None) -> Setup:
        """Half of the later draws keep most integers of `parent`, a draw that went well."""
        seed = (self._trial.seed, attempt)
        random, style = np.random.default_rng(seed), _FLOAT_STYLES[run % len(_FLOAT_STYLES)]
        data, values = _Data(seed, attempt, style), dict(self._given)
        inherits = parent is not None and attempt > 3 and random.random() < 0.5
        changed = self.integers[random.integers(len(self.integers))] if self.integers else None
        for argument in self._function.arguments:
            if argument in values or kind_of(argument.type) == "p":
                continue
            if argument not in self.integers:
                values[argument] = self._value(argument, random, data, run)
            elif parent is not None and inherits and argument is not changed:
                values[argument] = parent.values[argument]
            else:
                values[argument] = self._integer(argument, random, attempt)
        blocks = int(random.integers(1, 5)) if self._uses_blocks and attempt else 1
        return Setup(
            values,
            self._promises,
            data.supply,
            seed,
            int(random.integers(blocks)),
            blocks,
            overlaps=self.overlaps and attempt % 3 != 1,
            is_flush=attempt % 6 == 4,
        )

    def _value(self, argument: Value, random: Generator, data: _Data, run: int) -> Any:
        type_, kind = argument.type, kind_of(argument.type)
        if is_mask(type_) or kind == "m":
            lanes = type_.size if is_mask(type_) else cells.REGISTER
            density = (0.5, 0.8, 1.0, 0.1, 0.5, 0.95)[run % 6]
            bits = cells.of_bytes(random.random(lanes) < density)
            return bits[:, None] if is_mask(type_) else bits
        if kind not in "fv" and not is_planned(type_):
            message = f"not checked: cannot make up a value of {type_} for %{argument.name}"
            raise NotCheckedError(message, argument.location)
        if kind == "f":
            element = ELEMENTS.get(type_.name, ELEMENTS["f32"])
            number = element.decode(data.pattern(argument.name, element)[:1])
            return arith.cast(number[0, 0], type_)
        return cells.of_bytes(data.pattern(argument.name, element_of(type_))[: type_.size])

    def _integer(self, argument: Value, random: Generator, attempt: int) -> int:
        if argument.type.bits == 1:
            number = int(random.integers(2)) if attempt > 1 else 1 - attempt
        elif argument in self._counts and random.random() * len(self._counts) > 0.6:
            # Trip counts multiply, so few may be large at once.
            number = int(random.integers(1, 4))
        elif (
            self._trial.options.assume_aligned and argument not in self._counts and attempt % 3 != 2
        ):
            number = int(random.integers(12)) * cells.BLOCK
        elif attempt == 0:
            number = int(random.choice((3, 5, 7)))
        elif attempt % 8 == 2:
            number = int(random.integers(1, 3)) * (32 if attempt == 2 else 256)
        else:
            number = self._any_integer(random)
        promise = promise_of(argument, self._promises)
        if attempt % 4 != 3:  # The other draws serve a kernel that adds something first.
            promise = promise.meet(Promise(self._alignments[argument])) or promise
        if abs(number) < 9:  # Small numbers count multiples, from the lowest one allowed.
            number = number * promise.modulus + int(max(promise.low, 0))
        return int(arith.cast(promise.nearest(number), argument.type))

    def _any_integer(self, random: Generator) -> int:
        landmark = int(random.choice(self._landmarks))
        kinds = (
            (0.32, random.integers(1, 6)),
            (0.08, 0),
            (0.20, random.integers(4, 140) * 2 + 1),
            (0.12, landmark * random.integers(1, 4)),
            (0.12, landmark + random.integers(-1, 2)),
            (0.10, random.integers(1, 5) << random.integers(1, 7)),
            (0.03, -random.integers(1, 70)),
            (0.03, 65536 + random.integers(70)),
        )
        weights, numbers = zip(*kinds, strict=True)
        return int(random.choice(numbers, p=weights))
