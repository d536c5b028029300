"""What a target is. This module is public: a target in another package needs nothing else.

A target answers four questions about a kernel, and decides nothing:

    default_costs   what does each instruction cost?
    propose         what are all the legal ways to compute it?
    emit            what is the code for the ways that the solver chose?
    checker         what does that code compute?

`examples/tiles` is a whole target in one file, and `solver/problem.py` explains candidates.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

from planner.check.base import Checker, Outcome, Trial
from planner.costs import CostTable, Instruction
from planner.costs.dominance import Claim
from planner.errors import InputError, NotCheckedError, Notice, suggest
from planner.ir import Block, Function, Kernel, Op, Value
from planner.options import Options
from planner.solver import Candidate, Conversion, Problem
from planner.targets.timer import Timer
from planner.targets.tuner import Tuner

if TYPE_CHECKING:
    from pydantic import BaseModel

    from planner.ir.document import Document

__all__ = [
    "Candidate",
    "Checker",
    "Conversion",
    "Function",
    "Instruction",
    "Op",
    "Options",
    "Outcome",
    "Problem",
    "Proposal",
    "Rejection",
    "Target",
    "Trial",
    "Value",
]

Context = TypeVar("Context")
"""What a target keeps of its analysis of a kernel, in order to emit."""
Detail = TypeVar("Detail")
"""What a target keeps with each candidate, in order to emit it."""

ELIDED = "(fused)"
"""The layout that a fused candidate reports for a value that it never materialises."""


class Rejection(NamedTuple):
    """An illegal candidate, kept for `explain`. `promises` are `--assume`s that would allow it."""

    op: Op
    lowering: str
    reason: str
    promises: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Proposal(Generic[Context, Detail]):
    """Every legal way to compute some functions. It can be pickled.

    `written` are the layouts that the source fixes, at its boundary too; the candidates already
    keep them. `guesses` are the weights that are not proved. `_claims` is not public: a shipped
    target may leave out candidates by those, as `costs/dominance.py` explains. The pipeline then
    adds the `_options` under which they held.
    """

    functions: tuple[Function, ...]
    problem: Problem[Detail]
    context: Context
    rejections: Sequence[Rejection] = ()
    written: Mapping[Value, str] = field(default_factory=dict)
    guesses: Mapping[Function, Sequence[str]] = field(default_factory=dict)
    warnings: Sequence[Notice] = ()
    _claims: Sequence[Claim] = ()
    _options: Options | None = None


AnyProposal = Proposal[Any, Any]


@dataclass(frozen=True)
class Review:
    """What a target has to say of a finished plan. `facts` join each function's JSON.

    `spills` is the code that a later tool will have to add to some blocks. It is priced on top.
    `values` are those to list, where the proposal is of a reshaped function: the source's own.
    """

    warnings: Sequence[Notice] = ()
    facts: Mapping[Function, Mapping[str, Any]] = field(default_factory=dict)
    spills: Mapping[Block, tuple[Instruction, ...]] = field(default_factory=dict)
    values: Mapping[Function, Sequence[Value]] = field(default_factory=dict)


class Lanes(NamedTuple):
    """A layout as a picture: for each register or stick, the element in each lane (or None)."""

    row_name: str
    rows: Sequence[Sequence[int | None]]


class Padding(NamedTuple):
    """Padding that might pay, in words, and the kernel and promises that would result from it."""

    text: str
    kernel: Kernel
    promises: tuple[str, ...] = ()


class Probe(NamedTuple):
    """A small kernel whose time depends on one entry. `graph` gives it at 1 or 2 times its size."""

    entry: str
    graph: Callable[[int], Mapping[str, Any]]


class Target(ABC, Generic[Context, Detail]):
    """In `emit` and `review`, `chosen` has every candidate after those that it needs."""

    options: ClassVar[frozenset[str]] = frozenset()
    """The fields of `Options` that it heeds, beyond those that the pipeline does for all.

    With "machine", it also heeds that section of the cost table."""

    @abstractmethod
    def default_costs(self, kernel: Kernel) -> str | CostTable:
        """A table, a path, or a shipped table's name."""

    @abstractmethod
    def propose(self, kernel: Kernel, options: Options) -> Proposal[Context, Detail]: ...

    @abstractmethod
    def emit(
        self,
        kernel: Kernel,
        proposal: Proposal[Context, Detail],
        chosen: Sequence[Candidate[Detail]],
    ) -> str: ...

    def checker(self) -> Checker:
        raise NotCheckedError("not checked: this target does not say what its ops compute")

    def _timer(self) -> Timer | None:
        """Its cycle-level model, if it has one. This is not public."""
        return None

    def _tuner(self) -> Tuner[Proposal[Context, Detail]] | None:
        """What it offers to the search for the fastest plan, if anything. This is not public."""
        return None

    def _in_first_format(self, candidate: Candidate[Detail]) -> Candidate[Detail]:
        """With the instructions that a saved plan of format 1 lists for it. Not public."""
        return candidate

    def _probes(self) -> Sequence[Probe]:
        """Kernels for calibration. This is not public."""
        return ()

    def graph_model(self) -> type[BaseModel] | None:
        """The shape of its JSON graphs; None if it reads none."""
        from planner.ir.plain_graph import Graph

        return Graph

    def read_graph(self, document: Document) -> Kernel:
        from planner.ir.plain_graph import read_graph

        return read_graph(document)

    def _instructions(self, table: CostTable) -> Iterable[Instruction]:
        """Those that may be named, though they have no entry of their own. This is not public."""
        return ()

    def _idle_entries(self, table: CostTable) -> Iterable[Notice]:
        """A warning for each entry that no rule offers. This is not public."""
        return ()

    def layout_label(self, proposal: Proposal[Context, Detail], value: Value, text: str) -> str:
        """The spelling that candidates use for a layout that the user typed; InputError if none."""
        candidates = proposal.problem.candidates
        known = {label for candidate in candidates for _, label in candidate.layouts}
        known |= {change.destination for c in candidates for change in c.conversions}
        alike = [text] if text in known else [x for x in known if x.lower() == text.lower()]
        if len(alike) != 1:
            raise InputError(f"the graph has no layout {text}", hint=suggest(text, sorted(known)))
        return alike[0]

    def review(
        self,
        kernel: Kernel,
        proposal: Proposal[Context, Detail],
        chosen: Sequence[Candidate[Detail]],
    ) -> Review:
        return Review()

    def lanes(self, proposal: Proposal[Context, Detail], value: Value, label: str) -> Lanes | None:
        """None where a layout has no lanes to draw."""
        return None

    def paddings(self, kernel: Kernel, proposal: Proposal[Context, Detail]) -> Iterable[Padding]:
        """`explain` plans each, and advises those that save something."""
        return ()
