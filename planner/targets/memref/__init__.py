"""Triton IR to upstream MLIR on memrefs."""
