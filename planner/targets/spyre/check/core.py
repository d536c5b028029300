"""The state of one Spyre core. `machine.py` gives it its ops."""

from __future__ import annotations

from typing import Any

import numpy as np

from planner.check.linalg import TensorInterpreter
from planner.check.linalg.arrays import Array
from planner.ir import Function, Kernel, Type
from planner.targets.spyre.check.memory import Memory


class Core(TensorInterpreter):
    """A core that is not `is_literal` undoes the permutation of hinted memory as it loads.

    `work` counts the elements loaded and stored.
    """

    def __init__(self, kernel: Kernel, memory: Memory, wiring: Array, is_literal: bool) -> None:
        super().__init__(kernel)
        self.memory = memory
        self.wiring = wiring
        self.is_literal = is_literal
        self.numbers = memory.numbers
        self.grid: tuple[int, ...] = (1,)
        self.core_number = 0
        self.work = 0

    @property
    def running(self) -> Function:
        return self._stack[-1]

    @property
    def place(self) -> list[int]:
        """Where it is in the grid, whose first dimension varies fastest."""
        return [int(at) for at in np.unravel_index(self.core_number, self.grid, order="F")]

    def dtype(self, type_: Type) -> np.dtype[Any]:
        return self.numbers.dtype(type_)

    def convert(self, values: Any, type_: Type) -> Array:
        return self.numbers.convert(values, type_)

    def undefined(self, type_: Type) -> Any:
        return self.numbers.undefined(type_)
