"""The chosen candidates as VPTO.

assembler   a recipe's trees as ops, with the casts and constants that they need
barriers    where a store must be kept from overtaking a load
emitter     each function as IR, with registers in place of its vectors
module      the whole file, after `inlining` and with its `offsets` alike
forms       the custom syntax in which VPTO is printed
"""
