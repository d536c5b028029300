"""The emitted code before it is printed: lines of text that mention values.

    total = code.pure(f"arith.addi {a}, {b} : index", INDEX)

A `Ref` formats as a marker, so a line's operands can be found again. Rules may therefore build
whatever they might need, and each way of making an access: printing keeps only what is used.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from planner.errors import Location
from planner.ir import Type
from planner.limits import Limits

INDEX, I1, I8, I32, I64 = (Type(name) for name in ("index", "i1", "i8", "i32", "i64"))
MARKER = re.compile("\0(\\d+)\0")
_LINES_PER_OP = 16
# The bit patterns of infinity and of a quiet NaN.
_SPECIAL_FLOATS = {
    "f16": (0x7C00, 0x7E00),
    "bf16": (0x7F80, 0x7FC0),
    "f32": (0x7F80_0000, 0x7FC0_0000),
    "f64": (0x7FF0 << 48, 0x7FF8 << 48),
    "f8E5M2": (0x7C, 0x7E),
}


@dataclass(frozen=True, slots=True)
class Ref:
    """A value of the emitted code. `home` numbers the body that defines it."""

    number: int
    type: Type = field(compare=False)
    name: str = field(compare=False)
    home: int = field(compare=False)

    def __str__(self) -> str:
        return f"\0{self.number}\0"


@dataclass(eq=False)
class Body:
    """A region of one block. `end` names its terminator."""

    number: int
    arguments: list[Ref] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    yields: Sequence[Ref] = ()
    end: str = "scf.yield"


@dataclass(eq=False)
class Line:
    """One op. `text` comes before its bodies and `tail` after; `initial` are a loop's values.

    `kind` is `for`, `if` or `while` where unused results can be dropped one by one. For the kind
    `choice` the plan picks one of the bodies, which then stands in the line's place.
    """

    text: str
    results: Sequence[Ref] = ()
    bodies: Sequence[Body] = ()
    tail: str = ""
    effect: bool = False
    kind: str = "op"
    initial: Sequence[Ref] = ()


def tensor(shape: Sequence[int | None], element: Type) -> Type:
    return Type("tensor", tuple(shape), element)


def memref(shape: Sequence[int | None], element: Type, *layout: str) -> Type:
    return Type("memref", tuple(shape), element, layout)


def element_of(type_: Type) -> Type:
    return type_.element or type_


def shape_of(type_: Type) -> tuple[int, ...]:
    return tuple(extent or 0 for extent in type_.shape)


def listed(items: Any) -> str:
    return ", ".join(map(str, items))


def literal(value: Any, type_: Type) -> str:
    if type_ == I1:
        return "true" if value else "false"
    if not type_.is_float or (isinstance(value, int) and value > 1):
        return hex(value) if type_.is_float else str(int(value))
    if math.isfinite(value):
        digits, _, exponent = repr(float(value)).partition("e")
        return (digits if "." in digits else f"{digits}.0") + (exponent and f"e{exponent}")
    infinity, nan = _SPECIAL_FLOATS.get(type_.name, (0x7F, 0x7F))
    sign = (value < 0) << (type_.bits or 8) - 1
    return f"0x{nan if math.isnan(value) else infinity | sign:X}"


class Code:
    """Builds one function. `name` is what the next values are called."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._numbers = itertools.count()
        self._open = {-1: Body(-1, end="return")}
        self._shared: dict[str, Ref] = {}
        self._homes: dict[int, int] = {}
        self.entry = self._open[-1]
        self.name = "v"
        self.location: Location | None = None

    def value(self, type_: Type, name: str | None = None, home: Body | None = None) -> Ref:
        number = next(self._numbers)
        self._limits.check("ops", number // _LINES_PER_OP, self.location)
        self._homes[number] = (home or self.body).number
        return Ref(number, type_, name or self.name, self._homes[number])

    @property
    def body(self) -> Body:
        return next(reversed(self._open.values()))

    def sees(self, ref: Ref) -> bool:
        return ref.home in self._open

    @contextmanager
    def inside(self, end: str = "scf.yield", again: Body | None = None) -> Iterator[Body]:
        """Opens a new body, or one that is to be continued."""
        body = again or Body(next(self._numbers), end=end)
        self._open[body.number] = body
        try:
            yield body
        finally:
            del self._open[body.number]

    def argument(self, type_: Type, name: str | None = None, of: Body | None = None) -> Ref:
        body = of or self.body
        body.arguments.append(self.value(type_, name, body))
        return body.arguments[-1]

    def add(self, text: str, types: Sequence[Type] = (), **details: Any) -> list[Ref]:
        results = [self.value(type_) for type_ in types]
        self.body.lines.append(Line(text, results, **details))
        return results

    def op(self, text: str, type_: Type, name: str | None = None) -> Ref:
        result = self.value(type_, name)
        self.body.lines.append(Line(text, [result]))
        return result

    def do(self, text: str) -> None:
        self.add(text, effect=True)

    def pure(self, text: str, type_: Type, name: str | None = None) -> Ref:
        """An op that cannot trap: built once, in the outermost body that sees its operands."""
        if (known := self._shared.get(text)) and self.sees(known):
            return known
        numbers = [int(number) for number in MARKER.findall(text)]
        home = self._open[max((self._homes[number] for number in numbers), default=-1)]
        result = self._shared[text] = self.value(type_, name, home)
        home.lines.append(Line(text, [result]))
        return result

    def constant(self, value: Any, type_: Type = INDEX) -> Ref:
        text = literal(value, type_)
        typed = text if type_ == I1 else f"{text} : {type_}"
        name = text if type_ == I1 else "cst" if type_.is_float else f"c{text}".replace("-", "m")
        suffix = f"_{type_}" if type_.is_integer and type_ not in (INDEX, I1) else ""
        return self.pure(f"arith.constant {typed}", type_, name + suffix)

    def select(self, condition: Ref, a: Ref, b: Ref) -> Ref:
        types = f"{condition.type}, {a.type}" if condition.type.shape else a.type
        text = f"arith.select {condition}, {a}, {b} : {types}"
        return a if a == b else self.op(text, a.type)

    def all_of(self, conditions: Sequence[Ref]) -> Ref | None:
        """None stands for true."""
        result = None
        for condition in dict.fromkeys(conditions):
            text = f"arith.andi {result}, {condition} : i1"
            result = condition if result is None else self.pure(text, I1, "active")
        return result

    @contextmanager
    def when(self, condition: Ref | None) -> Iterator[None]:
        if condition is None:
            yield
            return
        with self.inside() as body:
            yield
        self.add(f"scf.if {condition}", bodies=[body], kind="if")

    @contextmanager
    def loop(self, low: Ref, high: Ref, name: str = "i") -> Iterator[Ref]:
        with self.inside() as body:
            yield self.argument(INDEX, name)
        self.counted(body, low, high)

    def counted(
        self, body: Body, low: Ref, high: Ref, step: Ref | None = None, initial: Sequence[Ref] = ()
    ) -> list[Ref]:
        """Closes an `scf.for`, whose body takes the counter and then the carried values."""
        counter = body.arguments[0]
        return self.add(
            f"scf.for {counter} = {low} to {high} step {step or self.constant(1)}",
            [value.type for value in initial],
            bodies=[body],
            tail="" if counter.type == INDEX else f" : {counter.type}",
            kind="for",
            initial=initial,
        )
