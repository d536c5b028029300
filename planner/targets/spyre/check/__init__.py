"""Spyre: a machine that runs KTIR and Triton IR on sticks, and the logical meaning of graphs."""

from planner.targets.spyre.check.running import run
from planner.targets.spyre.check.verifying import verify

__all__ = ["run", "verify"]
