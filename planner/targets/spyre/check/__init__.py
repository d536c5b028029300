"""Spyre: a machine that runs KTIR and Triton IR on sticks, and the logical meaning of graphs."""
