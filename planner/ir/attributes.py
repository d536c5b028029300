"""Attributes as Python values.

    4 : i32, 1.5 : f16      Int, Float (`numbers.py`): Python's numbers, with a `type`
    true, "text"            bool, str
    a name alone            UNIT
    [...], array<i32: ...>  tuple, DenseArray
    {...}                   a mapping
    affine_map, affine_set  AffineMap, AffineSet (`affine.py`)
    @name                   Symbol
    anything else           Opaque

Each keeps what it takes to print it again with the same meaning.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Self

from immutabledict import immutabledict

from planner.ir.types import I64, Type

Attributes = Mapping[str, Any]
NO_ATTRIBUTES: Attributes = immutabledict()


class Int(int):
    """An integer attribute of another type than i64, which is a plain `int`."""

    type: Type

    def __new__(cls, value: int, type_: Type = I64) -> Self:
        number = super().__new__(cls, value)
        number.type = type_
        return number


class Unit(int):
    """An attribute that is only a name. It equals True."""


UNIT = Unit(1)


class DenseArray(tuple[Any, ...]):
    """`array<i32: 1, 2>`"""

    element: Type

    def __new__(cls, items: Iterable[Any], element: Type = I64) -> Self:
        array = super().__new__(cls, items)
        array.element = element
        return array


class Opaque(str):
    """An attribute kept as text, such as `#pto.pipe<PIPE_ALL>`; `dense<...>` also has a type."""

    type: Type | None

    def __new__(cls, text: str, type_: Type | None = None) -> Self:
        attribute = super().__new__(cls, text)
        attribute.type = type_
        return attribute

    @property
    def case(self) -> str:
        """The word of an enum: `add` in `#linalg.binary_fn<add>`, or a bare `add`."""
        return self.rpartition("<")[2].removesuffix(">").strip()


class Symbol(str):
    """A reference such as `@callee`, without the `@`."""


def freeze_attributes(owner: Any, attributes: Attributes) -> None:
    """Give a frozen dataclass attributes that cannot be changed either."""
    if type(attributes) is not immutabledict:
        frozen = immutabledict(attributes) if attributes else NO_ATTRIBUTES
        object.__setattr__(owner, "attributes", frozen)
