"""Runs Ascend kernels: VMI by its logical meaning, and VPTO on bytes, as the A5 would."""

from planner.targets.ascend.check.running import run
from planner.targets.ascend.check.verifying import verify

__all__ = ["run", "verify"]
