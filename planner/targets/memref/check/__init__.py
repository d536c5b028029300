"""Runs Triton IR and its lowering to memrefs, and compares what they leave in memory."""

from planner.targets.memref.check.running import run
from planner.targets.memref.check.verifying import verify

__all__ = ["run", "verify"]
