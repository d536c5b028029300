"""Executes kernels, logical or emitted, sharing no lane reasoning with the targets' rules.

base          what a target's checker provides
driver        `run` and `verify`, the same for every target
interpreter   control flow and calls; `arith` and `linalg/` give upstream's ops their meaning
"""
