"""Ascend A5: VMI in, VPTO out.

read       VMI's spellings and JSON graphs, as typed records
hardware   the registers, the instructions, and the load and store modes
layouts    which element each lane holds, and the instructions that get it there
facts      what is known of each value and address before any layout is chosen
reshape    exact rewrites of the VMI, made before it is planned
rules      the legal lowerings of each op
propose    the solver's problem: lowerings, conversions, shared constants and hoisting
emit       the chosen candidates as VPTO
schedule   that code fitted to the registers, and its loops pipelined
timing     a cycle-level model, which picks the fastest of a few plans
check      a simulator of both VMI and VPTO, which shares no lane reasoning with the rules
"""
