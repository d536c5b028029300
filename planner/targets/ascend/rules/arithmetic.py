"""The lane-wise ops, and the instructions for one register of each.

A new op is a row of `LANEWISE`. Kind `k` becomes `pto.vk` on its operands and a mask, unless
`on_vectors` says otherwise.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from planner.targets.ascend.facts.data import Splat
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import (
    FLOATS,
    integer,
    is_integer,
    movable,
    unsigned,
    width_of,
)
from planner.targets.ascend.hardware.trees import Const, Ref

MIRRORED = {"eq": "eq", "ne": "ne", "one": "one", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_LARGEST_F16 = 65504

_INTEGERS = ("i8", "i16", "i32")
_NUMBERS = (*_INTEGERS, *FLOATS)
_IEEE = ("f32", "f16")


class Traits(NamedTuple):
    """`elements` are the types that A5 has the op on, with integers signless; None is any type.

    `read_as` is the type that its instruction is given: an integer's sign may be left as
    "written", follow the op's "sign", or be fixed; "bits" serves every type. `results` has "v" for
    each vector and "m" for each mask. An op that `commutes` has a form `pto.vks` with a scalar.
    """

    elements: tuple[str, ...] | None
    read_as: Literal["written", "sign", "signed", "unsigned", "bits"] = "written"
    results: str = "v"
    commutes: bool = False


LANEWISE = {
    "add": Traits(_NUMBERS, commutes=True),
    "sub": Traits(_NUMBERS),
    "mul": Traits(("i16", "i32", *FLOATS), commutes=True),
    "fma": Traits(("i16", "i32", *FLOATS)),
    "div": Traits(("i16", "i32", *_IEEE), "sign"),
    "max": Traits(_NUMBERS, "sign", commutes=True),
    "min": Traits(_NUMBERS, "sign", commutes=True),
    "abs": Traits(_NUMBERS, "sign"),
    "neg": Traits(_NUMBERS, "signed"),
    "relu": Traits(_NUMBERS, "sign"),
    "prelu": Traits(FLOATS),
    "exp": Traits(_IEEE),
    "expdif": Traits(_IEEE),
    "ln": Traits(_IEEE),
    "sqrt": Traits(_IEEE),
    "shl": Traits(_INTEGERS, "unsigned"),
    "shr": Traits(_INTEGERS, "sign"),
    "mull": Traits(("i32",), "sign", results="vv"),
    "addc": Traits(("i32",), "unsigned", results="vm"),
    "subc": Traits(("i32",), "unsigned", results="vm"),
    "cmp": Traits(_NUMBERS, "sign", results="m"),
    "and": Traits(None, "bits"),
    "or": Traits(None, "bits"),
    "xor": Traits(None, "bits"),
    "not": Traits(None, "bits"),
    "select": Traits(None, "bits"),
}


class Operation(NamedTuple):
    """`element` is the operands' type, and None for masks."""

    kind: str
    element: str | None
    signed: bool = False
    predicate: str = ""
    precise: bool = False

    @property
    def traits(self) -> Traits:
        return LANEWISE[self.kind]

    def limit(self) -> str | None:
        """What the hardware lacks for this op, if anything."""
        element, legal = self.element, self.traits.elements
        if self.precise and element != "f32":
            return f"only f32 has a division of high precision, not {element}"
        if self.kind == "div" and is_integer(element or "") and not self.signed:
            return f"ptoas expands a division of si16 or si32, but none of {element}"
        if element is None or legal is None or isa.scalar_type(element) in legal:
            return None
        return f"A5 has no {self.kind} on {element}"

    @property
    def typed(self) -> str:
        """The element with its sign spelled out, where the result depends on it."""
        element, read_as = self.element or "ui8", self.traits.read_as
        if read_as == "bits":
            return movable(element, width_of(element))
        if read_as == "written" or not is_integer(element):
            return element
        return integer(width_of(element), self.signed if read_as == "sign" else read_as == "signed")


def on_masks(kind: str, width: int, operands: Sequence[Ref], mask: Ref) -> Ref:
    if kind == "select":
        condition, true, false = operands
        if condition in (isa.ALL, isa.NOTHING):
            return true if condition == isa.ALL else false
        return isa.logic("psel", width, true, false, condition)
    if kind == "and" and mask == isa.ALL:
        return isa.both(operands[0], operands[1], width)
    return isa.logic(f"p{kind}", width, *operands, mask)


def on_vectors(operation: Operation, operands: Sequence[Ref], mask: Ref) -> tuple[Ref, ...]:
    kind, element = operation.kind, operation.typed
    a, b = operands[0], operands[-1]
    match kind:
        case "select":
            return (isa.select(a, operands[1], b, element),)
        case "cmp":
            return (_compare(operation, "vcmp", "vvm>m", a, b, mask),)
        case "shl" | "shr":
            return (isa.op(f"v{kind}", element, "vcm>v", a, b, mask),)
        case "fma":
            return (isa.op("vmula", element, "vvvm>v", *operands, mask),)
        case "expdif":
            return (isa.op("vexpdif", element, "vvm>w", a, b, mask, part="ODD"),)
        case "div" if operation.precise:
            return (isa.precise_quotient(a, b, mask),)
        case "mull" | "addc" | "subc":
            name, shape = f"v{kind}", f"vvm>{operation.traits.results}"
            if len(operands) == 3:
                name, shape = f"v{kind}s", "vvmm>vm"
            node = isa.op(name, element, shape, *operands, mask)
            return node, node.result(1)
        case "prelu":  # vprelu would give +0 where the slope times zero is -0.
            positive = isa.op("vcmp", element, "vvm>m", a, isa.ZERO, mask, cmp_mode="gt")
            return (isa.select(positive, a, isa.binary("vmul", element, a, b, mask), element),)
        case "abs" | "neg" if element == "bf16":
            name, bits = ("vand", 0x7FFF) if kind == "abs" else ("vxor", 0x8000)
            return (isa.binary(name, "ui16", a, isa.splat_bits(bits, 2), mask),)
        case "abs" | "relu" if element.startswith("u"):
            return (isa.select(mask, a, isa.ZERO, element),)
        case "relu" if element not in ("f32", "f16", "si32"):
            return (isa.binary("vmax", element, a, isa.ZERO, mask),)
        case "not":
            return (isa.op("vnot", unsigned(width_of(element)), "vm>v", a, mask),)
    return (isa.op(f"v{kind}", element, "v" * len(operands) + "m>v", *operands, mask),)


def _compare(operation: Operation, name: str, shape: str, a: Ref, b: Ref, mask: Ref) -> Ref:
    def by(relation: str) -> Ref:
        return isa.op(name, operation.typed, shape, a, b, mask, cmp_mode=relation)

    if operation.predicate == "one":
        return isa.logic("por", width_of(operation.typed), by("lt"), by("gt"), mask)
    return by(operation.predicate)


def with_scalar(
    operation: Operation, operands: Sequence[Ref], splat: Splat, mask: Ref
) -> Ref | None:
    """The form that takes the last operand as a scalar, where there is one."""
    kind, element, a = operation.kind, operation.typed, operands[0]
    scalar, number = splat.scalar, splat.number
    if kind in ("shl", "shr") and splat.count is not None:
        return isa.op(f"v{kind}s", element, "vnm>v", a, splat.count, mask)
    if scalar is None:
        return None
    if kind == "cmp":
        return _compare(operation, "vcmps", "vsm>m", a, scalar, mask)
    if operation.traits.commutes and (kind, element) != ("mul", "bf16"):
        return isa.with_scalar(f"v{kind}s", element, a, scalar, mask)
    if kind == "sub" and number is not None and not math.isnan(number):
        if is_integer(element):
            negated = isa.number(-int(number), width_of(element))
        else:
            negated = Const.of(-number, element)
        return isa.with_scalar("vadds", element, a, negated, mask)
    if element in _IEEE:
        if kind == "fma":
            return isa.op("vaxpy", element, "vvsm>v", operands[1], a, scalar, mask)
        if kind == "prelu" and number is not None and 0 < number < _LARGEST_F16:
            return isa.with_scalar("vlrelu", element, a, scalar, mask)
    return None
