"""The only module that talks to OR-Tools: 0-1 variables and linear rows in, values out.

It uses the layer under `cp_model`, whose own import of pandas would add 0.45 s to every command.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Terms = Mapping[int, int]
_UNBOUNDED = 1 << 62

# The relaxation is nearly exact, so the LP does the work and the rest only delays it: 100 ops are
# proved in 0.1 s with these settings, and not in 17 s with the defaults. One worker and a budget
# of deterministic work make the result repeat.
_SETTINGS = """
    num_workers: 1  linearization_level: 2  cp_model_presolve: false  cp_model_probing_level: 0
    symmetry_level: 0  add_lp_constraints_lazily: false  catch_sigint_signal: false
"""


@dataclass(frozen=True)
class Answer:
    """`values` is None if no solution was found; `proved` then means that there is none."""

    values: Sequence[int] | None
    bound: float
    proved: bool


class LinearModel:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._variables = 0

    def variable(self, high: int = 1) -> int:
        self._lines.append(f"variables{{domain:[0,{high}]}}")
        self._variables += 1
        return self._variables - 1

    def row(self, terms: Terms, low: int = -_UNBOUNDED, high: int = _UNBOUNDED) -> None:
        self._lines.append(f"constraints{{linear{{{_linear(terms)} domain:[{low},{high}]}}}}")

    def minimize(
        self, objective: Terms, hint: Sequence[int] | None, work: float, seconds: float | None
    ) -> Answer:
        """`work` is deterministic time; without a finite one the first solution ends the search."""
        from ortools.sat.python import cp_model_helper as sat

        lines = [*self._lines, f"objective{{{_linear(objective)}}}"]
        if hint is not None:
            lines.append(f"solution_hint{{vars:{list(range(len(hint)))} values:{list(hint)}}}")
        model, parameters = sat.CpModelProto(), sat.SatParameters()
        model.parse_text_format("\n".join(lines))
        parameters.parse_text_format(_SETTINGS)
        parameters.max_deterministic_time = work
        parameters.stop_after_first_solution = work == float("inf")
        if seconds is not None:
            parameters.max_time_in_seconds = seconds
        solver = sat.SolveWrapper()
        solver.set_parameters(parameters)
        response = _interruptibly(solver, model)
        status = sat.CpSolverStatus
        if response.status == status.MODEL_INVALID:
            raise ValueError(f"invalid model: {response.solution_info}")
        found = response.status in (status.OPTIMAL, status.FEASIBLE)
        proved = response.status in (status.OPTIMAL, status.INFEASIBLE)
        values = list(response.solution) if found else None
        return Answer(values, max(0.0, response.best_objective_bound), proved)


def _linear(terms: Terms) -> str:
    return f"vars:{list(terms)} coeffs:{list(terms.values())}"


def _interruptibly(solver: Any, model: Any) -> Any:
    """Search on another thread, so that this one can take a Ctrl-C and stop it."""
    responses = []
    worker = threading.Thread(target=lambda: responses.append(solver.solve(model)), daemon=True)
    worker.start()
    try:
        worker.join()
    except BaseException:
        solver.stop_search()
        worker.join()
        raise
    return responses[0]
