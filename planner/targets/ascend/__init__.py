"""Ascend A5: VMI in, VPTO out.

read       VMI's spellings and JSON graphs, as typed records
hardware   the registers, the instructions, and the load and store modes
layouts    which element each lane holds, and the instructions that get it there
facts      what is known of each value and address before any layout is chosen
rules      the legal lowerings of each op
propose    the solver's problem: lowerings, conversions, shared constants and hoisting
emit       the chosen candidates as VPTO
check      a simulator of both VMI and VPTO, which shares no lane reasoning with the rules
"""
