"""What both kinds of input are reduced to: sites, each one way to do an op in several layouts."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from planner.costs import Instruction
from planner.errors import Notice
from planner.ir import Block, Function, Op, Value
from planner.targets.base import Rejection
from planner.targets.spyre.fusion.recipes import Recipe
from planner.targets.spyre.fusion.selection import Selection
from planner.targets.spyre.fusion.terms import Terms
from planner.targets.spyre.layouts.names import Layout
from planner.targets.spyre.rules.spaces import Space, Way
from planner.targets.spyre.shapes import extents


@dataclass(frozen=True, eq=False)
class Site:
    """Sites of one `choice` exclude each other. One with an `op` is a step of the plan.

    `traffic` names the entry that prices the bytes it reads and writes, and `work` is the rest of
    its price. `slots` are where each operand is written in the source. `scalars` are planned
    scalars that it reads; a site that gives one has no ways.
    """

    lowering: str
    choice: Hashable
    block: Block
    op: Op | None = None
    operands: tuple[Value, ...] = ()
    results: tuple[Value, ...] = ()
    ways: tuple[Way, ...] = ()
    traffic: str | None = None
    work: tuple[Instruction, ...] = ()
    selection: Selection | None = None
    space: Space | None = None
    slots: tuple[tuple[Op, int], ...] = ()
    scalars: tuple[Value, ...] = ()
    is_join: bool = False
    is_implicit: bool = False
    warning: Notice | None = None
    detail: Any = None


@dataclass
class Outline:
    """One function's sites, each after those that give its operands (joins aside).

    A choice that is `optional` is taken only if something needs its result. `hinted` are the
    arrangements that MLIR text asks for.
    """

    terms: Terms
    sites: list[Site] = field(default_factory=list)
    optional: set[Hashable] = field(default_factory=set)
    written: dict[Value, Layout] = field(default_factory=dict)
    rejections: list[Rejection] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    hinted: set[str] = field(default_factory=set)

    @property
    def function(self) -> Function:
        return self.terms.function

    def legal(self, op: Op, lowering: str, offered: Iterable[Way | str]) -> tuple[Way, ...]:
        """The ways that a rule offers; its refusals are kept for `explain`."""
        offered = list(dict.fromkeys(offered))
        self.rejections += [Rejection(op, lowering, x) for x in offered if isinstance(x, str)]
        return tuple(way for way in offered if isinstance(way, Way))

    def absorb(self, selection: Selection) -> None:
        """What a fusion stands for need not be computed, unless another reader needs it."""
        users, terms = self.function.users, self.terms.of
        for op in selection.absorbed:
            if all(reader.results and reader.result in terms for reader in users[op.result]):
                self.optional.update(op.walk())


def origin(value: Value) -> Value:
    """The source's own value, where a site uses a stand-in that knows more about its lanes."""
    source: Value = value.attributes.get("stands_for", value)
    return source


def per_element(instructions: Sequence[Instruction], count: float) -> tuple[Instruction, ...]:
    return tuple(instruction._replace(amount=count) for instruction in instructions)


def elements(value: Value) -> int:
    return math.prod(extent or 1 for extent in extents(value))


def scheduler_warning(op: Op, recipe: Recipe) -> Notice | None:
    if not recipe.rejected:
        return None
    names = " and ".join(dict.fromkeys(recipe.rejected))
    message = f"Spyre's scheduler will reject {names}, and no intrinsic replaces it here"
    return Notice(
        message, op.location, "it is left in place; compute it on the host, or respell it"
    )
