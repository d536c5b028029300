"""Where control flow merges: which values stand for one thing on all their edges."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from planner.errors import InputError
from planner.ir.dialects import scf
from planner.ir.function import Function
from planner.ir.ops import Op, Region, Value


class Edge(NamedTuple):
    """`op` passes `value` as its operand number `position`."""

    op: Op
    position: int
    value: Value


@dataclass(frozen=True, eq=False)
class Join:
    """`values` (a block argument, a result or both) each receive whatever an edge passes."""

    values: tuple[Value, ...]
    edges: tuple[Edge, ...]


def joins(function: Function) -> list[Join]:
    """The joins of `scf` ops and `cf` branches. Their counts and types are checked."""
    found = list(_of_branches(function.body))
    for op in function.walk():
        if op.regions:
            found += _of_structured(op)
            for region in op.regions:
                found += _of_branches(region)
    for join in found:
        expected = join.values[0].type
        for edge in join.edges:
            given = edge.value.type
            if not given.is_like(expected):
                message = f"%{edge.value.name} is {given}, but {expected} is expected here"
                raise InputError(message, edge.op.location)
    return found


def _exits(region: Region, name: str) -> list[Op]:
    return [block.ops[-1] for block in region.blocks if block.ops and block.ops[-1].name == name]


def _gather(op: Op, ends: list[tuple[Value, ...]], senders: list[tuple[Op, int]]) -> Iterator[Join]:
    """One join for each position; a sender's operands start at the given index."""
    count = len(ends[0])
    if any(len(values) != count for values in ends) or (count and not senders):
        raise InputError(f"{op.name} does not yield the values that it declares", op.location)
    for sender, first in senders:
        if len(sender.operands) - first != count:
            message = f"{sender.name} passes {len(sender.operands) - first} values, not {count}"
            raise InputError(message, sender.location)
    for index, values in enumerate(zip(*ends, strict=True)):
        edges = (Edge(s, first + index, s.operands[first + index]) for s, first in senders)
        yield Join(values, tuple(edges))


def _of_structured(op: Op) -> Iterator[Join]:
    if loop := scf.For.of(op):
        yields = [(end, 0) for end in _exits(loop.region, "scf.yield")]
        if op.results and not yields:
            raise InputError("scf.for carries values but has no scf.yield", op.location)
        yield from _gather(op, [loop.carried, op.results], [(op, loop.FIRST_INITIAL), *yields])
    elif repeat := scf.While.of(op):
        before, after = repeat.before, repeat.after
        yields = [(end, 0) for end in _exits(after, "scf.yield")]
        conditions = [(end, 1) for end in _exits(before, "scf.condition")]
        if not yields or not conditions:
            raise InputError("scf.while needs an scf.condition and an scf.yield", op.location)
        yield from _gather(op, [before.entry.arguments], [(op, 0), *yields])
        yield from _gather(op, [after.entry.arguments, op.results], conditions)
    elif op.name in scf.BRANCHES:
        yields = [(end, 0) for region in op.regions for end in _exits(region, "scf.yield")]
        arms = 2 if op.name == "scf.if" else len(op.regions)  # Its `else` may be left out.
        if op.results and len(yields) < arms:
            raise InputError(f"every arm of {op.name} must yield its results", op.location)
        yield from _gather(op, [op.results], yields)


def _of_branches(region: Region) -> Iterator[Join]:
    targets = {block.label: block for block in region.blocks[1:]}
    edges: dict[Value, list[Edge]] = {a: [] for b in targets.values() for a in b.arguments}
    for branch in (block.ops[-1] for block in region.blocks if block.ops):
        position = len(branch.operands) - sum(len(s.operands) for s in branch.successors)
        for label, operands in branch.successors:
            if label not in targets:
                raise InputError(f"there is no block ^{label} to branch to", branch.location)
            if len(operands) != len(targets[label].arguments):
                message = f"^{label} takes {len(targets[label].arguments)} values"
                raise InputError(message, branch.location)
            for argument, operand in zip(targets[label].arguments, operands, strict=True):
                edges[argument].append(Edge(branch, position, operand))
                position += 1
    for argument, incoming in edges.items():
        yield Join((argument,), tuple(incoming))
