"""Pale colours that dark text can be read on."""

from __future__ import annotations

from colorsys import hls_to_rgb

_GOLDEN_TURN = 0.381966


def _hex(hue: float, lightness: float) -> str:
    return "#" + "".join(f"{round(255 * part):02x}" for part in hls_to_rgb(hue, lightness, 0.75))


def distinct(number: int) -> str:
    """Each lies far from those before it."""
    return _hex((0.58 + number * _GOLDEN_TURN) % 1, 0.84 - 0.09 * (number // 5 % 2))


def ramp(share: float) -> str:
    """From blue at 0 to red at 1."""
    return _hex(0.66 * (1 - share), 0.72)
