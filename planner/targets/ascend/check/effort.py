"""How much `verify` spends on one function: how many runs, and how many steps for each."""

from __future__ import annotations

RUNS, _RUNS_WITH_SCALARS, _FEWEST_RUNS = 6, 12, 3
MOST_ATTEMPTS = 96
_MOST_IDLE_RUNS = 2
_ENOUGH_STEPS = 15_000
_MOST_STEPS = 8 * _ENOUGH_STEPS
# Drawn trip counts multiply, and a long run shows no more than a short one. So runs get few steps,
# and more only while none has ended: these, one for each overrun, and then the kernel's own limit.
_STEP_LIMITS = (2_000,) * 8 + (30_000,) * 3


class Effort:
    """Counts the compared runs. One is `idle` if its vector code stored and returned nothing.

    `is_free` says that trip counts can differ from draw to draw.
    """

    def __init__(self, most_steps: int, *, is_free: bool) -> None:
        self.useful = self.idle = self.steps = 0
        self._is_free = is_free
        short = [min(limit, most_steps) for limit in _STEP_LIMITS] if is_free else []
        self._step_limits = [*short, most_steps]

    @property
    def step_limit(self) -> int:
        """For the next run of the source."""
        return self._step_limits[0]

    def allow_longer_runs(self) -> bool:
        """False once runs have the kernel's whole limit, and still do not end."""
        if len(self._step_limits) == 1:
            return False
        del self._step_limits[0]
        return True

    @property
    def has_enough_runs(self) -> bool:
        if self.steps > _ENOUGH_STEPS:
            return self.useful >= _FEWEST_RUNS
        return self.useful >= (_RUNS_WITH_SCALARS if self._is_free else RUNS)

    @property
    def has_enough_idle_runs(self) -> bool:
        return self.idle >= _MOST_IDLE_RUNS

    @property
    def is_spent(self) -> bool:
        """Whether to stop even though some code has not run."""
        return self.steps > _MOST_STEPS and self.useful >= _FEWEST_RUNS
