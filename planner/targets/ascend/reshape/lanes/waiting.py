"""A rewrite may find that an operand changes no bit, and yet a store may rely on waiting for it."""

from __future__ import annotations

from planner.ir import Function
from planner.targets.ascend.facts.addresses import Addresses
from planner.targets.ascend.facts.waits import Waits
from planner.targets.ascend.read.vmi import decode
from planner.targets.ascend.reshape.loops.memory import Memory
from planner.targets.ascend.reshape.shape import Shape


def keeps_every_wait(before: Shape, after: Shape) -> bool:
    pairs = zip(before.functions, after.functions, strict=True)
    return not any(_lets_a_store_overtake(old, new, before.addresses) for old, new in pairs)


def _lets_a_store_overtake(old: Function, new: Function, addresses: Addresses) -> bool:
    """These rewrites keep the stores in their order, and the results of the loads."""
    before, after, memory = Waits(old), Waits(new), Memory(old, addresses)
    source = {load.result: load for load in before.loads}
    still_read = {
        source[load.result] for load in after.loads if any(map(new.users.get, load.results))
    }
    for store, rewritten in zip(before.stores, after.stores, strict=True):
        kept = (source[load.result] for load in after.awaited(rewritten))
        for load in still_read.intersection(before.awaited(store, but=kept)):
            if memory.meet_ever(memory.access(decode(load)), memory.access(decode(store))):
                return True
    return False
