"""The path of a kernel: load, propose, solve, emit, verify."""
