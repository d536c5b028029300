"""Reshapings that change the order in which a loop's trips do their work.

body, memory        what flows through a loop's body, and which of its accesses may meet
building            new loops, and copies of old ones
cut, slots, split   one loop becomes two, with short values passed through memory
widen               several trips become one, on longer vectors
interleave          several trips run side by side
peel                a loop's last, partial trip leaves it
unroll              a short inner loop becomes straight code
"""

from planner.targets.ascend.reshape.loops.interleave import interleave_trips
from planner.targets.ascend.reshape.loops.peel import peel_tails
from planner.targets.ascend.reshape.loops.split import split_loops
from planner.targets.ascend.reshape.loops.unroll import unroll_loops
from planner.targets.ascend.reshape.loops.widen import widen_loops
from planner.targets.ascend.reshape.shape import Reshaping

PEEL_TAIL = Reshaping("peel-tail", peel_tails)
UNROLL_LOOPS = Reshaping("unroll-loops", unroll_loops)
PACK_TRIPS = Reshaping("pack-trips", split_loops, then=widen_loops)
INTERLEAVE_TRIPS = Reshaping("interleave-trips", interleave_trips)
