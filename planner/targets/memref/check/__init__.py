"""Runs Triton IR and its lowering to memrefs, and compares what they leave in memory."""
