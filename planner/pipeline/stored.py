"""A plan as it comes from a file: its code and its instructions, and none of today's candidates."""

from __future__ import annotations

from dataclasses import dataclass, replace

from immutabledict import immutabledict

from planner.costs.table import names
from planner.errors import NoPlanError, Notice
from planner.ir import Block, Kernel
from planner.options import Options
from planner.pipeline.records import FunctionPlan, charges
from planner.pipeline.terms import forbidden
from planner.solver import Candidate, Prices


@dataclass(frozen=True, eq=False)
class Stored:
    kernel: Kernel
    options: Options
    functions: tuple[FunctionPlan, ...]
    warnings: tuple[Notice, ...]
    code: str

    def emit(self) -> str:
        return self.code

    def check_allowed(self) -> None:
        used = {i for f in self.functions for charge in charges(f) for i in charge.instructions}
        for word, text in forbidden(self.options).items():
            if any(names(word, instruction.name, instruction.tags) for instruction in used):
                raise NoPlanError(f"this plan is not legal, given {text}")

    def repriced(self, options: Options) -> Stored:
        functions = tuple(_repriced(function, options) for function in self.functions)
        stored = replace(self, options=options, functions=functions)
        stored.check_allowed()
        return stored


def _repriced(function: FunctionPlan, options: Options) -> FunctionPlan:
    """Each charge stands in for the candidate that it came from, so that `Prices` does the sums."""
    paid = charges(function)
    blocks = {(charge.block, charge.runs): Block() for charge in paid}
    prices = Prices(options.table, {block: runs for (_, runs), block in blocks.items()})
    stand_ins = [Candidate("", blocks[c.block, c.runs], instructions=c.instructions) for c in paid]
    costs = map(prices.alone, stand_ins)
    steps = tuple(replace(step, cost=next(costs)) for step in function.steps)
    conversions = tuple(replace(change, cost=next(costs)) for change in function.conversions)
    cost = prices.cost(stand_ins) + function.surcharge
    return replace(
        function,
        status="feasible" if cost else "optimal",
        cost=cost,
        bound=0.0,
        steps=steps,
        conversions=conversions,
        loads=immutabledict(prices.totals(stand_ins)),
    )
