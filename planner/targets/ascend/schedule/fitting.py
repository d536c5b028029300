"""Reorders the blocks that need more registers than the machine has, and counts what spills."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from planner.ir import Block
from planner.ir.rewriter import Rewriter
from planner.targets.ascend.emit.emitter import Emitted
from planner.targets.ascend.facts.addresses import Addresses
from planner.targets.ascend.schedule.effects import Effects
from planner.targets.ascend.schedule.ordering import with_short_live_ranges
from planner.targets.ascend.schedule.pressure import Pressure


def spills(emitted: Emitted, pressure: Pressure, registers: Mapping[str, int]) -> dict[Block, int]:
    """By the source's block, how many registers too many its code has alive at once."""
    if all(peak <= registers[file] for file, peak in pressure.peak.items()):
        return {}
    excess = {
        source: sum(max(0, peak - registers[file]) for file, peak in pressure.within(block).items())
        for block, source in emitted.sources.items()
    }
    return {source: count for source, count in excess.items() if count}


def fitted(
    emitted: Emitted, addresses: Addresses, registers: Mapping[str, int]
) -> tuple[Emitted, Pressure]:
    """A block keeps its order unless the other one spills less."""
    pressure = Pressure(emitted.op)
    before = spills(emitted, pressure, registers)
    if not before:
        return emitted, pressure
    reordered = _reordered(emitted, set(before), addresses)
    lowered = Pressure(reordered.op)
    after = spills(reordered, lowered, registers)
    better = {block for block in before if after.get(block, 0) < before[block]}
    if better == before.keys():
        return reordered, lowered
    if not better:
        return emitted, pressure
    reordered = _reordered(emitted, better, addresses)
    return reordered, Pressure(reordered.op)


def _reordered(emitted: Emitted, wanted: set[Block], addresses: Addresses) -> Emitted:
    function, rewriter = emitted.op, Rewriter()
    effects = Effects(emitted.accesses, addresses)
    read = Counter(value for op in function.walk() for value in op.operands)
    for block, source in emitted.sources.items():
        if source in wanted:
            rewriter.reorder(block, with_short_live_ranges(block, read, effects))
    return emitted.rewritten(rewriter)
