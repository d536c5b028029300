"""Promises about arguments, as given to `--assume`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from planner.algebra.integers import Bound, Integer
from planner.errors import InputError, suggest
from planner.ir import Function, Value

_NUMBER = r"-?(?:0x[0-9a-fA-F]{1,16}|[0-9]{1,19})"
_PROMISE = re.compile(
    rf"\s*%?(?P<name>[\w$.#-]+)\s*(?:%\s*(?P<modulus>{_NUMBER})\s*)?"
    rf"(?P<relation>==|<=|>=|<|>)\s*(?P<number>{_NUMBER})\s*"
)
_ALIGNMENTS = ("planner.alignment", "tt.divisibility")
_FORMS = 'write "%off % 16 == 0", "%n == 4096" or "%n <= 256"'


@dataclass(frozen=True)
class Promise:
    """The value is `residue` modulo `modulus`, from `low` to `high`. A pointer's is in bytes."""

    modulus: int = 1
    residue: int = 0
    low: Bound = -math.inf
    high: Bound = math.inf

    def holds(self, value: int) -> bool:
        return self.low <= value <= self.high and value % self.modulus == self.residue

    def integer(self, name: str) -> Integer:
        return Integer.unknown(name, self.modulus, self.residue, self.low, self.high)

    def nearest(self, number: int) -> int:
        """The first number from here on that keeps the promise, or else the last that does."""
        number = int(max(number, self.low))
        number += (self.residue - number) % self.modulus
        if number > self.high:
            return int(self.high) - (int(self.high) - self.residue) % self.modulus
        return number

    def meet(self, other: Promise) -> Promise | None:
        """Both promises at once; None if no number keeps them."""
        shared = math.gcd(self.modulus, other.modulus)
        if (other.residue - self.residue) % shared:
            return None
        stride = other.modulus // shared
        steps = (other.residue - self.residue) // shared * pow(self.modulus // shared, -1, stride)
        modulus = self.modulus * stride
        residue = (self.residue + self.modulus * steps) % modulus
        low, high = max(self.low, other.low), min(self.high, other.high)
        if isinstance(low, int) and low + (residue - low) % modulus > high:
            return None
        return Promise(modulus, residue, low, high)


def declared_alignment(argument: Value) -> int | None:
    """What the source itself promises to divide an integer, or a pointer's address in bytes."""
    declared = []
    for key in _ALIGNMENTS:
        if key in argument.attributes:
            alignment = argument.attributes[key]
            if isinstance(alignment, int) and alignment >= 1:
                declared.append(alignment)
            elif key != "tt.divisibility" or isinstance(alignment, int):  # Tensors have a list.
                raise InputError(f"{key} must be a positive integer", argument.location)
    return math.lcm(*declared) if declared else None


def parse_promises(texts: Iterable[str], functions: Sequence[Function]) -> dict[str, Promise]:
    """By value name. A promise holds in every function that has a value of that name."""
    promises: dict[str, Promise] = {}
    for text in texts:
        name, promise = _parse(text)
        known = [value.name for f in functions for value in f.values if not value.type.is_float]
        if name not in known:
            message = f'--assume "{text}": the kernel has no integer or pointer %{name}'
            raise InputError(message, hint=suggest(name, known))
        both = promise.meet(promises.get(name, Promise()))
        if both is None:
            raise InputError(f'--assume "{text}" contradicts another promise about %{name}')
        promises[name] = both
    return promises


def _number(text: str) -> int:
    return int(text, 16 if "x" in text else 10)


def _parse(text: str) -> tuple[str, Promise]:
    match = _PROMISE.fullmatch(text)
    if match is None or (match["modulus"] and match["relation"] != "=="):
        raise InputError(f'cannot read --assume "{text}"', hint=_FORMS)
    number, relation = _number(match["number"]), match["relation"]
    if match["modulus"]:
        modulus = _number(match["modulus"])
        if not 0 <= number < modulus:
            raise InputError(f'--assume "{text}" can never hold', hint=_FORMS)
        return match["name"], Promise(modulus, number)
    low = -math.inf if "<" in relation else number + (relation == ">")
    high = math.inf if ">" in relation else number - (relation == "<")
    return match["name"], Promise(low=low, high=high)
