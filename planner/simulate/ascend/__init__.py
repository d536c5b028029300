"""Runs Ascend kernels: VMI by its logical meaning, and VPTO on bytes, as the A5 would."""

from planner.simulate.ascend.running import run
from planner.simulate.ascend.verifying import verify

__all__ = ["run", "verify"]
