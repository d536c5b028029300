"""Promises about arguments, as given to `--assume`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from planner.algebra.integers import Bound, Integer
from planner.analysis.names import QUALIFIER, Name
from planner.errors import InputError, suggest
from planner.ir import Function, Op, Value

_NUMBER = r"-?(?:0x[0-9a-fA-F]{1,16}|[0-9]{1,19})"
_PROMISE = re.compile(
    rf"\s*(?P<name>(?:{QUALIFIER})?%?[\w$.#-]+)\s*(?:%\s*(?P<modulus>{_NUMBER})\s*)?"
    rf"(?P<relation>==|<=|>=|<|>)\s*(?P<number>{_NUMBER})\s*"
)
_ALIGNMENTS = ("planner.alignment", "pto.alignment", "tt.divisibility")
_FORMS = 'write "%off % 16 == 0", "%n == 4096" or "@f:%n <= 256"'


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


def declared_alignment(argument: Value | Op) -> int | None:
    """What the source itself promises to divide an integer, or a pointer's address in bytes.

    The promise is an attribute of an argument, or of the op that makes a pointer.
    """
    declared = []
    for key in _ALIGNMENTS:
        if key in argument.attributes:
            alignment = argument.attributes[key]
            if isinstance(alignment, int) and alignment >= 1:
                declared.append(alignment)
            elif key != "tt.divisibility" or isinstance(alignment, int):  # Tensors have a list.
                raise InputError(f"{key} must be a positive integer", argument.location)
    return math.lcm(*declared) if declared else None


def parse_promises(texts: Iterable[str], functions: Sequence[Function]) -> dict[Value, Promise]:
    """A bare name means every value of that name; the pipeline warns where there are several."""
    promises: dict[Value, Promise] = {}
    for text in texts:
        name, promise = _parse(text)
        meant = promised_values(name, functions)
        if not meant:
            known = (v.name for f in name.within(functions) for v in f.values if _takes_promise(v))
            message = f'--assume "{text}": the kernel has no integer or pointer {name}'
            raise InputError(message, hint=suggest(name.value, known))
        for _, value in meant:
            both = promise.meet(promises.get(value, Promise()))
            if both is None:
                raise InputError(f'--assume "{text}" contradicts another promise about {name}')
            promises[value] = both
    return promises


def subject_of(text: str) -> Name:
    return _parse(text)[0]


def promised_values(name: Name, functions: Sequence[Function]) -> list[tuple[Function, Value]]:
    return name.values(functions, _takes_promise)


def _takes_promise(value: Value) -> bool:
    return not value.type.is_float


def _number(text: str) -> int:
    return int(text, 16 if "x" in text else 10)


def _parse(text: str) -> tuple[Name, Promise]:
    match = _PROMISE.fullmatch(text)
    if match is None or (match["modulus"] and match["relation"] != "=="):
        raise InputError(f'cannot read --assume "{text}"', hint=_FORMS)
    number, relation = _number(match["number"]), match["relation"]
    if match["modulus"]:
        modulus = _number(match["modulus"])
        if not 0 <= number < modulus:
            raise InputError(f'--assume "{text}" can never hold', hint=_FORMS)
        return Name.parse(match["name"]), Promise(modulus, number)
    low = -math.inf if "<" in relation else number + (relation == ">")
    high = math.inf if ">" in relation else number - (relation == "<")
    return Name.parse(match["name"]), Promise(low=low, high=high)
