"""Runs one program of a Triton kernel, or of its lowering to memrefs.

Per-element code would be slow one lane at a time. A `linalg.generic` or a loop nest whose lanes
cannot affect each other therefore runs once, on arrays, and `active` says which lanes an `scf.if`
has left on. Its one store then takes effect in row-major order, as the loops would have it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from planner.analysis.assumptions import Promise
from planner.check.arith import Action
from planner.check.interpreter import UnsuitableRunError, results_of
from planner.check.linalg.arrays import Array
from planner.check.linalg.structured import Structured
from planner.ir import Kernel, Op, Region, Value
from planner.ir.attributes import Opaque
from planner.ir.dialects import scf, triton
from planner.ir.ops import defined_in
from planner.ir.types import I64
from planner.targets.memref.check import library, memrefs, pointers
from planner.targets.memref.check.launch import is_buffer
from planner.targets.memref.check.memory import Memory
from planner.targets.memref.check.memrefs import Memref
from planner.targets.memref.check.state import ProgramState

_RULES = pointers.RULES | memrefs.RULES
_LANE_OPS = (
    *("arith.", "math.", "scf.if", "scf.yield", "linalg.index", "linalg.yield"),
    *("tensor.extract", "memref.load", "memref.store"),
)
_DEEPEST_NEST = 8  # Each loop of a nest takes one axis of the arrays.
_LANES_PER_STEP = 256  # So many lanes of a nest count as one step against the limit.


class BrokenPromiseError(UnsuitableRunError):
    """The inputs lead to a value that `--assume` rules out."""


class _OnArrays(Structured):
    takes_arrays = True


def _is_lanewise(op: Op, loops: int) -> bool:
    """Whether all inside an op is scalar code, under at most `loops` loops that carry nothing."""
    for inner in (inner for region in op.regions for inner in region.entry.ops):
        is_loop = scf.For.of(inner) is not None and loops > 0 and not inner.results
        if not (is_loop or inner.name.startswith(_LANE_OPS) or library.is_libm(inner)):
            return False
        if any(value.type.name == "tensor" for value in inner.results):
            return False
        if not _is_lanewise(inner, loops - 1 if is_loop else loops):
            return False
    return True


def _as_addresses(value: Value) -> Value:
    if not triton.is_pointer(value.type):
        return value
    is_tensor = value.type.name == "tensor"
    return replace(value, type=replace(value.type, element=I64) if is_tensor else I64)


class Machine(ProgramState):
    """Runs the source and the output alike, for it knows Triton's ops and those on memrefs.

    machine.attach(memory)
    machine.grid = (4, 1, 1, 2, 0, 0)       # the third of four programs
    results = machine.run(function, arguments)
    """

    def __init__(self, kernel: Kernel, promises: Mapping[Value, Promise]) -> None:
        super().__init__(kernel)
        self._promises = promises
        self._depth = 0
        self._op: Op = Op("")

    def attach(self, memory: Memory) -> None:
        """Readies the machine for a run, whatever ended the last one."""
        self.memory, self.active, self._depth = memory, np.True_, 0

    def read(self, buffer: Memref) -> Array:
        return buffer.contents(self._op)

    def write(self, buffer: Memref, contents: Array) -> None:
        buffer.assign(contents, self._op)

    def prepare(self, op: Op) -> Action:
        step = self._step(op)
        promise = self._promises.get(op.result) if len(op.results) == 1 else None
        if promise is None or not op.result.type.is_integer:
            return step

        def checked(*operands: Any) -> Any:
            if not promise.holds(value := step(*operands)):
                message = f"not checked: %{op.result.name} is {value}, which --assume rules out"
                raise BrokenPromiseError(message, op.location, "give --inputs that keep it")
            return value

        return checked

    def structured(self, form: Structured) -> Action:
        op = form.op
        if op.regions and not form.reduced and _is_lanewise(op, 0) and len(_stores(op)) <= 1:
            form = _OnArrays(op, form.inputs, form.maps, form.reduced, form.body)
        step = super().structured(form)

        def located(*operands: Any) -> Any:
            self._op = op
            return step(*operands)

        return located

    def _step(self, op: Op) -> Action:
        if op.name in _RULES:
            return partial(self._quietly, _RULES[op.name], op)
        if op.name == "tt.reduce":
            op = replace(op, regions=(self._past_call(op.regions[0]),))
        if op.name == "ub.poison":
            is_tensor = op.result.type.name == "tensor"
            zero = {"value": Opaque("dense<0>") if is_tensor else 0}
            return self._step(replace(op, name="arith.constant", attributes=zero))
        if op.name == "tt.extern_elementwise":
            name = triton.upstream_name(op)
            return super().prepare(replace(op, name=name)) if name else library.external(op)
        if library.is_libm(op) and self.kernel.callee(self._stack[-1], op) is None:
            return library.libm(op)
        if op.name == "arith.select" and is_buffer(op.result):
            return _select
        if not op.regions and any(triton.is_pointer(v.type) for v in op.results):
            operands, results = (tuple(map(_as_addresses, x)) for x in (op.operands, op.results))
            op = replace(op, operands=operands, results=results)
        step = super().prepare(op)
        if op.name == "tensor.extract":
            return lambda source, *at: (
                memrefs.load(self, op, source, *at) if type(source) is Memref else step(source, *at)
            )
        if op.name.endswith(("divsi", "divui", "remsi", "remui")):
            # A lane that is off may hold any divisor.
            return lambda a, b: step(a, np.where(self.active, b, 1) if self.active.ndim else b)
        if scf.If.of(op):
            return lambda test: self._lanewise_if(op, test) if np.ndim(test) else step(test)
        if scf.For.of(op) and not op.results and _is_lanewise(op, _DEEPEST_NEST - 1):
            return self._loop_nest(op, step)
        return step

    def _past_call(self, region: Region) -> Region:
        """Triton first writes a combiner as a call. A sum behind one must round like any other."""
        match region.entry.ops:
            case (call, end) if (call.operands, call.results) == (
                region.entry.arguments,
                end.operands,
            ):
                callee = self.kernel.callee(self._stack[-1], call)
                if callee and not callee.body.entry.ops[-1].successors:
                    return Region((callee.body.entry,))
        return region

    def _quietly(self, rule: Callable[..., Any], op: Op, *operands: Any) -> Any:
        """Overflow is no fault on the device."""
        with np.errstate(all="ignore"):
            return rule(self, op, *operands)

    def _lanewise_if(self, op: Op, condition: Array) -> Any:
        outer, arms = self.active, []
        for region, taken in zip(op.regions, (condition, ~condition), strict=False):
            self.active = outer & taken
            arms.append(self.region(region))
        self.active = outer
        pairs = zip(op.results, *arms, strict=False)
        return results_of(
            op, [self.convert(np.where(condition, a, b), r.type) for r, a, b in pairs]
        )

    def _loop_nest(self, op: Op, one_by_one: Action) -> Action:
        """Runs all trips at once, if the bounds are fixed and no load can meet the store."""
        loops = list(filter(None, map(scf.For.of, op.walk())))
        loaded = [inner.operands[0] for inner in op.walk() if inner.name == "memref.load"]
        stored = [store.operands[1] for store in _stores(op)]
        bounds = [bound for loop in loops for bound in loop.bounds]
        fixed = [*bounds, *loaded, *(stored if loaded else ())]
        is_unsigned = any(loop.is_unsigned for loop in loops)
        if len(stored) != 1 or is_unsigned or not defined_in(op).isdisjoint(fixed):
            return one_by_one

        def step(low: int, high: int, stride: int) -> Any:
            views = [self.values[value] for value in loaded]
            if stride <= 0 or any(view.may_meet(self.values[stored[0]]) for view in views):
                return one_by_one(low, high, stride)
            count, outer = len(range(low, high, stride)), self.active
            self.count(count * outer.size // _LANES_PER_STEP, op)
            if count:
                shape = [-1 if depth == self._depth else 1 for depth in range(_DEEPEST_NEST)]
                counter = np.arange(low, high, stride).reshape(shape)
                self.active, self._depth = outer & np.ones(counter.shape, bool), self._depth + 1
                self.region(op.regions[0], [counter])
                self.active, self._depth = outer, self._depth - 1
            return ()

        return step


def _stores(op: Op) -> list[Op]:
    return [inner for inner in op.walk() if inner.name == "memref.store"]


def _select(condition: Any, a: Any, b: Any) -> Any:
    if np.ndim(condition):
        return replace(a, base=np.where(condition, a.base, b.base))
    return a if condition else b
