"""Where vector code may stand, and how far out it may move.

A place is a stretch of a block that no border cuts. Registers do not survive a `vecscope`, and
where the source has none, PTOAS draws its scopes between DMA, flags, barriers and calls.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from planner.ir import Block, Function, Op, Region
from planner.ir.dialects import scf
from planner.targets.ascend.read.vmi import is_vmi

ISOLATED_SCOPE = "pto.strict_vecscope"
SCOPES = ("pto.vecscope", ISOLATED_SCOPE)
_HARMLESS_BY_DIALECT = {
    "arith": """constant addi subi muli divsi divui ceildivsi ceildivui floordivsi remsi remui
        andi ori xori shli shrsi shrui minsi minui maxsi maxui addui_extended mulsi_extended
        mului_extended addf subf mulf divf remf negf minimumf maximumf minnumf maxnumf cmpi cmpf
        select index_cast index_castui extsi extui trunci extf truncf sitofp uitofp fptosi fptoui
        bitcast""",
    "math": """absf absi ceil floor round roundeven trunc copysign fma sqrt rsqrt exp exp2 expm1
        log log2 log10 log1p powf fpowi ipowi sin cos tan tanh erf ctlz cttz ctpop""",
    "index": """constant add sub mul divs divu ceildivs ceildivu floordivs rems remu and or xor
        shl shrs shru mins minu maxs maxu cmp casts castu""",
    "scf": "for while if index_switch execute_region yield condition",
    "cf": "br cond_br switch",
    "func": "return",
    "builtin": "unrealized_conversion_cast",
    "pto": """addptr castptr tile_buf_addr get_block_idx get_block_num get_subblock_idx
        get_subblock_num get_tensor_view_dim get_tensor_view_stride negi ftof ftoi itof sbitset0
        sbitset1""",
}
_HARMLESS = frozenset(
    f"{dialect}.{name}" for dialect, names in _HARMLESS_BY_DIALECT.items() for name in names.split()
)


def is_opaque(op: Op) -> bool:
    """Whether an op may use or order memory in a way that no step describes. Any unknown op may."""
    return op.name not in _HARMLESS and not is_vmi(op)


@dataclass(frozen=True, eq=False, slots=True)
class Place:
    """`outer` is where its registers may come from. `loop` is the loop whose body it is."""

    function: Function
    block: Block
    depth: int
    outer: Place | None
    loop: Op | None

    def enclosing(self) -> Iterator[Op]:
        """The ops round it, from the inside out."""
        return self.function.enclosing(self.block)

    def outwards(self) -> Iterator[Place]:
        place: Place | None = self
        while place is not None:
            yield place
            place = place.outer


class Places:
    """`of` has the place of each op, and the first place of each block."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self.of: dict[Op | Block, Place] = {}
        self._borders: dict[Op, bool] = {}
        self._region(function.body, 0, None, None, scoped=False)

    def _is_border(self, op: Op) -> bool:
        if op not in self._borders:
            self._borders[op] = (is_opaque(op) and op.name != "pto.mem_bar") or any(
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
            place = self.of[block] = Place(self._function, block, level, outer, loop)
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
                    place = Place(self._function, block, level, None, None)
