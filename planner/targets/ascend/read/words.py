"""The words that choose an op's mode, which a custom form may write bare."""

from __future__ import annotations

from collections.abc import Collection

from planner.errors import InputError, suggest
from planner.ir import Op
from planner.ir.attributes import Opaque


def mode_word(op: Op, name: str, allowed: Collection[str] = ()) -> str | None:
    """The attribute `name`, or else the bare word that stands for it, without any wrapping.

    `dist = "NORM"`, a bare `"NORM"` and `#pto<dist NORM>` all give `NORM`.
    """
    written = op.attributes.get(name)
    if written is None and op.spelling is not None:
        words = op.spelling.words
        written = next((word for word in words if word in allowed), words[0] if words else None)
    if isinstance(written, Opaque):
        return written.case.rpartition(" ")[2]
    return None if written is None else str(written)


def mode(op: Op, name: str, allowed: Collection[str], default: str | None = None) -> str:
    """One of `allowed`. Without a `default`, the op must say which."""
    word = mode_word(op, name, allowed)
    if word is None and default in allowed:
        return str(default)
    if word is None or word not in allowed:
        problem = f"needs its {name}" if word is None else f'has no {name} "{word}" on the A5'
        raise InputError(f"{op.name} {problem}", op.location, suggest(word or "", allowed))
    return word
