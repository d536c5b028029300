"""Runs Ascend kernels: VMI by its logical meaning, and VPTO on bytes, as the A5 would."""
