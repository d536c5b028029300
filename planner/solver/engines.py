"""The only module that talks to OR-Tools: a program goes in, and plain numbers come out.

It uses the layers under `cp_model` and `model_builder`, whose own import of pandas would add 0.45 s
to every command. Each engine runs on one thread to a budget of deterministic work, so that its
answer repeats; a `deadline`, on `time.monotonic()`, is only for the user's time limit.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from planner.solver.program import Floats, Held, Integers, Program

Result = TypeVar("Result")
_UNBOUNDED = 1 << 62

# The relaxation is nearly exact, so the LP does the work and the rest only delays it: 100 ops are
# proved in 0.1 s with these settings, and not in 17 s with the defaults.
_CP_SAT = """
    num_workers: 1  linearization_level: 2  cp_model_presolve: false  cp_model_probing_level: 0
    symmetry_level: 0  add_lp_constraints_lazily: false  catch_sigint_signal: false
"""
# Presolve costs more than it saves, at every size measured. The program comes scaled.
_GLOP = """
    use_dual_simplex: true  use_preprocessing: false  use_scaling: false
    max_number_of_iterations: {pivots}
"""
_PIVOTS_PER_ROW = 20
_LARGEST_COST = 1e4


class Whole(NamedTuple):
    """`values` is None if no solution was found. `bound` is infinite if there is none."""

    values: Integers | None
    bound: float


class Fractional(NamedTuple):
    """An optimum of the relaxation, and what one more of each row's limit would save."""

    values: Floats
    duals: Floats


class Failure(Enum):
    """Why there is no optimum."""

    INFEASIBLE = auto()
    UNKNOWN = auto()


def branch_and_bound(
    program: Program, rates: Integers, below: int, work: float, deadline: float
) -> Whole:
    """The cheapest solution that costs less than `below`, by CP-SAT."""
    from ortools.sat.python import cp_model_helper as sat

    columns, factors = program.columns.tolist(), program.factors.tolist()
    lines = [f"variables{{domain:[0,{high}]}}" for high in program.highs.tolist()]
    starts = np.searchsorted(program.rows, np.arange(len(program.limits) + 1)).tolist()
    for (start, end), limit in zip(pairwise(starts), program.limits.tolist(), strict=True):
        terms = f"vars:{columns[start:end]} coeffs:{factors[start:end]}"
        lines.append(f"constraints{{linear{{{terms} domain:[-{_UNBOUNDED},{limit}]}}}}")
    (priced,) = np.nonzero(rates)
    if len(priced):
        terms = f"vars:{priced.tolist()} coeffs:{rates[priced].tolist()}"
        lines.append(f"objective{{{terms} domain:[0,{below - 1}]}}")
    model, parameters = sat.CpModelProto(), sat.SatParameters()
    model.parse_text_format("\n".join(lines))
    parameters.parse_text_format(_CP_SAT)
    parameters.max_deterministic_time = work
    parameters.max_time_in_seconds = max(0.0, deadline - time.monotonic())
    solver: Any = sat.SolveWrapper()
    solver.set_parameters(parameters)
    response = _interruptibly(lambda: solver.solve(model), solver.stop_search)
    status = sat.CpSolverStatus
    if response.status == status.MODEL_INVALID:
        raise ValueError(f"invalid model: {response.solution_info}")
    if response.status == status.INFEASIBLE:
        return Whole(None, math.inf)
    found = response.status in (status.OPTIMAL, status.FEASIBLE)
    values = np.array(list(response.solution), np.int64) if found else None
    return Whole(values, response.best_objective_bound)


def simplex(program: Program, rates: Floats, deadline: float) -> Fractional | None:
    """By Glop. None if it finds no optimum: there is none, time is up, or the numbers defeat it."""
    from ortools.linear_solver.python import model_builder_helper as lp

    scaled = _Scaled(program, rates)
    solver = lp.ModelSolverHelper("glop")
    solver.set_solver_specific_parameters(_glop_parameters(program))
    if deadline < math.inf:
        solver.set_time_limit_in_seconds(max(deadline - time.monotonic(), 1e-3))
    _interruptibly(lambda: solver.solve(scaled.model), solver.interrupt_solve)
    if solver.status() != lp.SolveStatus.OPTIMAL:
        return None
    return scaled.restored(solver.variable_values(), solver.dual_values())


class WarmSimplex:
    """Glop on one small program, with other columns held each time. It starts from its last basis.

    A solve takes milliseconds at most, so it heeds no deadline and is never interrupted.
    """

    def __init__(self, program: Program, rates: Floats) -> None:
        from ortools.linear_solver.linear_solver_pb2 import MPSolutionResponse
        from ortools.linear_solver.python.model_builder_helper import to_mpmodel_proto
        from ortools.linear_solver.pywraplp import Solver

        self._scaled = _Scaled(program, rates)
        self._response = MPSolutionResponse()
        self._held: Held = {}
        self._solver: Any = Solver.CreateSolver("GLOP")
        self._solver.SetSolverSpecificParametersAsString(_glop_parameters(program))
        model = to_mpmodel_proto(self._scaled.model)
        if fault := self._solver.LoadModelFromProto(model):
            raise ValueError(f"invalid model: {fault}")

    def solve(self, held: Held) -> Fractional | Failure:
        solver, response = self._solver, self._response
        for column in self._held.keys() - held.keys():
            solver.variable(column).SetBounds(0, 1)
        for column, value in held.items() - self._held.items():
            solver.variable(column).SetBounds(value, value)
        self._held = held
        status = solver.Solve()
        if status != solver.OPTIMAL:
            return Failure.INFEASIBLE if status == solver.INFEASIBLE else Failure.UNKNOWN
        solver.FillSolutionResponseProto(response)
        values, duals = response.variable_value[:], response.dual_value[:]
        return self._scaled.restored(np.array(values, float), np.array(duals, float))


def _glop_parameters(program: Program) -> str:
    return _GLOP.format(pivots=_PIVOTS_PER_ROW * (len(program.limits) + 10))


class _Scaled:
    """Ticks span ten orders of magnitude, which Glop's tolerances do not, so all is scaled to 1."""

    def __init__(self, program: Program, rates: Floats) -> None:
        from ortools.linear_solver.python.model_builder_helper import ModelBuilderHelper

        self._spans = spans = np.maximum(program.highs, 1).astype(float)
        factors, costs = program.factors * spans[program.columns], rates * spans
        self._sizes = sizes = np.ones(len(program.limits))
        np.maximum.at(sizes, program.rows, np.abs(factors))
        self._unit = max(1.0, costs.max(initial=0) / _LARGEST_COST)
        highs = program.highs / spans

        model = ModelBuilderHelper()
        self.model, add_term = model, model.add_term_to_constraint
        columns = model.add_var_array_with_bounds(0 * highs, highs, np.zeros(len(highs), bool), "")
        model.set_objective_coefficients(columns.tolist(), (costs / self._unit).tolist())
        add_row, set_limit = model.add_linear_constraint, model.set_constraint_upper_bound
        for limit in (program.limits / sizes).tolist():
            set_limit(add_row(), limit)
        scaled = (factors / sizes[program.rows]).tolist()
        for row, column, factor in zip(
            program.rows.tolist(), program.columns.tolist(), scaled, strict=True
        ):
            add_term(row, column, factor)

    def restored(self, values: Floats, duals: Floats) -> Fractional:
        return Fractional(values * self._spans, np.maximum(-self._unit * duals / self._sizes, 0))


def _interruptibly(run: Callable[[], Result], stop: Callable[[], object]) -> Result:
    """Run on another thread, so that this one can take a Ctrl-C and stop it."""
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(run).result()
        except BaseException:
            stop()
            raise
