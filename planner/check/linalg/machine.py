"""An interpreter that knows tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from planner.check import arith
from planner.check.arith import Action
from planner.check.interpreter import Interpreter, results_of
from planner.check.linalg import affine, tensors, triton
from planner.check.linalg.arrays import Array, poison
from planner.check.linalg.named import general_form
from planner.check.linalg.structured import Structured
from planner.errors import DeviceFaultError, InputError
from planner.ir import Kernel, Op, Type
from planner.ir.dialects import linalg

_RULES = tensors.RULES | triton.RULES
_MISFITS = (ValueError, LookupError, TypeError, AttributeError, StopIteration)


class TensorInterpreter(Interpreter):
    """`point` holds the indices at which a structured op's body is running.

    A target with number formats of its own overrides `dtype` and `convert`, and one with buffers
    `read` and `write`.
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

    def read(self, buffer: Any) -> Array:
        """The contents of a memref that a `linalg` op reads."""
        return np.array(buffer)

    def write(self, buffer: Any, contents: Array) -> None:
        buffer[...] = contents

    def checked_shape(self, op: Op, shape: tuple[int, ...]) -> tuple[int, ...]:
        if min(shape, default=0) < 0:
            raise DeviceFaultError(f"{op.name} makes a tensor of shape {shape}", op.location)
        self.kernel.limits.check("tensor_elements", math.prod(shape), op.location)
        return shape

    def prepare(self, op: Op) -> Action:
        if op.name in triton.SCALAR_NAMES:
            return self.prepare(replace(op, name=triton.SCALAR_NAMES[op.name]))
        try:
            step = self._tensor_step(op)
        except _MISFITS as error:
            raise _malformed(op, error) from None
        return super().prepare(op) if step is None else self.guarded(op, step)

    def guarded(self, op: Op, rule: Action, *first: Any) -> Action:
        """The reader checks no dialect's shapes, so NumPy is the first to see a wrong one."""

        def step(*operands: Any) -> Any:
            try:
                return rule(*first, *operands)
            except _MISFITS as error:
                raise _malformed(op, error) from None

        return step

    def structured(self, form: Structured) -> Action:
        op = form.op
        buffers = [operand.type.name == "memref" for operand in op.operands]

        def step(*operands: Any) -> Any:
            arrays = [
                self.read(operand) if is_buffer else operand
                for operand, is_buffer in zip(operands, buffers, strict=True)
            ]
            results = form.run(self, arrays)
            if not op.results:
                for buffer, result in zip(operands[form.inputs :], results, strict=True):
                    self.write(buffer, result)
            return results_of(op, results)

        return step

    def _tensor_step(self, op: Op) -> Action | None:
        if op.name in _RULES:
            return partial(_RULES[op.name], self, op)
        if index := linalg.Index.of(op):
            dim = index.dim
            return lambda: self.point[dim]
        if op.name == "linalg.softmax":
            return partial(self._softmax, op)
        if form := general_form(op):
            return self.structured(form)
        return affine.prepare(op)

    def _softmax(self, op: Op, tensor: Array, init: Array) -> Array:
        wide, axis = tensor.astype(np.float64), linalg.Structured(op).dimensions[0]
        with np.errstate(all="ignore"):
            weights = np.exp(wide - wide.max(axis, keepdims=True))
            return self.convert(weights / weights.sum(axis, keepdims=True), op.result.type)


def _malformed(op: Op, error: Exception) -> InputError:
    return InputError(f"this {op.name} does not fit its operands: {error}", op.location)
