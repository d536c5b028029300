"""Limits on the size of an input, set well above real use."""

from __future__ import annotations

from dataclasses import dataclass

from planner.errors import InputError, Location


@dataclass(frozen=True)
class Limits:
    """Pass one to `load` to raise or lower a limit; the kernel carries it from there."""

    file_bytes: int = 64 << 20
    nesting: int = 64
    ops: int = 200_000
    tensor_elements: int = 1 << 26
    steps: int = 2_000_000

    def check(self, name: str, amount: int, location: Location | None = None) -> None:
        limit = getattr(self, name)
        if amount > limit:
            raise InputError(
                f"the limit on {name.replace('_', ' ')} is {limit}, and this input needs more",
                location,
                f"raise it with --limit {name}=N",
            )
