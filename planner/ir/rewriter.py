"""Makes a changed copy of some IR. What is not changed keeps its spelling and its comments.

    rewriter = Rewriter()
    rewriter.replace(division, [reciprocal, product])
    rewriter.replace_uses(division.result, product.result)
    text = print_file(rewriter.apply(kernel.file))

Changes name the ops and blocks of the original, so they can be recorded in any order.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from planner.ir.ops import Block, Op, Region, Successor, Value


class Rewriter:
    """Ops inserted at one place keep their order. Other changes apply inside new ops too.

    After `apply`, `copies` and `blocks` lead from each op and block that had to change to its copy.
    """

    def __init__(self) -> None:
        self.copies: dict[Op, Op] = {}
        self.blocks: dict[Block, Block] = {}
        self._instead: dict[Op, Sequence[Op]] = {}
        self._before: dict[Op, list[Op]] = defaultdict(list)
        self._after: dict[Op, list[Op]] = defaultdict(list)
        self._first: dict[Block, list[Op]] = defaultdict(list)
        self._orders: dict[Block, Sequence[Op]] = {}
        self._arguments: dict[Block, tuple[Value, ...]] = {}
        self._operands: dict[Op, dict[int, Value]] = defaultdict(dict)
        self._uses: dict[Value, Value] = {}

    def replace(self, op: Op, ops: Sequence[Op]) -> None:
        """With no ops, it is erased. A new op may define the old one's results."""
        self._instead[op] = ops

    def update(self, op: Op, **fields: Any) -> None:
        """Gives an op other `operands`, `results` or `attributes`; it is then printed anew."""
        self.replace(op, [replace(op, spelling=None, **fields)])

    def insert_before(self, op: Op, ops: Iterable[Op]) -> None:
        self._before[op] += ops

    def insert_after(self, op: Op, ops: Iterable[Op]) -> None:
        self._after[op] += ops

    def insert_at_start(self, block: Block, ops: Iterable[Op]) -> None:
        self._first[block] += ops

    def reorder(self, block: Block, ops: Sequence[Op]) -> None:
        """`ops` are all of the block's own."""
        self._orders[block] = ops

    def set_arguments(self, block: Block, arguments: Iterable[Value]) -> None:
        """An op that declares them, as a loop or a function does, needs an `update` too."""
        self._arguments[block] = tuple(arguments)

    def set_operand(self, op: Op, position: int, value: Value) -> None:
        self._operands[op][position] = value

    def replace_uses(self, old: Value, new: Value) -> None:
        self._uses[old] = new

    def current(self, value: Value) -> Value:
        """What stands for a value after the changes so far."""
        while value in self._uses:
            value = self._uses[value]
        return value

    def apply(self, region: Region) -> Region:
        """`region` is a function's body, or `kernel.file`."""
        if not self._has_changes():
            return region
        blocks = []
        comments = ""
        for block in region.blocks:
            ops, comments = self._ops(block, comments)
            arguments = self._arguments.get(block, block.arguments)
            if (arguments, ops) != (block.arguments, block.ops):
                self.blocks[block] = Block(arguments, ops, block.label, block.spelling)
            blocks.append(self.blocks.get(block, block))
        if tuple(blocks) == region.blocks:
            return region
        return Region(tuple(blocks), _after(comments, region.trailing))

    def _has_changes(self) -> bool:
        to_ops = self._instead or self._before or self._after or self._operands or self._uses
        return bool(to_ops or self._first or self._orders or self._arguments)

    def _ops(self, block: Block, comments: str) -> tuple[tuple[Op, ...], str]:
        """The comments before an op go to whatever takes its place, or else to the next op."""
        ops = [self._copy(op) for op in self._first.get(block, ())]
        changes_operands = bool(self._uses or self._operands)
        for old in self._orders.get(block, block.ops):
            group = self._instead.get(old, (old,))
            if old in self._before or old in self._after:
                group = [*self._before.get(old, ()), *group, *self._after.get(old, ())]
            leading = _after(comments, old.leading) if comments else old.leading
            comments = "" if group else (leading or "").rstrip()
            for op in group:
                copy = self._copy(op) if changes_operands or op.regions else op
                if copy.leading != leading:
                    copy = copy.with_leading(leading)
                if copy is not op:
                    self.copies[op] = copy
                ops.append(copy)
                leading = None
        return tuple(ops), comments

    def _copy(self, op: Op) -> Op:
        chosen = self._operands.get(op, {})
        if not (chosen or op.regions) and self._uses.keys().isdisjoint(op.operands):
            return op
        operands = tuple(self.current(chosen.get(n, v)) for n, v in enumerate(op.operands))
        regions = tuple(map(self.apply, op.regions))
        if (operands, regions) == (op.operands, op.regions):
            return op
        copy = op if operands == op.operands else with_operands(op, operands)
        if regions == op.regions:
            return copy
        # A short form, such as `linalg.reduce { arith.addf }`, has no place for a changed body.
        is_unwritten = op.spelling and len(op.spelling.regions) < len(regions)
        return replace(copy, regions=regions, spelling=None if is_unwritten else copy.spelling)


def _after(comments: str, space: str | None) -> str | None:
    """A comment runs to the end of its line, so what follows one must start a new line."""
    if not comments:
        return space
    return comments + (space if space and "\n" in space else "\n")


def with_operands(op: Op, operands: tuple[Value, ...]) -> Op:
    """The op on as many other values. Its text spells their types, so it holds only if they do."""
    at = len(operands) - sum(len(successor.operands) for successor in op.successors)
    successors = []
    for label, passed in op.successors:
        successors.append(Successor(label, operands[at : at + len(passed)]))
        at += len(passed)
    is_alike = all(old.type == new.type for old, new in zip(op.operands, operands, strict=True))
    spelling = op.spelling if is_alike else None
    return replace(op, operands=operands, successors=tuple(successors), spelling=spelling)
