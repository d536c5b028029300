"""One Spyre core, which runs MLIR as it is written."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from planner.check import arith
from planner.check.arith import Action
from planner.check.interpreter import cannot_execute
from planner.check.linalg.arrays import Empty, shape_of
from planner.check.linalg.structured import Structured
from planner.errors import DeviceFaultError, InputError
from planner.ir import Function, Op, Type, Value
from planner.ir.numbers import dense_values
from planner.targets.spyre.check import accesses, intrinsics
from planner.targets.spyre.check.core import Core
from planner.targets.spyre.check.numbers import parsed


def grid_of(function: Function) -> tuple[int, ...]:
    grid = function.attributes.get("grid") or (1,)
    if not isinstance(grid, tuple) or not all(isinstance(n, int) and n > 0 for n in grid):
        raise InputError("a grid must be a list of positive integers", function.location)
    return grid


class Machine(Core):
    def prepare(self, op: Op) -> Action:
        if op.name in accesses.RULES:
            return accesses.RULES[op.name](self, op)
        if op.dialect in ("arith", "math") and len(op.results) == 1:
            has_floats = any(value.type.scalar.is_float for value in op.operands + op.results)
            if has_floats and (step := self._float_step(op)):
                return self._on_equal_shapes(op, step)
        if step := intrinsics.prepare(op, self.numbers):
            return self._on_equal_shapes(op, step)
        return super().prepare(op)

    def _on_equal_shapes(self, op: Op, step: Action) -> Action:
        """Static shapes are checked before anything runs; these are known only now."""
        if not any(None in value.type.shape for value in op.operands):
            return step

        def checked(*operands: Any) -> Any:
            shapes = sorted({np.shape(operand) for operand in operands} - {()})
            if len(shapes) > 1:
                raise DeviceFaultError(f"{op.name} meets the shapes {shapes}", op.location)
            return step(*operands)

        return checked

    def structured(self, form: Structured) -> Action:
        if any(operand.type.name == "memref" for operand in form.op.operands):
            raise cannot_execute(form.op)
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
        if not type_.scalar.is_float:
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
            return self.convert(parsed(value, type_), type_)[()]
        spelled = Type("f16") if type_.element.name.startswith("!") else type_.element
        elements = self.convert(parsed(dense_values(value, spelled, op.location), type_), type_)
        if None in type_.shape or len(elements) not in (1, type_.size):
            raise InputError("this constant does not fill its type", op.location)
        shape = self.checked_shape(op, shape_of(type_))
        return elements.reshape(shape) if len(elements) > 1 else np.broadcast_to(elements[0], shape)
