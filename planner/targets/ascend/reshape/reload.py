"""Loads a vector again for a later reader, where the source keeps more alive than the core holds.

That only gives the solver a choice: the copy may still take the first load's registers.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from planner.ir import Block, Function, Op, Value
from planner.targets.ascend.facts.places import is_opaque
from planner.targets.ascend.hardware.machine import file_of, register_files
from planner.targets.ascend.layouts.lanes import registers_for
from planner.targets.ascend.read.vmi import decode, is_mask, is_planned, is_vmi, lanes_of
from planner.targets.ascend.reshape.loops.memory import Memory, element_bytes
from planner.targets.ascend.reshape.shape import Changes, Reshaping

_SPARE = 2  # For what lives only inside one op's code.

Uses = dict[Value, dict[int, list[Op]]]
"""For each vector, by position in a block: its readers, which are that op or stand inside it."""


def _reload(function: Function, changes: Changes) -> None:
    room = register_files(changes.shape.options.table)["vector"] - _SPARE
    crowded = [
        (block, uses, alive) for block, uses, alive in _blocks(function) if max(alive) > room
    ]
    if not crowded or _hands_vectors_on(function):
        return
    memory = Memory(function, changes.shape.addresses)
    accesses = memory.accesses(decode(op) for op in function.walk() if is_vmi(op))
    stores = [access for access in accesses if access.is_store]
    # A store to a load's bytes waits for that load's data, and would not wait for a copy's.
    loads = {
        access.op
        for access in accesses
        if not access.is_store and not any(memory.meet_ever(access, store) for store in stores)
    }
    for block, uses, alive in crowded:
        is_full = [count > room for count in alive]
        for position, op in enumerate(block.ops):
            if op in loads and len(op.results) == 1 and not _takes_vectors(op):
                copies = _repeat(block, position, uses[op.result], is_full, changes)
                if copies:
                    changes.made(function, op, f"offered to load %{op.result.name} again")


def _repeat(
    block: Block, position: int, readers: dict[int, list[Op]], is_full: list[bool], changes: Changes
) -> int:
    """Puts a copy of a load before each reader that follows a full stretch. Gives how many."""
    load, copies = block.ops[position], 0
    value, may_repeat = load.result, True
    for later, ops in readers.items():
        between = (inner for op in block.ops[position:later] for inner in op.walk())
        may_repeat = may_repeat and not any(map(is_opaque, between))
        if may_repeat and later > position + 1 and any(is_full[position:later]):
            copy = changes.cloner({}).op(load)
            changes.rewriter.insert_before(block.ops[later], [copy])
            value, copies = copy.result, copies + 1
        for op in ops:
            for index, operand in enumerate(op.operands):
                if operand is load.result and value is not operand:
                    changes.rewriter.set_operand(op, index, value)
        position = later
    return copies


def _blocks(function: Function) -> Iterator[tuple[Block, Uses, list[int]]]:
    """Each with how many registers its own vectors take after each op."""
    for block in function.owner:
        uses: Uses = defaultdict(lambda: defaultdict(list))
        made = dict.fromkeys(block.arguments, 0)
        for position, outer in enumerate(block.ops):
            made |= dict.fromkeys(outer.results, position)
            for op in outer.walk():
                for operand in filter(_is_vector, op.operands):
                    uses[operand][position].append(op)
        growth = [0] * (len(block.ops) + 1)
        for value, readers in uses.items():
            if value in made:
                size = registers_for(lanes_of(value), element_bytes(value))
                growth[made[value]] += size
                growth[max(readers)] -= size
        yield block, uses, list(accumulate(growth))


def _is_vector(value: Value) -> bool:
    return is_planned(value.type) and not is_mask(value.type)


def _takes_vectors(op: Op) -> bool:
    """Indices or a mask, which a copy would keep alive in its turn."""
    return any(is_planned(operand.type) for operand in op.operands)


def _hands_vectors_on(function: Function) -> bool:
    """Whether code that is not seen here may store what was loaded."""
    if any(map(is_planned, function.result_types)):
        return True
    operands = (value for op in function.walk() if is_opaque(op) for value in op.operands)
    return any(is_planned(value.type) or file_of(value.type) for value in operands)


RELOAD = Reshaping("reload", _reload)
