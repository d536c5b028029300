"""What a custom form is written with: names, types, attributes and regions as text."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Protocol

from planner.ir.attributes import Attributes, DenseArray, Int, Opaque, Symbol, Unit
from planner.ir.numbers import Float, literal
from planner.ir.ops import Op, Region, Value
from planner.ir.text.strings import identifier, quoted
from planner.ir.types import F64, Type


class Writer(Protocol):
    def name(self, value: Value) -> str:
        """With its `%`."""

    def names(self, values: Iterable[Value]) -> str: ...

    def region(self, region: Region, *, declared: bool = False) -> str:
        """With its braces. If the op's own text has `declared` its arguments, it has no label."""


Form = str | Callable[[Writer, Op], str]
"""What follows an op's name in its custom form: a function, or a format as in MLIR's ODS.

    "$0[$1...] attr-dict : type($0) -> type(results)"

`$0` is an operand, `$1...` all from that one on, and `$name` an attribute. `attr-dict` has the
attributes that the format does not name, and `region` is the first region.
"""


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def types(values: Iterable[Value]) -> str:
    return ", ".join([value.type.text for value in values])


def joined(*parts: str) -> str:
    """The parts that are not empty, with a space between them."""
    return " ".join(filter(None, parts))


def attribute_text(attribute: Any) -> str:
    if type(attribute) is str:  # The most common by far, and else one of the last to match.
        return quoted(attribute)
    match attribute:
        case bool():
            return "true" if attribute else "false"
        case Unit():
            return "unit"
        case Int() | Float():
            return _typed(literal(attribute, attribute.type), attribute.type)
        case float():
            return literal(attribute, F64)
        case Opaque():
            return _typed(attribute, attribute.type)
        case Symbol():
            return f"@{identifier(attribute)}"
        case str():
            return quoted(attribute)
        case DenseArray():
            items = listed(literal(item, attribute.element) for item in attribute)
            return f"array<{attribute.element}{': ' if items else ''}{items}>"
        case tuple() | list():
            return f"[{listed(map(attribute_text, attribute))}]"
        case Mapping():
            return dictionary(attribute) or "{}"
    return str(attribute)


def _typed(text: str, type_: Type | None) -> str:
    return text if type_ is None or type_.bits == 1 else f"{text} : {type_}"


def dictionary(attributes: Attributes, without: Collection[str] = ()) -> str:
    """Empty if it would have no entry."""
    if not attributes:
        return ""
    entries = [
        identifier(key)
        if isinstance(value, Unit)
        else f"{identifier(key)} = {attribute_text(value)}"
        for key, value in attributes.items()
        if key not in without
    ]
    return f"{{{listed(entries)}}}" if entries else ""
