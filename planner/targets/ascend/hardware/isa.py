"""VPTO's register-to-register instructions: their types, and the name that prices each."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import TypeVar

from planner.costs import Instruction
from planner.ir.attributes import Opaque
from planner.ir.types import I16, I32, INDEX, Type
from planner.targets.ascend.hardware.machine import (
    REGISTER_BYTES,
    element_type,
    is_integer,
    predicate,
    signless,
    unsigned,
    vreg,
    width_of,
)
from planner.targets.ascend.hardware.trees import Const, OpNode, Ref, Signature, signature

T = TypeVar("T")
_REMEMBERED_NUMBERS = 1 << 12


def priced(
    name: str,
    operands: tuple[Type | None, ...],
    results: tuple[Type, ...],
    attributes: Mapping[str, str] | None = None,
    tags: tuple[str, ...] = (),
    *,
    uses_memory: bool = False,
) -> Signature:
    """`pto.NAME`, at the price of NAME. A width suffix, as in `plt_b16`, is not priced apart."""
    family = name.partition("_b")[0] if name.startswith("p") else name
    price = Instruction(family, tags)
    return signature(f"pto.{name}", operands, results, attributes, price, uses_memory=uses_memory)


@cache
def element_tags(element: str) -> tuple[str, ...]:
    width = f"b{8 * width_of(element)}"
    return (element, "int", width) if is_integer(element) else (element, width)


def scalar_type(element: str) -> str:
    return signless(width_of(element)) if is_integer(element) else element


@lru_cache(_REMEMBERED_NUMBERS)
def number(value: int, width: int) -> Const:
    half = 1 << (8 * width - 1)
    return Const((int(value) + half) % (2 * half) - half, signless(width))


@cache
def _shaped(name: str, element: str, shape: str, words: tuple[tuple[str, str], ...]) -> Signature:
    width = width_of(element)
    types = {
        "v": vreg(element),
        "m": predicate(width),
        "s": element_type(scalar_type(element)),
        "n": I16,
        "c": vreg(f"si{8 * width}"),
        "x": vreg(unsigned(width)),
        "w": vreg(element.replace("16", "32")),
    }
    operands, results = (tuple(types[letter] for letter in side) for side in shape.split(">"))
    return priced(name, operands, results, dict(words), element_tags(element))


def op(name: str, element: str, shape: str, *operands: Ref, **attributes: str) -> OpNode:
    """`shape` has a letter for each operand, then `>`, then one for each result, as in `vvm>v`.

    v  a vector of `element`      m  a mask of its width        s  a scalar of it
    c  a vector of shift counts   n  one shift count            x  a vector of indices
    w  a vector of `element` widened to 32 bits
    """
    return OpNode(_shaped(name, element, shape, tuple(attributes.items())), operands)


@cache
def pset(pattern: str, width: int) -> OpNode:
    name, words = f"pset_b{8 * width}", {"pattern": pattern}
    return OpNode(priced(name, (), (predicate(width),), words, (pattern,)), ())


# Salted, because an all-true b8 mask serves every width and the emitter may widen it to fit.
ALL = OpNode(pset("PAT_ALL", 1).signature, (), salt=1)
NOTHING = pset("PAT_ALLF", 1)


def plt(count: Ref, width: int) -> OpNode:
    return OpNode(priced(f"plt_b{8 * width}", (I32,), (predicate(width), I32)), (count,))


@cache
def _logic(name: str, width: int, count: int) -> Signature:
    return priced(name, (predicate(width),) * count, (predicate(width),))


def logic(name: str, width: int, *operands: Ref) -> OpNode:
    """`pand`, `por`, `pxor`, `pnot` or `psel`; the last operand governs or selects."""
    return OpNode(_logic(name, width, len(operands)), operands)


def both(a: Ref, b: Ref, width: int) -> Ref:
    if NOTHING in (a, b):
        return NOTHING
    if a == ALL:
        return b
    return a if b == ALL else logic("pand", width, a, b, a)


def binary(name: str, element: str, a: Ref, b: Ref, mask: Ref = ALL) -> OpNode:
    return op(name, element, "vvm>v", a, b, mask)


def with_scalar(name: str, element: str, a: Ref, scalar: Ref, mask: Ref = ALL) -> OpNode:
    return op(name, element, "vsm>v", a, scalar, mask)


def precise_quotient(a: Ref, b: Ref, mask: Ref) -> OpNode:
    """Of f32. `ptoas` expands it to a division and a correction of the last place."""
    request = {"precisionType": Opaque("#pto<div_precision high_precision>")}
    operands, tags = (
        (vreg("f32"), vreg("f32"), predicate(4)),
        ("high_precision", *element_tags("f32")),
    )
    return OpNode(priced("vdiv", operands, (vreg("f32"),), request, tags), (a, b, mask))


def shifted(element: str, a: Ref, left: int) -> Ref:
    if left == 0:
        return a
    return op("vshls" if left > 0 else "vshrs", element, "vnm>v", a, number(abs(left), 2), ALL)


def compare(relation: str, element: str, a: Ref, scalar: Ref, mask: Ref = ALL) -> OpNode:
    return op("vcmps", element, "vsm>m", a, scalar, mask, cmp_mode=relation)


def splat(scalar: Ref, element: str) -> OpNode:
    return op("vbr", unsigned(width_of(element)) if is_integer(element) else element, "s>v", scalar)


def splat_bits(bits: int, width: int) -> OpNode:
    return ZERO if bits == 0 else splat(number(bits, width), unsigned(width))


ZERO = splat(number(0, 4), "ui32")


def ramp(start: Ref, element: str) -> OpNode:
    return op("vci", element, "s>v", start, order="ASC")


def select(mask: Ref, true: Ref, false: Ref, element: str) -> Ref:
    if mask == ALL or true == false:
        return true
    return false if mask == NOTHING else op("vsel", element, "vvm>v", true, false, mask)


def duplicate(a: Ref, element: str, position: str = "LOWEST") -> OpNode:
    types = (vreg(element), predicate(width_of(element)))
    return OpNode(priced("vdup", types, (vreg(element),), {"position": position}), (a, ALL))


def permute(a: Ref, indices: Ref, element: str) -> OpNode:
    return op("vselr", element, "vx>v", a, indices)


def weave(name: str, element: str | None, width: int, a: Ref, b: Ref) -> OpNode:
    """`intlv` or `dintlv`, of vectors or, with no element, of predicates."""
    if element is None:
        masks = (predicate(width),) * 2
        return OpNode(priced(f"p{name}_b{8 * width}", masks, masks), (a, b))
    return op(f"v{name}", element, "vv>vv", a, b)


def unpack(a: Ref, width: int, half: int, is_mask: bool) -> OpNode:
    """One half of the lanes, each widened with zeros."""
    if is_mask:
        part = {"part": "HIGHER" if half else "LOWER"}
        return OpNode(priced("punpack", (predicate(width),), (predicate(2 * width),), part), (a,))
    narrow, wide = vreg(unsigned(width)), vreg(unsigned(2 * width))
    return OpNode(priced("vzunpack", (narrow, INDEX), (wide,)), (a, Const(half, "index")))


def pack(a: Ref, width: int, is_mask: bool) -> OpNode:
    """The even lanes of `width`, in the lower half."""
    if is_mask:
        types = (predicate(2 * width),), (predicate(width),)
    else:
        types = (vreg(unsigned(2 * width)),), (vreg(unsigned(width)),)
    return OpNode(priced("ppack" if is_mask else "vpack", *types, {"part": "LOWER"}), (a,))


def part_name(part: int, ratio: int) -> str:
    return ("EVEN", "ODD")[part] if ratio == 2 else f"P{part}"


@cache
def _convert(source: str, result: str, part: str, rounding: str, saturation: str) -> Signature:
    given = {"part": part, "rnd": rounding, "sat": saturation}
    attributes = {key: word for key, word in given.items() if word}
    tags = (f"{source}_to_{result}".replace("!pto.", ""),)
    operands = (vreg(source), predicate(width_of(source)))
    return priced("vcvt", operands, (vreg(result),), attributes, tags)


def convert(
    a: Ref,
    source: str,
    result: str,
    part: str = "",
    rounding: str = "",
    saturation: str = "",
    mask: Ref = ALL,
) -> OpNode:
    return OpNode(_convert(source, result, part, rounding, saturation), (a, mask))


def lane_count(width: int) -> int:
    return REGISTER_BYTES // width


def balanced(combine: Callable[[T, T], T], items: Sequence[T]) -> T:
    """Combine in a tree, so that no chain of dependent instructions is longer than it must be."""
    if len(items) == 1:
        return items[0]
    half = len(items) // 2
    return combine(balanced(combine, items[:half]), balanced(combine, items[half:]))
