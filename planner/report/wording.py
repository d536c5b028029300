"""Numbers and names as every kind of report writes them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

BUSIEST = "on busiest unit"
UNPROVED = "not proved"


def figure(value: float) -> str:
    if value != 0 and abs(value) < 0.1:
        return f"{value:.3g}"
    return f"{value:.2f}".rstrip("0").rstrip(".")


def tally(instructions: Sequence[str]) -> str:
    counts = Counter(instructions)
    return ", ".join(name if n == 1 else f"{n} {name}" for name, n in counts.items())


def op_label(name: str) -> str:
    return name.removeprefix("pto.vmi.")


def printable(text: str) -> str:
    """With control characters spelled out, so that a name cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)
