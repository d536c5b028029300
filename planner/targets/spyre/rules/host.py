"""Steps on the host, which does whatever the device lacks.

The operands are copied to the host and the result is copied back. The prices are variants of
`unsupported`, so a table that knows nothing of the host still has a price for it.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner.costs import Instruction
from planner.errors import Location, Notice
from planner.ir import Value
from planner.targets.spyre.fusion.recipes import UNSUPPORTED
from planner.targets.spyre.layouts.geometry import standard_layouts
from planner.targets.spyre.layouts.names import ANY_STICK
from planner.targets.spyre.rules.lowerings import Lowering

HOST = "host"


def host_price(moved_bytes: int) -> tuple[Instruction, ...]:
    return Instruction(UNSUPPORTED, (HOST,), moved_bytes), Instruction(UNSUPPORTED, ("round_trip",))


def host_lowerings(operands: Sequence[Value], result: Value) -> tuple[Lowering, ...]:
    """A transfer keeps lanes in order, and can take or give any stick."""
    needs = (ANY_STICK,) * len(operands)
    return tuple(Lowering(needs, (layout,)) for layout in standard_layouts(result))


def host_warning(what: str, value: Value, location: Location | None, way_out: str = "") -> Notice:
    """`what` says what the device lacks."""
    hints = filter(None, (way_out, f"--forbid {HOST} refuses such steps"))
    return Notice(f"{what}, so %{value.name} goes through the host", location, "; ".join(hints))
