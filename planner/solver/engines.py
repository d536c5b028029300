"""The only module that talks to OR-Tools: a program goes in, and plain numbers come out.

It uses the layers under `cp_model` and `mathopt`, whose own imports would add 0.5 s to every
command. Each engine runs on one thread to a budget of deterministic work, so that its answer
repeats; a `deadline`, on `time.monotonic()`, is only for the user's time limit.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from enum import Enum, auto
from functools import partial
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
_GLOP = {"use_dual_simplex": True, "use_preprocessing": False, "use_scaling": False}
_WANTED = {
    "variable_values_filter": {"skip_zero_values": True},
    "dual_values_filter": {"skip_zero_values": True},
    "reduced_costs_filter": {"filter_by_ids": True},  # No id is listed, so none comes.
}
_PIVOTS_PER_ROW = 20
_LARGEST_COST = 1e4
_TOO_SMALL_TO_INTERRUPT = 2_500  # Columns. These take milliseconds, and a thread a tenth of one.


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
    """None if Glop finds no optimum: there is none, time is up, or the numbers defeat it."""
    found = Glop(program, rates).solve({}, deadline)
    return found if isinstance(found, Fractional) else None


class Glop:
    """One relaxation, to be solved with other columns held each time, from the last basis.

    Ticks span ten orders of magnitude, which Glop's tolerances do not, so all is scaled to 1.
    """

    def __init__(self, program: Program, rates: Floats) -> None:
        from ortools.math_opt import model_pb2, parameters_pb2
        from ortools.math_opt.core.python import solver

        self._spans = spans = np.maximum(program.highs, 1).astype(float)
        factors, costs = program.factors * spans[program.columns], rates * spans
        self._sizes = sizes = np.ones(len(program.limits))
        np.maximum.at(sizes, program.rows, np.abs(factors))
        self._unit = max(1.0, costs.max(initial=0) / _LARGEST_COST)

        model, columns, rows = model_pb2.ModelProto(), len(spans), len(sizes)
        model.variables.ids.extend(range(columns))
        model.variables.lower_bounds.extend([0.0] * columns)
        model.variables.upper_bounds.extend((program.highs / spans).tolist())
        model.variables.integers.extend([False] * columns)
        model.objective.linear_coefficients.ids.extend(range(columns))
        model.objective.linear_coefficients.values.extend((costs / self._unit).tolist())
        model.linear_constraints.ids.extend(range(rows))
        model.linear_constraints.lower_bounds.extend([-math.inf] * rows)
        model.linear_constraints.upper_bounds.extend((program.limits / sizes).tolist())
        model.linear_constraint_matrix.row_ids.extend(program.rows.tolist())
        model.linear_constraint_matrix.column_ids.extend(program.columns.tolist())
        model.linear_constraint_matrix.coefficients.extend((factors / sizes[program.rows]).tolist())
        start = parameters_pb2.SolverInitializerProto()
        self._solver = solver.new(parameters_pb2.SOLVER_TYPE_GLOP, model, start)

        self._held: Held = {}
        self._parameters = parameters_pb2.SolveParametersProto(glop=_GLOP)
        self._parameters.iteration_limit = _PIVOTS_PER_ROW * (rows + 10)

    def solve(self, held: Held, deadline: float) -> Fractional | Failure:
        from ortools.math_opt import result_pb2

        if held != self._held:
            self._hold(held)
        if deadline < math.inf:
            seconds = max(deadline - time.monotonic(), 1e-3)
            self._parameters.time_limit.FromTimedelta(timedelta(seconds=seconds))
        result = self._run()
        if result.termination.reason == result_pb2.TERMINATION_REASON_INFEASIBLE:
            return Failure.INFEASIBLE
        if result.termination.reason != result_pb2.TERMINATION_REASON_OPTIMAL:
            return Failure.UNKNOWN
        solution = result.solutions[0]
        values = _dense(solution.primal_solution.variable_values, len(self._spans))
        duals = _dense(solution.dual_solution.dual_values, len(self._sizes))
        return Fractional(values * self._spans, np.maximum(-self._unit * duals / self._sizes, 0))

    def _hold(self, held: Held) -> None:
        from ortools.math_opt import model_update_pb2

        columns = sorted({*held, *self._held})
        lows = {"ids": columns, "values": [held.get(column, 0) for column in columns]}
        highs = {"ids": columns, "values": [held.get(column, 1) for column in columns]}
        bounds = {"lower_bounds": lows, "upper_bounds": highs}
        if not self._solver.update(model_update_pb2.ModelUpdateProto(variable_updates=bounds)):
            raise ValueError("Glop refuses a change of bounds")
        self._held = held

    def _run(self) -> Any:
        from ortools.math_opt import callback_pb2, model_parameters_pb2
        from ortools.util.python.pybind_solve_interrupter import PySolveInterrupter

        wanted = model_parameters_pb2.ModelSolveParametersProto(**_WANTED)
        no_events = callback_pb2.CallbackRegistrationProto()
        run = partial(self._solver.solve, self._parameters, wanted, None, no_events, None)
        if len(self._spans) <= _TOO_SMALL_TO_INTERRUPT:
            return run(None)
        interrupter = PySolveInterrupter()
        return _interruptibly(lambda: run(interrupter), interrupter.interrupt)


def _dense(sparse: Any, length: int) -> Floats:
    dense = np.zeros(length)
    dense[sparse.ids[:]] = sparse.values[:]
    return dense


def _interruptibly(run: Callable[[], Result], stop: Callable[[], object]) -> Result:
    """Run on another thread, so that this one can take a Ctrl-C and stop it."""
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(run).result()
        except BaseException:
            stop()
            raise
