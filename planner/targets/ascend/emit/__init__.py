"""The chosen candidates as VPTO.

assembler   a recipe's trees as ops, with the casts and constants that they need
emitter     each function as IR, with registers in place of its vectors
pressure    how many registers that IR keeps alive
module      the whole file as text, after `inlining`, in the custom `forms` of VPTO
"""
