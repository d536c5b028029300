"""What every target provides, and what it is told."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from planner.costs import CostTable
from planner.errors import Notice
from planner.ir import Function, Kernel, Op, Value
from planner.solver import Candidate, Problem

ELIDED = "(fused)"
"""The layout that a fused candidate reports for a value that it never materialises."""


@dataclass(frozen=True)
class Options:
    """The options that change which candidates exist, or how often they run. None is a price.

    `wanted` are the (value name, layout) pairs that pins and preferences mention: a target offers
    them wherever they are legal. `freed` are keys of `Proposal.written` whose layout is to be the
    planner's choice after all: studies ask what that would save, and never emit the result.
    """

    function: str | None = None
    assume: tuple[str, ...] = ()
    assume_aligned: bool = False
    trips: Mapping[str, float] = field(default_factory=dict)
    wanted: tuple[tuple[str, str], ...] = ()
    precision: str = "keep"
    stagger: tuple[int, ...] | None = None
    parallel_scatter: bool = False
    freed: frozenset[Value] = frozenset()


class Rejection(NamedTuple):
    """An illegal candidate, kept for `explain`. `promises` are `--assume`s that would allow it."""

    op: Op
    lowering: str
    reason: str
    promises: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Proposal:
    """Every legal way to compute some functions, whatever the cost table. It can be pickled.

    `written` are the layouts that the source fixes, at its boundary too; the candidates already
    keep them. `guesses` are the weights that are not proved, and `detail` is whatever else the
    target needs to emit.
    """

    functions: tuple[Function, ...]
    problem: Problem
    rejections: Sequence[Rejection] = ()
    written: Mapping[Value, str] = field(default_factory=dict)
    guesses: Mapping[Function, Sequence[str]] = field(default_factory=dict)
    warnings: Sequence[Notice] = ()
    detail: Any = None


@dataclass(frozen=True)
class Review:
    """What a target has to say of a finished plan. `facts` join each function's JSON."""

    warnings: Sequence[Notice] = ()
    facts: Mapping[Function, Mapping[str, Any]] = field(default_factory=dict)


class Lanes(NamedTuple):
    """A layout as a picture: for each register or stick, the element in each lane (or None)."""

    row_name: str
    rows: Sequence[Sequence[int | None]]


class Padding(NamedTuple):
    """Padding that might pay, in words, and the kernel and promises that would result from it."""

    text: str
    kernel: Kernel
    promises: tuple[str, ...] = ()


class Target:
    """A target's package exports one instance as `TARGET`."""

    def default_costs(self, kernel: Kernel) -> str | CostTable:
        """A shipped table's name, or a table that the kernel itself holds."""
        raise NotImplementedError

    def propose(self, kernel: Kernel, options: Options) -> Proposal:
        raise NotImplementedError

    def emit(self, kernel: Kernel, proposal: Proposal, chosen: Sequence[Candidate]) -> str:
        """`chosen` has every candidate after those that it needs."""
        raise NotImplementedError

    def layout_label(self, proposal: Proposal, value: Value, text: str) -> str:
        """The spelling that candidates use for a layout that the user typed; InputError if none."""
        return text

    def review(self, kernel: Kernel, proposal: Proposal, chosen: Sequence[Candidate]) -> Review:
        return Review()

    def lanes(self, proposal: Proposal, value: Value, label: str) -> Lanes | None:
        """None where a layout has no lanes to draw."""
        return None

    def paddings(self, kernel: Kernel, proposal: Proposal) -> Iterable[Padding]:
        """`explain` plans each, and advises those that save something."""
        return ()
