"""Names for layouts: VMI's own, a few more, and a description for any other."""

from __future__ import annotations

import itertools
import re
import zlib
from dataclasses import dataclass
from functools import lru_cache

from planner.errors import InputError, Location, suggest
from planner.ir import Type
from planner.targets.ascend.hardware.machine import BLOCK_BYTES, REGISTER_BYTES
from planner.targets.ascend.layouts.lanes import (
    CACHED,
    Layout,
    Table,
    dense,
    renumbered,
    repeated,
    slotted,
)
from planner.targets.ascend.read.vpto import MASK_WIDTHS

_SHORT = {"c": "contiguous", "d": "deinterleaved", "bd": "block_deinterleaved"}
_SHORT |= {"ls": "lane_stride", "gs": "slots"}
_ALLOWED = {
    "contiguous": (1,),
    "deinterleaved": (1, 2, 4, 8),
    "block_deinterleaved": (2, 4, 8),
    "block": (1, 2, 4),
    "lane_stride": (1, 2, 4),
    "slots": (1, 8),
    "repeated": (2, 4, 8, 16, 32, 64, 128, 256),
}
_SETTING = re.compile(r"([a-z_]+?)(?:[=(]?(\d{1,6})\)?)?")


@dataclass(frozen=True)
class Named:
    """`block` is in elements, or None for 32 bytes. VMI has no other block, and no `copies`."""

    parts: int = 1
    block: int | None = 1
    stride: int = 1
    slots: int = 0
    copies: int = 1

    def layout(self, count: int, width: int, is_mask: bool = False) -> Layout:
        """The registers in the order of a function boundary."""
        stride = self.stride
        block = self.block or BLOCK_BYTES // width
        while is_mask and stride > 1 and width < 4:  # A strided mask is a mask of wider lanes.
            width, stride = 2 * width, stride // 2
        if self.copies > 1:
            return repeated(count, width, self.copies)
        if self.slots:
            return slotted(count, width, self.slots, stride)
        return dense(count, width, self.parts, block, stride)

    def text(self, count: int) -> str:
        if self.copies > 1:
            return f"repeated = {self.copies}"
        if self.slots:
            words = [f"num_groups = {count}", f"slots = {self.slots}"]
        elif self.parts == 1:
            words = ["contiguous"]
        elif self.block is None:
            words = [f"block_deinterleaved = {self.parts}"]
        else:
            words = [f"deinterleaved = {self.parts}"]
            if self.block != 1:
                words.append(f"block = {self.block}")
        if self.stride > 1:
            words.append(f"lane_stride = {self.stride}")
        return ", ".join(words)


CONTIGUOUS = Named()
_SLOT_NAMES = (Named(slots=1), *(Named(slots=8, stride=stride) for stride in (1, 2, 4)))
VMI_NAMES = (
    *(Named(parts, 1, stride) for stride in (1, 2, 4) for parts in (1, 2, 4)),
    *(Named(parts, None) for parts in (2, 4)),
    *_SLOT_NAMES,
)
SHORT_NAMES = (
    CONTIGUOUS,
    *(Named(parts, block) for block in (1, None) for parts in (2, 4)),
    *(Named(stride=stride) for stride in (2, 4)),
    Named(slots=8),
)
"""`c`, `d2`, `d4`, `bd2`, `bd4`, `ls2`, `ls4` and `gs8`."""
_MORE_NAMES = (
    *(Named(*shape) for shape in itertools.product((2, 4), (2, 4), (1, 2))),
    Named(8),
    *(Named(copies=copies) for copies in _ALLOWED["repeated"]),
)


def parse_name(text: str, location: Location | None) -> Named:
    """`deinterleaved = 2`, with or without `#pto.vmi.layout<...>`; or `c`, `d2`, `ls(2)`."""
    body = re.sub(r"\s|#pto\.vmi\.layout<|>", "", text.lower())
    body = re.sub(r"^gs\((\d+),(\d+)\)$", r"gs\1,ls\2", body)
    settings: dict[str, int] = {}
    for word in body.split(","):
        match = _SETTING.fullmatch(word)
        key = _SHORT.get(match[1], match[1]) if match else word
        if match is None or key not in (*_ALLOWED, "num_groups"):
            raise InputError(f"there is no layout {text}", location, suggest(key, _ALLOWED))
        settings[key] = int(match[2] or 1)
        if key in _ALLOWED and settings[key] not in _ALLOWED[key]:
            choices = ", ".join(map(str, _ALLOWED[key]))
            raise InputError(f"{key} cannot be {settings[key]}", location, f"choose from {choices}")
    blocks = "block_deinterleaved" in settings
    return Named(
        parts=settings.get("block_deinterleaved", settings.get("deinterleaved", 1)),
        block=None if blocks else settings.get("block", 1),
        stride=settings.get("lane_stride", 1),
        slots=settings.get("slots", 8 if "num_groups" in settings else 0),
        copies=settings.get("repeated", 1),
    )


def is_description(text: str) -> bool:
    """Whether it is what `label` gives for a layout that has no name."""
    return "lanes " in text or "distinct" in text


def split_width(text: str) -> tuple[int | None, str]:
    """A mask's layout is shown after its width: `b16 contiguous` gives 2 bytes and `contiguous`."""
    word, _, rest = text.strip().partition(" ")
    width = MASK_WIDTHS.get(word.lower())
    return (width, rest) if width and rest else (None, text)


def written_name(type_: Type, location: Location | None) -> Named | None:
    return parse_name(type_.params[0], location) if type_.params else None


@lru_cache(CACHED)
def named_layout(name: Named, classes: Table, width: int, is_mask: bool) -> Layout:
    """A name's layout for a value whose lanes hold the elements `classes`."""
    return renumbered(name.layout(len(classes.numbers), width, is_mask), classes).canonical[0]


@lru_cache(CACHED)
def label(layout: Layout, classes: Table, is_mask: bool) -> str:
    """The first name that fits, else the start of the first register and a checksum."""
    count, distinct = len(classes.numbers), classes.count
    prefix = f"b{8 * layout.width} " if is_mask else ""
    slots_first = (CONTIGUOUS, *_SLOT_NAMES) if count <= 8 else ()
    (first_lanes,) = (layout.rows[:1].ravel() >= 0).nonzero()
    for name in (*slots_first, *VMI_NAMES, *_MORE_NAMES):
        if len(first_lanes) > 1 and first_lanes[1] != name.stride:
            continue
        if (name.slots and count > REGISTER_BYTES) or (name.copies > 1 and distinct < count):
            continue
        if name.slots and name.slots * len(layout) < distinct:  # It would take more registers.
            continue
        if named_layout(name, classes, layout.width, False) == layout:
            return prefix + name.text(count)
    if distinct < count:
        for name in (CONTIGUOUS, *_SLOT_NAMES, *_MORE_NAMES):
            if name.layout(distinct, layout.width).canonical[0] == layout:
                return f"{prefix}{distinct} distinct: {name.text(distinct)}"
    start = " ".join("." if lane < 0 else str(lane) for lane in layout.rows[0, :6].tolist())
    checksum = zlib.crc32(layout.rows.astype("<i4").tobytes()) & 0xFFFF
    return f"{prefix}lanes {start} ... #{checksum:04x}"
