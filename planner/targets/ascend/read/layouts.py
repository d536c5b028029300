"""A layout as VMI writes it, read into its settings. What they mean is not said here."""

from __future__ import annotations

import re

from planner.errors import InputError, Location
from planner.ir import Type

_SETTING = re.compile(r"\s*(\w+)\s*(?:=\s*([1-9]\d{0,3})\s*)?")
_KEYS = ("contiguous", "deinterleaved", "block_deinterleaved", "lane_stride", "num_groups", "slots")


def written_layout(type_: Type) -> str | None:
    """What stands inside the `#pto.vmi.layout<...>` of a vector's type."""
    written = re.search(r"layout<(.*)>", " ".join(type_.params))
    return written[1] if written else None


def layout_settings(text: str, location: Location | None) -> dict[str, int]:
    """`contiguous, lane_stride = 2` gives {"contiguous": 1, "lane_stride": 2}."""
    matches = [_SETTING.fullmatch(part) for part in text.split(",")]
    settings = {match[1]: int(match[2] or 1) for match in matches if match and match[1] in _KEYS}
    if len(settings) != len(matches):
        raise InputError(f"cannot read the layout <{text}>", location)
    return settings
