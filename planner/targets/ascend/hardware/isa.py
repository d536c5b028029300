"""VPTO's register-to-register instructions: their syntax, and the name that prices each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

from planner.costs import Instruction
from planner.targets.ascend.hardware.code import Const, Node, Ref, Signature
from planner.targets.ascend.hardware.machine import (
    REGISTER_BYTES,
    is_integer,
    predicate,
    signless,
    unsigned,
    vreg,
    width_of,
)

T = TypeVar("T")


@cache
def signature(
    name: str,
    operands: tuple[str, ...],
    results: tuple[str, ...],
    suffix: str = "",
    tags: tuple[str, ...] = (),
    uses_memory: bool = False,
) -> Signature:
    """The usual form: `pto.name %a, %b suffix : A, B -> R`. A width suffix is not priced apart."""
    names = ", ".join(f"{{{index}}}" for index in range(len(operands)))
    escaped = suffix.replace("{", "{{").replace("}", "}}")
    arrow = f" -> {', '.join(results)}" if results else ""
    text = f"pto.{name} {names}{escaped} : {', '.join(operands)}{arrow}"
    family = name.partition("_b")[0] if name.startswith("p") else name
    return Signature(text, operands, results, Instruction(family, tags), uses_memory)


@cache
def element_tags(element: str) -> tuple[str, ...]:
    width = f"b{8 * width_of(element)}"
    return (element, "int", width) if is_integer(element) else (element, width)


def scalar_type(element: str) -> str:
    return signless(width_of(element)) if is_integer(element) else element


def number(value: int, width: int) -> Const:
    half = 1 << (8 * width - 1)
    return Const(str((int(value) + half) % (2 * half) - half), signless(width))


@cache
def _lanewise(name: str, element: str, shape: str, suffix: str) -> Signature:
    """`shape` has a letter for each operand, then `>`, then one for each result."""
    width = width_of(element)
    types = {
        "v": vreg(element),
        "m": predicate(width),
        "s": scalar_type(element),
        "n": "i16",
        "c": vreg(f"si{8 * width}"),
        "x": vreg(unsigned(width)),
        "w": vreg("f32" if name == "vexpdif" else f"{element[:-2]}32"),
    }
    operands, results = (tuple(types[letter] for letter in side) for side in shape.split(">"))
    return signature(name, operands, results, suffix, element_tags(element))


def op(name: str, element: str, shape: str, *operands: Ref, suffix: str = "") -> Node:
    return Node(_lanewise(name, element, shape, suffix), operands)


def pset(pattern: str, width: int) -> Node:
    text = f'pto.pset_b{8 * width} "{pattern}" : {predicate(width)}'
    return Node(Signature(text, (), (predicate(width),), Instruction("pset", (pattern,))), ())


# Salted, because an all-true b8 mask serves every width and the emitter may widen it to fit.
ALL = Node(pset("PAT_ALL", 1).signature, (), salt=1)
NOTHING = pset("PAT_ALLF", 1)


def plt(count: Ref, width: int) -> Node:
    return Node(signature(f"plt_b{8 * width}", ("i32",), (predicate(width), "i32")), (count,))


def logic(name: str, width: int, *operands: Ref) -> Node:
    """`pand`, `por`, `pxor`, `pnot` or `psel`; the last operand governs or selects."""
    mask = predicate(width)
    return Node(signature(name, (mask,) * len(operands), (mask,)), operands)


def both(a: Ref, b: Ref, width: int) -> Ref:
    if NOTHING in (a, b):
        return NOTHING
    return b if a == ALL else a if b == ALL else logic("pand", width, a, b, a)


def binary(name: str, element: str, a: Ref, b: Ref, mask: Ref = ALL) -> Node:
    return op(name, element, "vvm>v", a, b, mask)


def with_scalar(name: str, element: str, a: Ref, scalar: Ref, mask: Ref = ALL) -> Node:
    return op(name, element, "vsm>v", a, scalar, mask)


def shifted(element: str, a: Ref, left: int) -> Ref:
    if left == 0:
        return a
    return op("vshls" if left > 0 else "vshrs", element, "vnm>v", a, number(abs(left), 2), ALL)


def compare(relation: str, element: str, a: Ref, scalar: Ref, mask: Ref = ALL) -> Node:
    return op("vcmps", element, "vsm>m", a, scalar, mask, suffix=f', "{relation}"')


def splat(scalar: Ref, element: str) -> Node:
    return op("vbr", unsigned(width_of(element)) if is_integer(element) else element, "s>v", scalar)


def splat_bits(bits: int, width: int) -> Node:
    return ZERO if bits == 0 else splat(number(bits, width), unsigned(width))


ZERO = splat(number(0, 4), "ui32")


def ramp(start: Ref, element: str) -> Node:
    return op("vci", element, "s>v", start, suffix=' {order = "ASC"}')


def select(mask: Ref, true: Ref, false: Ref, element: str) -> Ref:
    if mask == ALL or true == false:
        return true
    return false if mask == NOTHING else op("vsel", element, "vvm>v", true, false, mask)


def duplicate(a: Ref, element: str, position: str = "LOWEST") -> Node:
    types, suffix = (vreg(element), predicate(width_of(element))), f' {{position = "{position}"}}'
    return Node(signature("vdup", types, types[:1], suffix), (a, ALL))


def permute(a: Ref, indices: Ref, element: str) -> Node:
    return op("vselr", element, "vx>v", a, indices)


def weave(name: str, element: str | None, width: int, a: Ref, b: Ref) -> Node:
    """`intlv` or `dintlv`, of vectors or, with no element, of predicates."""
    if element is None:
        masks = (predicate(width),) * 2
        return Node(signature(f"p{name}_b{8 * width}", masks, masks), (a, b))
    return op(f"v{name}", element, "vv>vv", a, b)


def unpack(a: Ref, width: int, half: int, is_mask: bool) -> Node:
    """One half of the lanes, each widened with zeros."""
    if is_mask:
        suffix = f', "{"HIGHER" if half else "LOWER"}"'
        return Node(
            signature("punpack", (predicate(width),), (predicate(2 * width),), suffix), (a,)
        )
    narrow, wide = vreg(unsigned(width)), vreg(unsigned(2 * width))
    text = f"pto.vzunpack {{0}}, {{1}} : {narrow} -> {wide}"
    form = Signature(text, (narrow, "index"), (wide,), Instruction("vzunpack"))
    return Node(form, (a, Const(str(half), "index")))


def pack(a: Ref, width: int, is_mask: bool) -> Node:
    """The even lanes of `width`, in the lower half."""
    if is_mask:
        types = (predicate(2 * width),), (predicate(width),)
    else:
        types = (vreg(unsigned(2 * width)),), (vreg(unsigned(width)),)
    return Node(signature("ppack" if is_mask else "vpack", *types, ', "LOWER"'), (a,))


def part_name(part: int, ratio: int) -> str:
    return ("EVEN", "ODD")[part] if ratio == 2 else f"P{part}"


@cache
def _convert(source: str, result: str, part: str, rounding: str, saturation: str) -> Signature:
    given = {"part": part, "rnd": rounding, "sat": saturation}
    attributes = ", ".join(f'{key} = "{word}"' for key, word in given.items() if word)
    tags = (f"{source}_to_{result}".replace("!pto.", ""),)
    operands = (vreg(source), predicate(width_of(source)))
    return signature(
        "vcvt", operands, (vreg(result),), f" {{{attributes}}}" * bool(attributes), tags
    )


def convert(
    a: Ref, source: str, result: str, part: str = "", rounding: str = "", saturation: str = ""
) -> Node:
    return Node(_convert(source, result, part, rounding, saturation), (a, ALL))


def lane_count(width: int) -> int:
    return REGISTER_BYTES // width


def balanced(combine: Callable[[T, T], T], items: Sequence[T]) -> T:
    """Combine in a tree, so that no chain of dependent instructions is longer than it must be."""
    if len(items) == 1:
        return items[0]
    half = len(items) // 2
    return combine(balanced(combine, items[:half]), balanced(combine, items[half:]))
