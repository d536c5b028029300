"""A plan: what was chosen, what it costs, and how sure that is."""

from __future__ import annotations

import os
import pickle
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from planner.costs import CostTable
from planner.errors import Notice
from planner.ir import Kernel
from planner.options import Costs, Options
from planner.pipeline.basis import Basis, propose
from planner.pipeline.choosing import imposed
from planner.pipeline.plain import JSON_FORMAT, plain
from planner.pipeline.records import FunctionPlan
from planner.pipeline.recovery import recover
from planner.pipeline.request import options_for
from planner.pipeline.stored import Stored
from planner.pipeline.summary import Solved
from planner.pipeline.tuning import fastest
from planner.solver import Solution
from planner.text import write_whole

if TYPE_CHECKING:
    import networkx as nx

# Candidates compare by identity, so all threads must see one copy of them.
_UNPACKING = threading.RLock()


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """`cost`, `bound` and `status` are over all functions; `functions` has each."""

    functions: tuple[FunctionPlan, ...]
    warnings: tuple[Notice, ...]
    _packed: Solved | Stored | bytes

    def __reduce__(self) -> tuple[Any, ...]:
        """The analysis stays packed until it is used, so that collecting a batch costs little."""
        packed = self._packed if isinstance(self._packed, bytes) else pickle.dumps(self._packed)
        return Plan, (self.functions, self.warnings, packed)

    @property
    def _content(self) -> Solved | Stored:
        with _UNPACKING:
            content = (
                pickle.loads(self._packed) if isinstance(self._packed, bytes) else self._packed
            )
            object.__setattr__(self, "_packed", content)
        return content

    @cached_property
    def _solved(self) -> Solved:
        """A stored plan has no candidates; only a study needs today's that are most like it."""
        content = self._content
        if isinstance(content, Solved):
            return content
        return recover(propose(content.kernel, content.options), content.functions)

    @property
    def _options(self) -> Options:
        return self._content.options

    @property
    def _basis(self) -> Basis:
        with _UNPACKING:
            return self._solved.basis

    @property
    def _solution(self) -> Solution:
        with _UNPACKING:
            return self._solved.solution

    def __repr__(self) -> str:
        return f"<{self.status} plan for {self.kernel.source.name}, cost {self.cost:g}>"

    @property
    def kernel(self) -> Kernel:
        return self._content.kernel

    @property
    def table(self) -> CostTable:
        """The cost table, with any `set` applied."""
        return self._options.table

    @property
    def cost(self) -> float:
        return sum(function.cost for function in self.functions)

    @property
    def bound(self) -> float:
        return sum(function.bound for function in self.functions)

    @property
    def status(self) -> str:
        """`optimal` (proved, among the candidates offered) or `feasible`."""
        return "optimal" if all(f.status == "optimal" for f in self.functions) else "feasible"

    @cached_property
    def graph(self) -> nx.DiGraph[str]:
        """`kernel.graph`, with each value's layout, each step's lowering, and the conversions."""
        from planner.pipeline.graphs import plan_graph

        return plan_graph(self._basis, self._solution)

    def emit(self, *, form: str | None = None, offset_types: bool | None = None) -> str:
        """The code. The keywords spell the same choices otherwise than the plan's options do."""
        given = {"form": form, "offset_types": offset_types}
        changes = {name: value for name, value in given.items() if value is not None}
        options = options_for(self.kernel, changes, self._options) if changes else self._options
        if options.shapes_alike(self._options):
            return self._content.emit()
        return recover(propose(self.kernel, options), self.functions).emit()

    def replan(self, **changes: Any) -> Plan:
        """As `planner.plan` with this plan's keywords, but for `changes`.

        The analysis is kept unless the changes bear on it. Prices and `forbid` do so only if
        they bring in a way that the old prices had ruled out.
        """
        started, content = time.monotonic(), self._content
        options = options_for(self.kernel, changes, content.options)
        known = content.basis if isinstance(content, Solved) else None
        return plan_of(fastest(self.kernel, options, started, known))

    def reprice(self, costs: Costs | None = None, set: Mapping[str, float] | None = None) -> Plan:
        """These same choices under another table, or under this one with entries set."""
        started, content = time.monotonic(), self._content
        changes = {"costs": self.table if costs is None else costs, "set": set}
        options = options_for(self.kernel, changes, self._options)
        if options.table == self.table:
            return self
        if isinstance(content, Solved) and not options.shapes_alike(self._options):
            # The candidates were proposed for another machine, so only the choices are kept.
            content = Stored(self.kernel, self._options, self.functions, self.warnings, self.emit())
        if isinstance(content, Stored):
            return plan_of(content.repriced(options))
        basis = Basis(self.kernel, options, content.basis.proposal)
        return plan_of(imposed(basis, [piece.chosen for piece in content.solution.pieces], started))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plan as JSON, for `planner.load_plan`."""
        from planner.pipeline.plan_file import plan_text

        stored = Stored(self.kernel, self._options, self.functions, self.warnings, self.emit())
        write_whole(path, plan_text(stored, self.to_json()))

    def to_json(self) -> dict[str, Any]:
        return {
            "format": JSON_FORMAT,
            "target": self.kernel.target,
            "costs": self.table.name,
            "status": self.status,
            "cost": self.cost,
            "bound": self.bound,
            "functions": plain(self.functions),
        }


def plan_of(content: Solved | Stored) -> Plan:
    return Plan(content.functions, content.warnings, content)
