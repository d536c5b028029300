"""Limits on the size of an input, set well above real use."""

from __future__ import annotations

from dataclasses import dataclass

from planner.errors import InputError, Location

_WORDS_PER_OP = 16
_SPARE_WORDS = 100_000


@dataclass(frozen=True)
class Limits:
    """Pass one to `load` to raise or lower a limit; the kernel carries it from there."""

    file_bytes: int = 32 << 20
    nesting: int = 64
    ops: int = 200_000
    tensor_elements: int = 1 << 26
    steps: int = 2_000_000

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if not isinstance(limit, int) or not 0 < limit < 1 << 62:
                raise InputError(f"the limit {name} is {limit}; it must be a whole number above 0")

    @property
    def words(self) -> int:
        """The tokens or members that the most ops may take: few ops can still be a flood."""
        return self.ops * _WORDS_PER_OP + _SPARE_WORDS

    def check_words(self, count: int, location: Location) -> None:
        if count > self.words:
            self.check("ops", self.ops + 1, location)

    def check(self, name: str, amount: int, location: Location | None = None) -> None:
        limit = getattr(self, name)
        if amount > limit:
            raise InputError(
                f"the limit on {name.replace('_', ' ')} is {limit}, and this input needs more",
                location,
                f"raise it with --limit {name}=N",
            )
