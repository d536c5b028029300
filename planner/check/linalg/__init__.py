"""Tensors as NumPy arrays: the `tensor` and `linalg` dialects, and Triton's pure tensor ops."""

from planner.check.linalg.machine import TensorInterpreter

__all__ = ["TensorInterpreter"]
