"""Finds the layout in what CuTe's C++ and Python print.

    !cute.memref<f16, smem, align<1024>, "S<3,3,3> o 0 o (8,64):(64,1)">
                                                     0 ∘ (8,64):(64,1)

What surrounds the notation is blanked, not cut, so that an error still points into the text
that was pasted. Every form here would be an error in the plain notation, so none hides a name.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from planner.algebra.integers import Integer
from planner.algebra.swizzles import Swizzle
from planner.errors import InputError, Location, Source

AFTER = "∘"
_OFFSET_BITS = 64

_QUOTED = r'\\?"?(?P<body>[^"\\]*)\\?"?'
_WRAPPERS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rf"[!#]?cute\.(?:layout|composed_layout|swizzle|shape|coord|int_tuple)<{_QUOTED}>",
        r'!?cute\.(?P<start>(?:memref|coord_tensor)<.*), *\\?"(?P<body>[^"\\]*)\\?">',
        r"[Tt]ensor<(?P<body>.*)>",
        r"tensor\((?P<body>.*?), *data *=.*",
        # A printed tensor is followed by its elements, and `print_layout` draws a table.
        r"(?=[^\n]*?\) o )(?P<body>[^\n]*?)(?: = *\s.*|:(?:\r?\n *[-(\d][^:]*)?)",
        r"(?P<body>[^\n]*)\n[\r \d]*\n *\+-.*",
    )
]
_TUPLES = ("Shape", "Stride", "Coord", "Tile", "tuple")
_TUPLES_MADE = ("make_shape", "make_stride", "make_coord", "make_tile")
# What a constructor's opening bracket, commas and closing bracket become.
_CONSTRUCTORS = {
    **dict.fromkeys((*_TUPLES, *_TUPLES_MADE), "(,)"),
    **dict.fromkeys(("Layout", "make_layout"), " : "),
    **dict.fromkeys(("ComposedLayout", "make_composed_layout"), f" {AFTER} "),
    **dict.fromkeys(("Int", "C"), " , "),
}
_PUNCTUATION = re.compile(rf"\b({'|'.join(_CONSTRUCTORS)})[<(]|[<(\[{{,}}\])>]")
_NOISE = re.compile(r"\bcute(?:::|\.(?=make_))|\{\}|\bstride *=(?= *[(\d])")
_NAMED_TUPLE = re.compile(
    rf"(?:cute::|cute\.)?(?:{'|'.join(_TUPLES + _TUPLES_MADE)})[<(](?P<items>.*)[>)](?:\{{\}})?",
    re.DOTALL,
)
_TILER_TYPE = re.compile(rf"[!#]?cute\.(?:tile|shape)<{_QUOTED}>")
_COMPOSED = re.compile(rf"(?<=[\w)>\]}}?]) +o +(?=[\w(?-])|{AFTER}")
# The DSL prints no closing bracket after a negative shift.
_SWIZZLE = re.compile(
    r"\b(?:(?:S|Sw|Swizzle)<|(?:Swizzle|make_swizzle)\(|SW_)"
    r" *(\d{1,9}) *[,_] *(\d{1,9}) *[,_] *(-?\d{1,9}) *[>)]?"
)
_POINTER = re.compile(r"ptr[\[<(_]|memref<|0x[0-9a-f]+@")
_ELEMENT_BITS = re.compile(r"(?:\[|flag_bits<|(?:ptr<|memref<|: )[a-z]+)(\d{1,4})")
_ADDRESS = re.compile(r"0x[0-9a-f]+")
_COUNTER = re.compile(r"ArithTuple|counting_iter|coord_tensor")


class Printed(NamedTuple):
    """`text` is `layout`, or `offset ∘ layout` under a swizzle, each where it stood."""

    text: str
    swizzle: Swizzle | None
    notes: tuple[str, ...]


def unwrap(source: Source) -> Printed:
    text, start = _without_wrapper(source.text)
    text = _without_constructors(text)
    cuts = list(_COMPOSED.finditer(text))
    begins = [0, *(cut.end() for cut in cuts)]
    stages = [(begin, text[begin : cut.start()]) for begin, cut in zip(begins, cuts, strict=False)]
    if start:
        stages.insert(0, (0, start))
    layout = text[begins[-1] :]
    if _SWIZZLE.match(layout.strip()):
        message = "a swizzle stands to the left of a layout"
        raise InputError(message, source.at(begins[-1]), "write S<3,3,3> o 0 o (8,64):(64,1)")
    head, swizzle, notes = "", None, []
    for at, stage in stages:
        where = source.at(at + len(stage) - len(stage.lstrip()))
        found = _SWIZZLE.search(stage)
        if found and swizzle:
            raise InputError("a layout can have only one swizzle", where)
        if found:
            swizzle = _swizzle(found, where)
        if _POINTER.search(stage):
            # A swizzle that comes with the pointer, or before it, acts on addresses.
            if swizzle:
                swizzle, note = _on_elements(swizzle, stage, where)
                notes.append(note)
        elif found and found[0].strip() == stage.strip():
            continue
        elif swizzle and not found and not head and ":" not in stage:
            head = " " * at + stage + AFTER
        elif not swizzle and ":" not in stage and (_COUNTER.search(stage) or "@" in layout):
            if re.search(r"[1-9?]", stage):
                first = stage.removeprefix("coord_tensor<").strip(' "\\')
                notes.append(f"the tensor starts at {first}, which is not part of its layout")
        else:
            message = "only a swizzle, its offset or a tensor's start can stand before `o`"
            raise InputError(message, where, "compose two layouts with `composition`")
    return Printed(head.ljust(begins[-1]) + layout, swizzle, tuple(notes))


def lone_swizzle(text: str) -> Swizzle | None:
    """The swizzle, if the text is nothing else."""
    found = _SWIZZLE.fullmatch(_without_constructors(_without_wrapper(text)[0]).strip())
    return _swizzle(found, Source("<layout>", text).at(0)) if found else None


def named_tiler(text: str) -> str | None:
    """The plain text of `Shape<_4,_8>`, `!cute.tile<"[4:1;_]">` and the like."""
    if found := _TILER_TYPE.fullmatch(text):
        return found["body"]
    found = _NAMED_TUPLE.fullmatch(text)
    return f"({found['items']})" if found else None


def _without_wrapper(text: str) -> tuple[str, str]:
    """Also gives the tensor's pointer or first coordinate, where the wrapper holds that."""
    start, margin = "", len(text) - len(text.lstrip())
    for wrapper in _WRAPPERS:
        if found := wrapper.fullmatch(text, margin, len(text.rstrip())):
            start = found.groupdict().get("start", "")
            text = (" " * found.start("body") + found["body"]).ljust(len(text))
            break
    return re.sub(r"\s", " ", text), start


def _without_constructors(text: str) -> str:
    """`Layout<Shape<_4,_8>,Stride<_1,_4>>` and `Layout((4,8),(1,4))` become `(4,8):(1,4)`."""
    enclosing: list[str | None] = []

    def rewrite(found: re.Match[str]) -> str:
        mark = found[0][-1]
        if mark in "<([{":
            enclosing.append(_CONSTRUCTORS.get(found[1]))
            marks, which = enclosing[-1], 0
        elif not enclosing:
            return mark
        elif mark == ",":
            marks, which = enclosing[-1], 1
        else:
            marks, which = enclosing.pop(), 2
        return marks[which].rjust(len(found[0])) if marks else found[0]

    return _PUNCTUATION.sub(rewrite, _NOISE.sub(lambda found: " " * len(found[0]), text))


def _swizzle(found: re.Match[str], where: Location) -> Swizzle:
    bits, base, shift = map(int, found.groups())
    if abs(shift) < bits:
        raise InputError(f"a swizzle of {bits} bits must shift them by at least {bits}", where)
    if bits + base + abs(shift) > _OFFSET_BITS:
        raise InputError(f"a swizzle must stay within {_OFFSET_BITS} bits", where)
    return Swizzle(bits, base, shift)


def _on_elements(swizzle: Swizzle, pointer: str, where: Location) -> tuple[Swizzle, str]:
    """The swizzle that does to elements' offsets what this one does to their byte addresses."""
    found = _ELEMENT_BITS.search(pointer)
    width = int(found[1]) if found else 0
    if width.bit_count() != 1 or width > 8 << swizzle.base:
        message = f"{swizzle} acts on addresses here, and needs elements of 2^n bits"
        raise InputError(f"{message} that it does not split", where)
    period = 1 << (swizzle.bits + swizzle.base + abs(swizzle.shift))
    address = _ADDRESS.search(pointer)
    skipped_bytes = int(address[0], 16) % period if address and swizzle.bits else 0
    base = ((8 << swizzle.base) // width).bit_length() - 1
    result = swizzle._replace(base=base, offset=Integer(skipped_bytes * 8 // width))
    note = (
        f"{swizzle} on byte addresses is {result} on {width}-bit elements, "
        f"counted from a multiple of {period} bytes"
    )
    return result, note
