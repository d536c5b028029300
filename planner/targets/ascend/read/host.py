"""Views of the ops around the vector code, alike for custom form, generic form and built ops."""

from __future__ import annotations

from typing import NamedTuple

from planner.errors import InputError
from planner.ir import Op, Value
from planner.ir.dialects.view import View
from planner.ir.ops import Spelling
from planner.targets.ascend.read.words import mode_word


def _custom_form(op: Op) -> Spelling | None:
    return op.spelling if op.spelling and not op.spelling.is_generic else None


def _segment_sizes(op: Op) -> tuple[int, ...]:
    sizes = op.attributes.get("operandSegmentSizes", ())
    if not isinstance(sizes, tuple) or not all(isinstance(n, int) and n >= 0 for n in sizes):
        raise InputError("operandSegmentSizes must be an array of counts", op.location)
    return sizes


class AllocTile(View):
    """`pto.alloc_tile addr = %address`"""

    NAMES = ("pto.alloc_tile",)

    @property
    def address(self) -> Value | None:
        """None where the kernel leaves the tile's place in UB open."""
        if custom := _custom_form(self.op):
            has_address = custom.words[:1] == ("addr",)
        else:
            has_address = any(_segment_sizes(self.op)[:1])
        return self.op.operands[0] if has_address and self.op.operands else None


class MemoryBarrier(View):
    """`pto.mem_bar "VST_VLD"`"""

    NAMES = ("pto.mem_bar",)

    @property
    def kind(self) -> str | None:
        return mode_word(self.op, "kind")


class Repeat(NamedTuple):
    """One level of a DMA's loop nest."""

    times: Value
    source_stride: Value
    target_stride: Value


class Dma(View):
    """`pto.mte_gm_ub %source, %target, %cache, %length nburst(...) loop(...) pad(...)`

    Only a copy from global memory has `%cache` there. The op must have operands up to its `nburst`.
    """

    NAMES = ("pto.mte_gm_ub", "pto.mte_ub_gm", "pto.mte_ub_ub")

    @property
    def spaces(self) -> tuple[str, str]:
        """Of the source and the target: `gm` or `ub`."""
        _, source, target = self.op.name.split("_")
        return source, target

    @property
    def length(self) -> Value:
        """Of one row."""
        return self.op.operands[self._bursts_at - 1]

    @property
    def repeats(self) -> list[Repeat]:
        """The bursts, then each loop around them."""
        lists = [self.op.operands[self._bursts_at :][:3], *self._loops_and_padding()[0]]
        if any(len(items) != 3 for items in lists):
            message = f"each loop of {self.op.name} has a count and two strides"
            raise InputError(message, self.op.location)
        return [Repeat(*items) for items in lists]

    @property
    def padding(self) -> tuple[Value, ...]:
        """Empty, or the value to pad with and then any counts for the left and the right."""
        return self._loops_and_padding()[1]

    @property
    def _bursts_at(self) -> int:
        return 4 if self.spaces[0] == "gm" else 3

    def _loops_and_padding(self) -> tuple[list[tuple[Value, ...]], tuple[Value, ...]]:
        op, after_bursts = self.op, self._bursts_at + 3
        if custom := _custom_form(op):
            # A rewrite may have replaced the operands that the text mentions.
            now = dict(zip(custom.values, op.operands, strict=False))
            lists = [
                (keyword, tuple(now[item] for item in items if isinstance(item, Value)))
                for keyword, items in custom.clauses
            ]
            padding = next((items for keyword, items in lists if keyword == "pad"), ())
            return [items for keyword, items in lists if keyword == "loop"], padding
        # The generic form lists all the counts, then all source strides, then all target strides.
        rest = op.operands[after_bursts:]
        if op.name == "pto.mte_ub_gm":
            count, cache_controls = divmod(len(rest), 3)
            rest = rest[cache_controls:]
        else:
            count = min(len(rest), next(iter(_segment_sizes(op)[after_bursts:]), 0))
        return [rest[level : 3 * count : count] for level in range(count)], rest[3 * count :]
