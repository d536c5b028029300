"""The right operand of a composition, a division or a product, and how it meets the modes.

A tiler is one layout, or a tuple with a tiler for each mode, in which `_` or `None` leaves a
mode whole. As text, `(4,8)` is one layout wherever it stands, but CuTe takes that shape for the
tuple. So it gets a note that has the other spelling.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from planner.algebra import trees
from planner.algebra.layouts import Layout, LayoutLike, begin_swizzled, finish
from planner.algebra.notation import WHOLE
from planner.algebra.printed import named_tiler
from planner.algebra.proofs import Prover, RefusedError
from planner.algebra.swizzles import Swizzle
from planner.algebra.trees import Tree
from planner.errors import InputError
from planner.limits import Limits

Tiler: TypeAlias = "LayoutLike | Sequence[Tiler] | None"
Form: TypeAlias = "LayoutLike | list[Form] | None"
Binary = Callable[[Tree, Tree, Prover], Tree]

_CLOSERS = {"<": ">", "[": "]", "(": ")"}
_WHOLE_MODE = re.compile(rf"\b(?:cute::)?(?:{'|'.join(WHOLE)})\b")


class Tiled(NamedTuple):
    """The result of an operation on each mode, and the tiler as nested lists."""

    tree: Tree
    form: Form
    prover: Prover
    swizzle: Swizzle | None

    def layout(self, regrouped: Tree | None = None) -> Layout:
        return finish(regrouped or self.tree, self.prover, swizzle=self.swizzle)

    def halves(self) -> tuple[Tree, Tree]:
        """The first and the second members of all the pairs that the operation made."""
        return _unzip(self.tree, self.form)


def by_tiler(operation: Binary, layout: LayoutLike, tiler: Tiler, strict: bool) -> Tiled:
    def apply(tree: Tree, form: Form) -> Tree:
        parts = trees.modes(tree)
        if form is None:
            return tree
        if isinstance(form, list):
            if not 0 < len(form) <= len(parts):
                message = f"a tiler of {len(form)} modes does not fit {trees.spell_tree(tree)}"
                raise InputError(message)
            return *(apply(*pair) for pair in zip(parts, form, strict=False)), *parts[len(form) :]
        tile = tiles.pop(0)
        if not _is_bare_shape(form) or len(trees.modes(tile)) > len(parts):
            return operation(tree, tile, prover)
        note = (
            f"{str(form).strip()} is read as the layout {trees.spell_tree(tile)}; to apply it "
            f"mode by mode, as CuTe does a shape, write {_spell(_nest(form, shapes=True))}"
        )
        prover.notes.append(note)
        try:
            return operation(tree, tile, prover)
        except RefusedError as error:
            raise RefusedError(error.message, error.location, note) from None

    nested = _nest(tiler)
    swizzle, (whole, *tiles), prover = begin_swizzled([layout, *_layouts(nested)], strict)
    return Tiled(apply(whole, nested), nested, prover, swizzle)


def is_by_mode(tiler: Tiler) -> bool:
    form = _nest(tiler)
    return form is None or isinstance(form, list)


def _nest(tiler: Tiler, shapes: bool = False) -> Form:
    """With `shapes`, the text of a shape is a tuple of tilers, as in CuTe."""
    if isinstance(tiler, str):
        text = tiler.strip()
        if (plain := named_tiler(text)) is not None:
            text, shapes = plain, True
        if _WHOLE_MODE.fullmatch(text.removesuffix("{}")):
            return None
        # No layout has a `_`, so this can only be CuTe's tuple.
        shapes = shapes or (text.startswith("(") and bool(_WHOLE_MODE.search(text)))
        parts = _split(text)
        if parts is None or (text.startswith("(") and ":" not in text and not shapes):
            return tiler
        return [_nest(part, shapes) for part in parts]
    if tiler is not None and isinstance(tiler, Sequence):
        return [_nest(part) for part in tiler]
    return tiler


def _split(text: str) -> list[str] | None:
    """The items between a pair of brackets; None if no one pair encloses the text."""
    if not text or text[0] not in _CLOSERS or text[-1] != _CLOSERS[text[0]]:
        return None
    depth, cuts = 0, [0]
    for at, character in enumerate(text[:-1]):
        depth += (character in "<[({") - (character in ">])}")
        Limits().check("nesting", depth)
        if depth == 0:
            return None
        if depth == 1 and character in ",;":
            cuts.append(at)
    items = [text[start + 1 : end] for start, end in zip(cuts, [*cuts[1:], -1], strict=True)]
    has_final_comma = len(items) > 1 and not items[-1].strip()
    return items[:-1] if has_final_comma else items


def _is_bare_shape(form: Form) -> bool:
    return isinstance(form, str) and isinstance(_nest(form, shapes=True), list)


def _spell(form: Form) -> str:
    return f"<{','.join(map(_spell, form))}>" if isinstance(form, list) else str(form).strip()


def _layouts(form: Form) -> Iterator[LayoutLike]:
    if isinstance(form, list):
        for part in form:
            yield from _layouts(part)
    elif form is not None:
        yield form


def _unzip(tree: Tree, form: Form) -> tuple[Tree, Tree]:
    parts = trees.modes(tree)
    if form is None:
        return tree, trees.UNIT
    if not isinstance(form, list):
        return parts[0], parts[1]
    firsts, seconds = zip(*(_unzip(*pair) for pair in zip(parts, form, strict=False)), strict=True)
    return firsts, (*seconds, *parts[len(form) :])
