"""Triton IR to upstream MLIR on memrefs. Each stage imports only those above it.

read/       which arguments may be one buffer
facts/      what is known of each lane of an integer, a mask or a pointer, and of each access
rules/      translates a function, with every legal lowering of each load and store side by side
propose/    those lowerings as candidates
emit/       keeps the chosen ones, and what they use
check/      runs the source and the output, and imports only read/
"""
