"""Where vector code may stand, and how far out it may move.

A place is a stretch of a block that no border cuts. Registers do not survive a `vecscope`, and
where the source has none, PTOAS draws its scopes between DMA, flags, barriers and calls.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from planner.ir import Block, Function, Op, Region
from planner.ir.dialects import scf

ISOLATED_SCOPE = "pto.strict_vecscope"
SCOPES = ("pto.vecscope", ISOLATED_SCOPE)
_HARMLESS = (
    *("arith.", "math.", "scf.", "cf.", "index.", "builtin.", "func.return", "pto.vmi."),
    *("pto.addptr", "pto.castptr", "pto.mem_bar", "pto.get_", "pto.tile_buf_addr"),
)


def is_opaque(op: Op) -> bool:
    """Whether an op may use or order memory in a way that no step describes."""
    return not op.name.startswith(_HARMLESS) or op.name == "pto.mem_bar"


@dataclass(frozen=True, eq=False, slots=True)
class Place:
    """`outer` is where its registers may come from. `loop` is the loop whose body it is."""

    block: Block
    depth: int
    outer: Place | None
    loop: Op | None

    def outwards(self) -> Iterator[Place]:
        place: Place | None = self
        while place is not None:
            yield place
            place = place.outer


class Places:
    """`of` has the place of each op, and the first place of each block."""

    def __init__(self, function: Function) -> None:
        self.of: dict[Op | Block, Place] = {}
        self._borders: dict[Op, bool] = {}
        self._region(function.body, 0, None, None, scoped=False)

    def _is_border(self, op: Op) -> bool:
        if op not in self._borders:
            self._borders[op] = not op.name.startswith(_HARMLESS) or any(
                self._is_border(inner) for r in op.regions for b in r.blocks for inner in b.ops
            )
        return self._borders[op]

    def _region(
        self, region: Region, depth: int, outer: Place | None, loop: Op | None, scoped: bool
    ) -> None:
        cut = not scoped and any(self._is_border(op) for b in region.blocks for op in b.ops)
        for index, block in enumerate(region.blocks):
            if index:  # The entry block runs before every other.
                outer, loop = None if cut else self.of[region.entry], None
            level = depth + 1 if index else depth
            place = self.of[block] = Place(block, level, outer, loop)
            for op in block.ops:
                self.of[op] = place
                border = cut and self._is_border(op)
                for inner in op.regions:
                    self._region(
                        inner,
                        level + 1,
                        None if border or op.name in SCOPES else place,
                        op if scf.is_loop(op) else None,
                        scoped or op.name in SCOPES,
                    )
                if border:
                    place = Place(block, level, None, None)
