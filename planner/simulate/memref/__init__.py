"""Runs Triton IR and its lowering to memrefs, and compares what they leave in memory."""

from planner.simulate.memref.running import run
from planner.simulate.memref.verifying import verify

__all__ = ["run", "verify"]
