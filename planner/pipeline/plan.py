"""A plan: what was chosen, what it costs, and how sure that is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from planner.costs import CostTable
from planner.errors import Notice
from planner.graph import Kernel
from planner.solver import Restrictions, Solution
from planner.targets import target_named
from planner.targets.base import Options, Proposal

PLAN_FORMAT = 1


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
        return {keys.get(key, key): value for key, value in asdict(self).items()}


@dataclass(frozen=True)
class FunctionPlan:
    """`loads` is each unit's total time. `notes` has the guesses made, and advice."""

    name: str
    status: str
    cost: float
    bound: float
    seconds: float
    values: tuple[PlannedValue, ...]
    steps: tuple[Step, ...]
    conversions: tuple[PlannedConversion, ...]
    loads: Mapping[str, float]
    notes: tuple[str, ...] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)

    @property
    def busiest_unit(self) -> str:
        return max(self.loads, key=lambda unit: self.loads[unit])

    def to_json(self) -> dict[str, Any]:
        members = asdict(self)
        members["conversions"] = [conversion.to_json() for conversion in self.conversions]
        del members["facts"]
        return {**members, "busiest_unit": self.busiest_unit, **self.facts}


@dataclass(frozen=True, eq=False)
class Basis:
    """Everything that a plan was chosen from, so that it can be chosen again on other terms."""

    kernel: Kernel
    options: Options
    proposal: Proposal
    table: CostTable
    pins: Mapping[str, str]
    preferences: Mapping[str, str]
    forbid: tuple[str, ...]
    restrictions: Restrictions = field(default_factory=Restrictions)


@dataclass(frozen=True, eq=False)
class Plan:
    """`cost`, `bound` and `status` are over all functions; `functions` has each."""

    functions: tuple[FunctionPlan, ...]
    warnings: tuple[Notice, ...]
    _basis: Basis = field(repr=False)
    _solution: Solution = field(repr=False)

    @property
    def kernel(self) -> Kernel:
        return self._basis.kernel

    @property
    def cost(self) -> float:
        return sum(function.cost for function in self.functions)

    @property
    def bound(self) -> float:
        return sum(function.bound for function in self.functions)

    @property
    def status(self) -> str:
        """`optimal` (proved, among the candidates offered) or `feasible`."""
        return "optimal" if self._solution.optimal else "feasible"

    def emit(self) -> str:
        target = target_named(self.kernel.target)
        return target.emit(self.kernel, self._basis.proposal, self._solution.chosen)

    def to_json(self) -> dict[str, Any]:
        return {
            "format": PLAN_FORMAT,
            "target": self.kernel.target,
            "costs": self._basis.table.name,
            "status": self.status,
            "cost": self.cost,
            "bound": self.bound,
            "functions": [function.to_json() for function in self.functions],
        }
