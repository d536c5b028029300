"""Reshapings that need fewer lane-wise ops, or narrower ones, for the same bits.

reading, writing       VMI to terms, and changed terms back to VMI
terms, transfer, bits  terms, and what is known of their lanes
demand, simplify       which bits are needed; which of a rule's offers are taken
waiting                no store may stop waiting for a load of its own bytes
the other modules      the rules, each with its reason

Which NaN an op gives is left open by the hardware, and is the one thing that may change.
"""

from planner.targets.ascend.reshape.lanes.parts import STORE_PARTS
from planner.targets.ascend.reshape.lanes.reshapings import KNOWN_BITS, LATE_WIDENING

__all__ = ["KNOWN_BITS", "LATE_WIDENING", "STORE_PARTS"]
