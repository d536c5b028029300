"""A row of the table, and the rules that several dialects share."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from planner.errors import InputError
from planner.ir.ops import Op, Value
from planner.ir.types import INDEX, Type

Extents = Sequence[int | None]
Rule = Callable[[Op], None]


def _element(type_: Type) -> Type:
    return type_.scalar if type_.name in ("tensor", "vector") else type_


def _is_float(type_: Type) -> bool:
    """A device's own number formats, which we may not know, count as floats."""
    return type_.is_float or (type_.name.startswith("!") and type_.element is None)


# By its word in a signature: what a message calls a kind of type, and the test for it.
_KINDS: dict[str, tuple[str, Callable[[Type], bool]]] = {
    "any": ("a value", lambda t: True),
    "index": ("an index", lambda t: t == INDEX),
    "counter": ("an integer", lambda t: t.is_integer),
    "flag": ("one i1", lambda t: t.name == "i1"),
    "scalar": ("a scalar", lambda t: t.name not in ("tensor", "memref")),
    "int": ("integers", lambda t: _element(t).is_integer),
    "float": ("floats", lambda t: _is_float(_element(t))),
    "number": ("numbers", lambda t: _element(t).is_integer or _is_float(_element(t))),
    "bool": ("i1", lambda t: _element(t).name == "i1"),
    "tensor": ("a ranked tensor", lambda t: t.name == "tensor" and t.element is not None),
    "tile": (
        "static tensors that are not empty",
        lambda t: t.name == "tensor" and t.element is not None and bool(t.size),
    ),
    "memref": ("a ranked memref", lambda t: t.name == "memref" and t.element is not None),
    "shaped": ("a tensor or a memref", lambda t: t.name in ("tensor", "memref")),
}


def require(op: Op, holds: object, what: str) -> None:
    if not holds:
        raise InputError(f"this {op.name} {what}", op.location)


class _Values:
    """One side of a signature. Its last kind may be optional (`?`) or repeat (`*`, `+`)."""

    def __init__(self, noun: str, text: str) -> None:
        self._noun = noun
        self._kinds = [_KINDS[word.rstrip("?*+")] for word in text.split()]
        mark = text.strip()[-1:]
        self._least = len(self._kinds) - 1 if mark in ("?", "*") else len(self._kinds)
        self._most = None if mark in ("*", "+") else len(self._kinds)

    def check_count(self, op: Op, count: int) -> None:
        if count < self._least:
            bound = "" if self._least == self._most else "at least "
            require(op, False, f"needs {bound}{self._counted(self._least)}, but has {count}")
        if self._most is not None and count > self._most:
            bound = "" if self._least == self._most else "at most "
            require(op, False, f"takes {bound}{self._counted(self._most)}, but has {count}")

    def check_kinds(self, op: Op, values: Sequence[Value]) -> None:
        for position, value in enumerate(values):
            wanted, fits = self._kinds[min(position, len(self._kinds) - 1)]
            if not fits(value.type):
                require(op, False, f"needs {wanted} for %{value.name}, not {value.type}")

    def _counted(self, count: int) -> str:
        return f"{count} {self._noun}" if count == 1 else f"{count} {self._noun}s"


class Shape:
    """`signature` is `operands -> results`. Each rule may rely on it, and on the rules before."""

    def __init__(self, signature: str, *rules: Rule, regions: int | None = 0) -> None:
        operands, results = signature.split("->")
        self._operands, self._results = _Values("operand", operands), _Values("result", results)
        self._rules = rules
        self._regions = regions

    def check_counts(self, op: Op) -> None:
        self._operands.check_count(op, len(op.operands))
        self._results.check_count(op, len(op.results))
        if self._regions is not None and len(op.regions) != self._regions:
            require(op, False, "needs one region" if self._regions else "cannot have a region")

    def check_types(self, op: Op) -> None:
        self._operands.check_kinds(op, op.operands)
        self._results.check_kinds(op, op.results)
        for rule in self._rules:
            rule(op)


def agree(first: Extents, second: Extents) -> bool:
    if len(first) != len(second):
        return False
    return all(a == b or a is None or b is None for a, b in zip(first, second, strict=True))


def gives(op: Op, shape: Extents) -> None:
    """Each result has this shape."""
    for result in op.results:
        if not agree(shape, result.type.shape):
            extents = ", ".join("?" if extent is None else str(extent) for extent in shape)
            require(op, False, f"gives the shape [{extents}], not {result.type}")


def same_shapes(op: Op) -> None:
    for operand in op.operands:
        gives(op, operand.type.shape)


def same_types(op: Op) -> None:
    first, *others = (value.type for value in (*op.operands, *op.results))
    for other in others:
        if other != first:
            require(op, False, f"needs one type throughout, not {first} and {other}")


def same_elements(op: Op) -> None:
    """Of the result, and of each operand that is of the same kind of container."""
    result = op.result.type
    for operand in op.operands:
        if operand.type.name == result.name and operand.type.element != result.element:
            require(op, False, f"cannot make {result} of {operand.type}")


def same_size(op: Op) -> None:
    source, result = op.operands[0].type, op.result.type
    require(op, agree([source.size], [result.size]), f"cannot make {result} of {source}")


def of_elements(op: Op, values: Sequence[Value], container: Type) -> None:
    for value in values:
        fits = value.type == container.element
        require(op, fits, f"has {value.type} for an element of {container}")


def axis_of(op: Op, attribute: str, rank: int) -> int:
    axis = op.attributes.get(attribute)
    is_axis = isinstance(axis, int) and 0 <= axis < rank
    require(op, is_axis, f"needs its {attribute}, at least 0 and below {rank}")
    return int(op.attributes[attribute])


def body_fits(op: Op, arguments: Sequence[Type], yields: Sequence[Type], end: str) -> None:
    """Its region is one block, which takes `arguments` and gives `yields` to the op `end`."""
    block, *others = op.regions[0].blocks
    last = block.terminator
    if others or last is None or last.name != end:
        raise InputError(f"this {op.name} needs one block that ends in {end}", op.location)
    require(op, not any(x.is_terminator for x in block.ops[:-1]), "has ops after its body's end")
    for verb, wanted, found in (
        ("takes", arguments, block.arguments),
        ("yields", yields, last.operands),
    ):
        if [value.type for value in found] != list(wanted):
            require(op, False, f"needs a body that {verb} ({', '.join(map(str, wanted))})")
