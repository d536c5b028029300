"""One Spyre core, which runs MLIR as it is written."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from planner.check import arith
from planner.check.arith import Action
from planner.check.linalg import TensorInterpreter
from planner.check.linalg.arrays import Array, Empty, shape_of
from planner.check.linalg.structured import Structured
from planner.errors import InputError
from planner.ir import Function, Kernel, Op, Type, Value
from planner.ir.numbers import dense_values
from planner.targets.spyre.check import accesses, intrinsics
from planner.targets.spyre.check.memory import Memory


def grid_of(function: Function) -> tuple[int, ...]:
    grid = function.attributes.get("grid") or (1,)
    if not isinstance(grid, tuple) or not all(isinstance(n, int) and n > 0 for n in grid):
        raise InputError("a grid must be a list of positive integers", function.location)
    return grid


class Machine(TensorInterpreter):
    """A machine that is not `is_literal` undoes the permutation of hinted memory as it loads.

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
    def core(self) -> list[int]:
        """The core's place in the grid, whose first dimension varies fastest."""
        return [int(at) for at in np.unravel_index(self.core_number, self.grid, order="F")]

    def dtype(self, type_: Type) -> np.dtype[Any]:
        return self.numbers.dtype(type_)

    def convert(self, values: Any, type_: Type) -> Array:
        return self.numbers.convert(values, type_)

    def undefined(self, type_: Type) -> Any:
        return self.numbers.undefined(type_)

    def prepare(self, op: Op) -> Action:
        if op.name in accesses.RULES:
            return self.guarded(op, accesses.RULES[op.name], self, op)
        step = self.guarded(op, self._computation)(op)  # Preparing may find the misfit too.
        return self.guarded(op, step)

    def _computation(self, op: Op) -> Action:
        if op.name.startswith(("arith.", "math.")) and len(op.results) == 1:
            floats = [v for v in op.operands + op.results if arith.scalar_type(v.type).is_float]
            if floats and (step := self._float_step(op)):
                return step
        return intrinsics.prepare(op, self.numbers) or super().prepare(op)

    def structured(self, form: Structured) -> Action:
        if any(operand.type.name == "memref" for operand in form.op.operands):
            return super(TensorInterpreter, self).prepare(form.op)
        sums = intrinsics.with_statistics(form)
        if sums is None:
            return super().structured(form)
        step = super().structured(sums)
        return lambda *operands: step(
            *operands[: form.inputs], *(init.view(Empty) for init in operands[form.inputs :])
        )

    def _float_step(self, op: Op) -> Action | None:
        """`arith` computes in f64, and the result is rounded as the device rounds."""
        type_ = op.result.type
        if op.name == "arith.constant":
            constant = self._constant(op)
            return lambda: constant
        if op.name == "arith.select":
            return lambda condition, a, b: np.asarray(np.where(condition, a, b))[()]
        if not arith.scalar_type(type_).is_float:
            return arith.prepare(op)
        held = type_ if op.name == "arith.bitcast" else Type("f64")
        step = arith.prepare(replace(op, results=(Value("", held),)))
        if step is None:
            return None
        return lambda *values: self.convert(step(*values), type_)[()]

    def _constant(self, op: Op) -> Any:
        type_, value = op.result.type, op.attributes["value"]
        if type_.element is None:
            if not isinstance(value, int | float):
                raise InputError(f"cannot read the constant {value}", op.location)
            return self.convert(value, type_)[()]
        spelled = Type("f16") if type_.element.name.startswith("!") else type_.element
        elements = self.convert(dense_values(value, spelled, op.location), type_)
        if None in type_.shape or len(elements) not in (1, type_.size):
            raise InputError("this constant does not fill its type", op.location)
        shape = self.checked_shape(op, shape_of(type_))
        return elements.reshape(shape) if len(elements) > 1 else np.broadcast_to(elements[0], shape)
