"""What code for another machine than A5 says of that machine, in its attribute `planner.machine`.

Only the differences are taken from there. All that A5 has is simulated from its manual.
"""

from __future__ import annotations

from planner.costs.machine import MARK, Machine, described
from planner.errors import InputError
from planner.ir import Kernel


def novelties(kernel: Kernel) -> Machine:
    marked = [function for function in kernel.functions if MARK in function.attributes]
    if not marked:
        return Machine({}, {})
    lines, location = marked[0].attributes[MARK], marked[0].location
    if not isinstance(lines, tuple | list) or not all(isinstance(line, str) for line in lines):
        raise InputError(f"{MARK} must be a list of strings", location)
    for other in marked[1:]:
        if other.attributes[MARK] != lines:
            message = f"@{other.name} is for another machine than @{marked[0].name}"
            raise InputError(message, other.location)
    try:
        return described(lines).novelties()
    except InputError as error:
        raise InputError(f"{MARK}: {error.message}", location, error.hint) from None
