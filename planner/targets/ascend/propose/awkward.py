"""The values for which every named layout is worth a try.

Where a value fills its registers, and plain accesses and shuffles move it, a layout that no step
asks for seldom pays. Any other value is *awkward*, and may be served best by wasting lanes:

    64 bf16                with `lane_stride = 2` they fill a register, and are stored with no mask
    48 f16 in groups of 8  with `slots = 8` each group is loaded by itself, and reduced with none
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import permutations

from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.hardware.machine import REGISTER_BYTES
from planner.targets.ascend.hardware.memory import VGATHER2, VSCATTER
from planner.targets.ascend.layouts.lanes import CACHED, Layout, Table
from planner.targets.ascend.layouts.names import SHORT_NAMES, named_layout
from planner.targets.ascend.layouts.shuffles import are_joined
from planner.targets.ascend.propose.kinds import Template

# Up to this many elements are the slots of a group op, which seeds the layouts that suit them.
# Taking those for awkward too nearly doubles 27 production kernels' candidates, and helps none.
_FEW_SLOTS = 8
MOST_REGISTERS = 8
"""Of a layout that is only tried on the chance that it pays. It is a quarter of A5's."""

Lowerings = Mapping[Layout, Sequence[Template]]
"""Those of one step, by frame."""


def is_awkward(datum: Datum, plain: Collection[Layout], accesses: Iterable[Lowerings]) -> bool:
    """`plain` are its layouts that must be joined, and `accesses` its loads and stores."""
    if datum.is_mask or datum.count <= _FEW_SLOTS:
        return False
    if datum.count * datum.width % REGISTER_BYTES and not any(map(_fills_registers, plain)):
        return True
    return needs_selections(datum, plain) or any(map(_falls_back_on_indices, accesses))


def _fills_registers(layout: Layout) -> bool:
    """With different elements, perhaps in lanes of twice or four times their width."""
    count = len(layout.elements)
    return any(
        count * stride == layout.rows.size and (layout.rows[:, ::stride] >= 0).all()
        for stride in (1, 2, 4)
    )


def needs_selections(datum: Datum, plain: Collection[Layout]) -> bool:
    """Whether no shuffle joins some two of its plain layouts."""
    if len(plain) < 2 or datum.known is not None:  # A constant is built, not converted.
        return False
    small = [datum.living(layout) for layout in plain if len(layout) <= MOST_REGISTERS]
    return not all(are_joined(source, target) for source, target in permutations(small, 2))


def _falls_back_on_indices(access: Lowerings) -> bool:
    """Whether it is a gather or a scatter, but for frames of too many registers."""
    direct = (frame for frame, lowerings in access.items() if not all(map(_is_indexed, lowerings)))
    return min(map(len, direct), default=0) > MOST_REGISTERS


def _is_indexed(lowering: Template) -> bool:
    return VGATHER2 in lowering.recipe.instructions or VSCATTER in lowering.recipe.instructions


def named_layouts(datum: Datum) -> tuple[Layout, ...]:
    return _named_layouts(datum.classes, datum.width)


@lru_cache(CACHED)
def _named_layouts(classes: Table, width: int) -> tuple[Layout, ...]:
    layouts = dict.fromkeys(named_layout(name, classes, width, False) for name in SHORT_NAMES)
    return tuple(layout for layout in layouts if len(layout) <= MOST_REGISTERS)
