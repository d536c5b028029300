"""What a kernel says, apart from its comments, its white space and where its parts stand."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from planner.errors import Location
from planner.ir.kernel import Kernel
from planner.ir.numbers import Float, literal
from planner.ir.ops import Op, Region, Value


def outline(kernel: Kernel) -> list[Any]:
    """Plain data, equal for two texts of one kernel."""
    parts: list[Any] = [kernel.target]
    for function in kernel.functions:
        parts += [function.name, function.module, _plain(function.attributes)]
    for region in [kernel.file] if kernel.file else [f.body for f in kernel.functions]:
        parts += _region(region)
    return parts


def _region(region: Region) -> Iterator[Any]:
    for block in region.blocks:
        yield block.label, _defined(block.arguments), len(block.ops)
        for op in block.ops:
            yield from _op(op)


def _op(op: Op) -> Iterator[Any]:
    if not str(op.attributes.get("definition")).startswith("loc("):
        yield op.name, _plain(op.operands), _defined(op.results), _plain(op.attributes)
    if op.spelling is not None:
        yield _plain((op.spelling.words, op.spelling.clauses))
    yield _plain(op.successors), len(op.regions)
    for region in op.regions:
        yield from _region(region)


def _defined(values: Iterable[Value]) -> list[Any]:
    return [(value.name, value.type, _plain(value.attributes)) for value in values]


def _plain(attribute: Any) -> Any:
    match attribute:
        case Value() | Op():
            return attribute.name
        case Location():
            return None
        case Float():
            return literal(attribute, attribute.type)
        case Mapping():  # An `origin` is a place in another source.
            return {key: _plain(item) for key, item in attribute.items() if key != "origin"}
        case tuple() | list():
            return [_plain(item) for item in attribute]
    return repr(attribute)
