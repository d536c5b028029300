"""A plan: what was chosen, what it costs, and how sure that is."""

from __future__ import annotations

import os
import pickle
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from planner.costs import CostTable
from planner.errors import Notice
from planner.ir import Kernel
from planner.options import Costs, Options
from planner.pipeline.plain import JSON_FORMAT, members, plain
from planner.solver import Prices, Restrictions, Solution
from planner.targets.base import AnyProposal
from planner.targets.registry import target_named
from planner.text import write_whole

_UNPACKING = threading.Lock()


@dataclass(frozen=True)
class PlannedValue:
    name: str
    dtype: str | None
    shape: tuple[int | None, ...]
    layout: str


@dataclass(frozen=True)
class Step:
    """One op's lowering. `cost` is what it would take alone, times how often it runs.

    `origin` names what the op came from, where the kernel was itself translated.
    """

    value: str
    op: str
    lowering: str
    instructions: tuple[str, ...]
    cost: float
    line: int | None = None
    origin: str | None = None


@dataclass(frozen=True)
class PlannedConversion:
    value: str
    source: str
    destination: str
    before: str | None
    cost: float
    instructions: tuple[str, ...] = ()
    origin: str | None = None

    def to_json(self) -> dict[str, Any]:
        keys = {"source": "from", "destination": "to"}
        return {keys.get(key, key): value for key, value in members(self).items()}


@dataclass(frozen=True)
class FunctionPlan:
    """`loads` is each unit's total time. `notes` has the guesses made, and advice.

    `surcharge` is the part of `cost` that the call's extra prices add.
    """

    name: str
    status: str
    cost: float
    bound: float
    seconds: float
    values: tuple[PlannedValue, ...]
    steps: tuple[Step, ...]
    conversions: tuple[PlannedConversion, ...]
    loads: Mapping[str, float]
    notes: tuple[str, ...]
    facts: Mapping[str, Any]
    surcharge: float

    @property
    def busiest_unit(self) -> str:
        return max(self.loads, key=lambda unit: self.loads[unit])

    def to_json(self) -> dict[str, Any]:
        document = members(self)
        facts = document.pop("facts")
        return {**document, "busiest_unit": self.busiest_unit, **facts}


@dataclass(frozen=True, eq=False)
class Basis:
    """Everything that a plan was chosen from, so that it can be chosen again on other terms."""

    kernel: Kernel
    options: Options
    proposal: AnyProposal
    restrictions: Restrictions = field(default_factory=Restrictions)

    def prices(self) -> Prices:
        return Prices(self.options.table, self.proposal.problem.weights)


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """`cost`, `bound` and `status` are over all functions; `functions` has each."""

    functions: tuple[FunctionPlan, ...]
    warnings: tuple[Notice, ...]
    _parts: tuple[Basis, Solution] | bytes

    def __reduce__(self) -> tuple[Any, ...]:
        """The analysis stays packed until it is used, so that collecting a batch costs little."""
        packed = self._parts if isinstance(self._parts, bytes) else pickle.dumps(self._parts)
        return Plan, (self.functions, self.warnings, packed)

    def _unpacked(self) -> tuple[Basis, Solution]:
        with _UNPACKING:  # Candidates compare by identity, so all threads must see one copy.
            parts = pickle.loads(self._parts) if isinstance(self._parts, bytes) else self._parts
            object.__setattr__(self, "_parts", parts)
        return parts

    @property
    def _basis(self) -> Basis:
        return self._unpacked()[0]

    @property
    def _solution(self) -> Solution:
        return self._unpacked()[1]

    def __repr__(self) -> str:
        return f"<{self.status} plan for {self.kernel.source.name}, cost {self.cost:g}>"

    @property
    def kernel(self) -> Kernel:
        return self._basis.kernel

    @property
    def table(self) -> CostTable:
        """The cost table, with any `set` applied."""
        return self._basis.options.table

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

    def emit(self) -> str:
        target = target_named(self.kernel.target)
        return target.emit(self.kernel, self._basis.proposal, self._solution.chosen)

    def replan(self, **changes: Any) -> Plan:
        """As `planner.plan` with this plan's keywords, but for `changes`.

        The analysis is kept unless the changes bear on it, as prices and `forbid` do not.
        """
        from planner.pipeline.planning import replan

        return replan(self, changes)

    def reprice(self, costs: Costs | None = None, set: Mapping[str, float] | None = None) -> Plan:
        """These same choices under another table, or under this one with entries set."""
        from planner.pipeline.planning import reprice

        return reprice(self, costs, set)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plan as JSON, for `planner.load_plan`."""
        from planner.pipeline.saving import saved_text

        write_whole(path, saved_text(self))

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
