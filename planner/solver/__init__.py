"""Picks the cheapest set of candidates that computes a kernel. It knows no hardware."""

from planner.solver.part import Infeasible
from planner.solver.pricing import Prices
from planner.solver.problem import Candidate, Conversion, Form, Problem, Restrictions
from planner.solver.solve import Solution, solve

__all__ = [
    "Candidate",
    "Conversion",
    "Form",
    "Infeasible",
    "Prices",
    "Problem",
    "Restrictions",
    "Solution",
    "solve",
]
