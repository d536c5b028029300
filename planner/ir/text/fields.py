"""Reads one attribute of an op from wherever its custom or generic form has put it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from planner.errors import InputError
from planner.ir.dialects.view import DYNAMIC
from planner.ir.ops import Value
from planner.ir.text.header import Header


def malformed(header: Header, what: str) -> InputError:
    return InputError(f"{header.name} {what}", header.location)


def clause(header: Header, keyword: str) -> tuple[Any, ...] | None:
    return next((items for word, items in header.clauses if word == keyword), None)


def enum(attribute: str, cases: Sequence[str], header: Header) -> None:
    """The custom form has the case as its first word, and the generic form its number."""
    case = header.words[0] if header.words else header.attributes.get(attribute)
    if isinstance(case, bool):  # `true` and `false` are also predicates of `arith.cmpf`.
        case = str(case).lower()
    if isinstance(case, int) and 0 <= case < len(cases):
        case = cases[case]
    if case not in cases:
        raise malformed(header, f"has no {attribute} {case}")
    header.attributes[attribute] = str(case)


def are_integers(items: Any) -> bool:
    return isinstance(items, tuple) and all(isinstance(item, int) for item in items)


def integers(attribute: str, header: Header) -> None:
    """A list such as `dimensions = [0, 1]` or `dim(0)`."""
    items = clause(header, attribute)
    items = header.attributes.get(attribute) if items is None else items
    items = (items,) if isinstance(items, int) else items
    if not are_integers(items):
        raise malformed(header, f"lacks its {attribute}, as integers")
    header.attributes[attribute] = tuple(map(int, items or ()))


def static_lists(names: Sequence[str], header: Header) -> None:
    """The op's last lists, such as `[%i, 0] [4, 64] [1, 1]`, as `mixed_lists` reads them."""
    set_static_lists(names, [items for _, items in header.clauses[-len(names) :]], header)


def set_static_lists(
    names: Sequence[str], written: Sequence[Sequence[Any]], header: Header
) -> None:
    """`written` are the lists of the custom form."""
    if header.generic:
        lists: list[Any] = [header.attributes.get(f"static_{name}") for name in names]
    else:
        lists = [tuple(DYNAMIC if isinstance(x, Value) else x for x in items) for items in written]
    is_sound = len(lists) == len(names) and all(map(are_integers, lists))
    if not is_sound or sum(items.count(DYNAMIC) for items in lists) >= len(header.operands):
        raise malformed(header, f"needs its {', '.join(names)}")
    for name, items in zip(names, lists, strict=True):
        entries = tuple(None if item == DYNAMIC else int(item) for item in items)
        header.attributes[f"static_{name}"] = entries
    header.attributes.pop("operandSegmentSizes", None)


def first_word(attribute: str, kind: type, header: Header) -> None:
    written = header.words[0] if header.words else header.attributes.get(attribute)
    if not isinstance(written, kind):
        raise malformed(header, f"lacks its {attribute}")
    header.attributes[attribute] = written
