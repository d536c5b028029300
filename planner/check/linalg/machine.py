"""An interpreter that knows tensors."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from planner.check.arith import Action
from planner.check.interpreter import cannot_execute, results_of
from planner.check.linalg import affine, tensors, triton
from planner.check.linalg.arrays import Array
from planner.check.linalg.elements import ArrayInterpreter
from planner.check.linalg.named import general_form
from planner.check.linalg.structured import Structured
from planner.errors import DeviceFaultError, InputError
from planner.ir import Op
from planner.ir.dialects import linalg

_RULES = tensors.RULES | triton.RULES


class TensorInterpreter(ArrayInterpreter):
    """The reader has checked each op's static shapes; what hangs on a `?` is checked as it runs.

    A target with buffers of its own overrides `read` and `write`.
    """

    def read(self, buffer: Any) -> Array:
        """The contents of a memref that a `linalg` op reads."""
        return np.array(buffer)

    def write(self, buffer: Any, contents: Array) -> None:
        buffer[...] = contents

    def prepare(self, op: Op) -> Action:
        if op.name in triton.SCALAR_NAMES:
            return self.prepare(replace(op, name=triton.SCALAR_NAMES[op.name]))
        if step := self._tensor_step(op):
            return step
        step = super().prepare(op)
        if op.dialect in ("arith", "math") and any(None in v.type.shape for v in op.operands):
            return partial(_on_equal_shapes, op, step)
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
            return partial(self._index, op, index.dim)
        if op.name == "linalg.softmax":
            if any(operand.type.name == "memref" for operand in op.operands):
                raise cannot_execute(op, "on memrefs")
            return partial(self._softmax, op)
        if form := general_form(op):
            return self.structured(form)
        return affine.prepare(op)

    def _index(self, op: Op, dim: int) -> Any:
        if not 0 <= dim < len(self.point):
            raise InputError(f"this linalg.index stands in no loop {dim}", op.location)
        return self.point[dim]

    def _softmax(self, op: Op, tensor: Array, init: Array) -> Array:
        wide, axis = tensor.astype(np.float64), linalg.Structured(op).dimensions[0]
        with np.errstate(all="ignore"):
            weights = np.exp(wide - wide.max(axis, keepdims=True, initial=-np.inf))
            return self.convert(weights / weights.sum(axis, keepdims=True), op.result.type)


def _on_equal_shapes(op: Op, step: Action, *operands: Any) -> Any:
    shapes = sorted({np.shape(operand) for operand in operands} - {()})
    if len(shapes) > 1:
        raise DeviceFaultError(f"{op.name} meets the shapes {shapes}", op.location)
    return step(*operands)
