"""A load or store mode, as the `[machine]` section of a cost table describes it.

    E2B_B16 = { width = 2, lanes = "i // 16", alignment = 16 }

Lane `i` of the register is then element `i // 16` of the 2-byte elements at the address. The map
runs from lane to element because a load may put one element in many lanes.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import lru_cache

from planner.errors import InputError

REGISTER_BYTES = 256
BLOCK_BYTES = 32
LARGEST_FOOTPRINT = 8 * REGISTER_BYTES
_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}
_FORMULAS = "write a formula of i, with whole numbers, brackets and + - * // % & | ^"


@dataclass(frozen=True)
class Mode:
    """`lanes` has a formula for each register, and `elements` their values.

    Without a `width`, the formula counts bytes and the mode moves any type. A lane is `spread`
    times as wide as an element: a load extends with zeros, and a store keeps the low bytes.
    A store may move only the first `count` lanes, and one that is not `masked` writes them all.
    """

    lanes: tuple[str, ...] = field(compare=False)
    width: int | None = None
    spread: int = 1
    alignment: int = BLOCK_BYTES
    footprint: int | None = None
    count: int | None = None
    masked: bool = True
    elements: tuple[tuple[int, ...], ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        most = REGISTER_BYTES // ((self.width or 1) * self.spread)
        if (self.count or 0) > most:
            raise InputError(f"a register has only {most} lanes, not {self.count}")
        elements = tuple(_values(formula, self.count or most) for formula in self.lanes)
        object.__setattr__(self, "elements", elements)
        if min(map(min, elements)) < 0:
            raise InputError("a lane lies before the address")
        room = self.footprint or LARGEST_FOOTPRINT
        if self.reach > room:
            raise InputError(f"the lanes reach {self.reach} bytes; the footprint is at most {room}")

    @property
    def reach(self) -> int:
        """The bytes from the address to the end of the last element."""
        return (max(map(max, self.elements)) + 1) * (self.width or 1)

    def written(self) -> dict[str, object]:
        """As a table has it, without what goes without saying."""
        given = (f.name for f in fields(self) if f.init and getattr(self, f.name) != f.default)
        lanes = self.lanes[0] if len(self.lanes) == 1 else list(self.lanes)
        return {name: getattr(self, name) for name in given} | {"lanes": lanes}


@lru_cache(maxsize=256)
def _values(formula: str, count: int) -> tuple[int, ...]:
    try:
        return tuple(_evaluated(ast.parse(formula.strip(), mode="eval").body, count))
    except (SyntaxError, ValueError):
        raise InputError(f'the lanes "{formula}" cannot be read', hint=_FORMULAS) from None
    except ZeroDivisionError:
        raise InputError(f'the lanes "{formula}" divide by zero') from None


def _evaluated(node: ast.expr, count: int) -> list[int]:
    """For each lane."""
    match node:
        case ast.Name(id="i"):
            return list(range(count))
        case ast.Constant(value=int(number)):
            return [int(number)] * count
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            operands = _evaluated(left, count), _evaluated(right, count)
            return list(map(_OPERATORS[type(op)], *operands))
    raise ValueError(node)
