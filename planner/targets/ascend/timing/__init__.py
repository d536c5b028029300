"""A cycle-level model of the A5 vector core. docs/timing.md has its rules and its error.

instructions   which ops are instructions, and the figures of each
core           when each instruction of a stream is dispatched, issued and finished
values         what each value holds as the code runs: a register, or a known integer
execution      follows a function's control flow, with `decisions` and `loops`
steady         skips the trips of a loop once it knows their pace
bounds         what bounds a loop
timer          what the pipeline calls
"""
