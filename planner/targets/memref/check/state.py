"""What the rules for memory ops may ask of the machine that runs them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from planner.check.linalg import TensorInterpreter
from planner.ir import Kernel
from planner.targets.memref.check.memory import Memory


class ProgramState(TensorInterpreter):
    """`grid` has the three numbers of programs, then this program's three coordinates.

    `active` says which lanes are on, while scalar code runs on arrays.
    """

    memory: Memory

    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel)
        self.grid: Sequence[int] = (1, 1, 1, 0, 0, 0)
        self.active: Any = np.True_
