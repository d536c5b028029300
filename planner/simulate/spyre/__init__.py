"""Spyre: a machine that runs KTIR and Triton IR on sticks, and the logical meaning of graphs."""

from planner.simulate.spyre.running import run
from planner.simulate.spyre.verifying import verify

__all__ = ["run", "verify"]
