"""What the rules for tensor ops may ask of the interpreter that runs them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from planner.check import arith
from planner.check.interpreter import Interpreter
from planner.check.linalg.arrays import Array, poison
from planner.errors import DeviceFaultError
from planner.ir import Kernel, Op, Type


class ArrayInterpreter(Interpreter):
    """`point` holds the indices at which a structured op's body is running.

    A target with number formats of its own overrides `dtype` and `convert`.
    """

    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel)
        self.point: Sequence[Any] = ()

    def dtype(self, type_: Type) -> np.dtype[Any]:
        """How elements of a type are held."""
        return arith.dtype_of(type_)

    def convert(self, values: Any, type_: Type) -> Array:
        """Numbers as elements of a type."""
        return np.asarray(arith.cast(np.asarray(values), type_), self.dtype(type_))

    def undefined(self, type_: Type) -> Any:
        """What an element holds before anything is written to it."""
        return poison(self.dtype(type_))

    def checked_shape(self, op: Op, shape: tuple[int, ...]) -> tuple[int, ...]:
        if min(shape, default=0) < 0:
            raise DeviceFaultError(f"{op.name} makes a tensor of shape {shape}", op.location)
        self.kernel.limits.check("tensor_elements", math.prod(shape), op.location)
        return shape
