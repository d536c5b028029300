"""Removes the code that nothing with an effect depends on.

    %twice, %count = scf.for ... iter_args(%a = %x, %n = %zero) {
      %b = arith.addf %a, %a : f32
      %m = arith.addi %n, %one : i32
      scf.yield %b, %m : f32, i32
    }
    return %twice : f32

Here `%count`, `%n` and `%m` only keep each other alive, so the loop comes to carry one value. An
op that is not known to be free of effects stays, with all that it reads and all that holds it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from planner.ir.dialects import linalg, scf
from planner.ir.function import Function
from planner.ir.joins import joins
from planner.ir.ops import Op, Region, Value
from planner.ir.rewriter import Rewriter

_HARMLESS_DIALECTS = ("arith", "math")
_HARMLESS = frozenset(
    (
        *(*scf.BRANCHES, *scf.For.NAMES, *scf.While.NAMES),
        *("scf.yield", "scf.condition", "linalg.yield", "tensor.yield", "cf.br", "cf.cond_br"),
        *("tensor.cast", "tensor.collapse_shape", "tensor.concat", "tensor.dim", "tensor.empty"),
        *("tensor.expand_shape", "tensor.extract", "tensor.extract_slice", "tensor.from_elements"),
        *("tensor.insert", "tensor.insert_slice", "tensor.pad", "tensor.reshape", "tensor.splat"),
        *("memref.alloc", "memref.alloca", "memref.cast", "memref.collapse_shape", "memref.dim"),
        *("memref.expand_shape", "memref.load", "memref.reinterpret_cast", "memref.subview"),
        *("memref.view", "bufferization.to_tensor", "builtin.unrealized_conversion_cast"),
        *("affine.apply", "affine.max", "affine.min", "linalg.index"),
        "memref.extract_aligned_pointer_as_index",
    )
)
"""Ops with no effect of their own, though the ops in their regions may have one."""


def without_dead_code(body: Region) -> Region:
    """`body` is a function's. Like MLIR, this takes a loop that has no effect to end."""
    liveness = _Liveness(Function("", body))
    rewriter = Rewriter()
    _sweep(body, None, liveness, rewriter)
    return rewriter.apply(body)


def _has_effect(op: Op) -> bool:
    if op.name in _HARMLESS or op.dialect in _HARMLESS_DIALECTS:
        return False
    structured = linalg.Structured.of(op)
    return structured is None or any(out.type.name != "tensor" for out in structured.outputs)


class _Liveness:
    """`live` has the ops and values that are needed.

    An `scf` op needs an operand that it only passes on just if the value that receives it is
    needed. `passed` has the positions of those operands, and their receivers.
    """

    def __init__(self, function: Function) -> None:
        self._function = function
        self._linked: dict[Value, list[Value]] = {}
        self.passed: dict[Op, dict[int, Value]] = defaultdict(dict)
        for join in joins(function):
            if join.edges and not join.edges[0].op.successors:
                together = [*join.values, *(edge.value for edge in join.edges)]
                self._linked |= dict.fromkeys(join.values, together)
                for edge in join.edges:
                    self.passed[edge.op][edge.position] = join.values[0]
        pending: list[Op | Value] = [*filter(_has_effect, function.walk()), *_ends(function.body)]
        self.live: set[Op | Value] = set()
        while pending:
            if (needed := pending.pop()) not in self.live:
                self.live.add(needed)
                pending += self._of_op(needed) if isinstance(needed, Op) else self._of_value(needed)

    def _of_op(self, op: Op) -> list[Op | Value]:
        passed = self.passed.get(op, ())
        needs: list[Op | Value] = [v for at, v in enumerate(op.operands) if at not in passed]
        if holder := self._function.owner[self._function.block_of[op]]:
            needs.append(holder)
        for region in op.regions:
            needs += _ends(region)
        return needs

    def _of_value(self, value: Value) -> list[Op | Value]:
        needs: list[Op | Value] = [*self._linked.get(value, ())]
        if producer := self._function.producer.get(value):
            needs.append(producer)
        return needs

    def kept(self, values: Sequence[Value]) -> tuple[Value, ...]:
        """Of an op's results or a block's arguments, those that cannot be dropped."""
        return tuple(v for v in values if v in self.live or v not in self._linked)

    def kept_operands(self, op: Op) -> tuple[Value, ...]:
        passed = self.passed.get(op, {})
        numbered = enumerate(op.operands)
        return tuple(v for at, v in numbered if at not in passed or passed[at] in self.live)


def _ends(region: Region) -> Iterator[Op]:
    return (block.terminator for block in region.blocks if block.terminator)


def _sweep(region: Region, holder: Op | None, liveness: _Liveness, rewriter: Rewriter) -> None:
    for block in region.blocks:
        if (arguments := liveness.kept(block.arguments)) != block.arguments:
            rewriter.set_arguments(block, arguments)
        for op in block.ops:
            if op not in liveness.live:
                rewriter.replace(op, [])
                continue
            if op.regions or op in liveness.passed:
                _narrow(op, holder, liveness, rewriter)
            for inner in op.regions:
                _sweep(inner, op, liveness, rewriter)


def _narrow(op: Op, holder: Op | None, liveness: _Liveness, rewriter: Rewriter) -> None:
    operands, results = liveness.kept_operands(op), liveness.kept(op.results)
    if (operands, results) == (op.operands, op.results):
        return
    is_implicit = scf.For.of(holder) or scf.If.of(holder)
    if op.name == "scf.yield" and not operands and is_implicit:
        rewriter.replace(op, [])
    else:
        rewriter.update(op, operands=operands, results=results)
