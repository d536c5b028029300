"""Finds misspellings where unknown words are allowed, as in a dialect or a dump that may grow."""

from __future__ import annotations

from collections.abc import Collection

from planner.errors import InputError, Location


def refuse_slip(kind: str, word: str, known: Collection[str], location: Location | None) -> None:
    if meant := meant_by(word, known):
        raise InputError(f"there is no {kind} {word}", location, f"did you mean {meant}?")


def meant_by(word: str, known: Collection[str]) -> str | None:
    """A word that is not known, but is one edit from a known one, is taken for a mistake."""
    return None if word in known else next((k for k in known if _is_one_edit(word, k)), None)


def _is_one_edit(a: str, b: str) -> bool:
    """A letter added, dropped or changed, or two neighbours swapped."""
    if abs(len(a) - len(b)) > 1:
        return False
    same = next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(a))
    a, b = a[same:], b[same:]
    is_added, is_dropped, is_changed = a[1:] == b, a == b[1:], a[1:] == b[1:]
    is_swapped = a[:2] == b[:2][::-1] and a[2:] == b[2:]
    return is_added or is_dropped or is_changed or is_swapped
