"""The table of `pto` ops, and checks on how one is written. Emitted text is not trusted."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

from planner.check.arith import Action
from planner.errors import InputError, suggest
from planner.ir import Op, Type, Value
from planner.targets.ascend.check.cells import REGISTER
from planner.targets.ascend.check.core import Core, Maker, fault
from planner.targets.ascend.check.numbers import Element, element_of

MAKERS: dict[str, Maker] = {}
MASK_WIDTHS = {"b8": 1, "b16": 2, "b32": 4}
_KINDS = {"!pto.vreg": "v", "!pto.mask": "m", "!pto.align": "a", "!pto.ptr": "p", "memref": "p"}
_WORDS = {"v": "register", "m": "mask", "a": "align", "p": "pointer", "n": "integer", "s": "scalar"}


def kind_of(type_: Type) -> str:
    """A letter of `_WORDS`, `f` for a float, or `x` for anything else."""
    return _KINDS.get(type_.name) or ("n" if type_.is_integer else "f" if type_.is_float else "x")


def defines(names: str, signature: str | None = None) -> Callable[[Maker], Maker]:
    """Register the maker of some ops. `signature` is a pattern in the letters of `_WORDS`."""

    def register(maker: Maker) -> Maker:
        def checked(core: Core, op: Op) -> Action:
            if signature is not None:
                _check(op, signature)
            return maker(core, op)

        for name in names.split():
            MAKERS[name if "." in name else f"pto.{name}"] = checked
        return maker

    return register


def _check(op: Op, signature: str) -> None:
    sides = ("".join(kind_of(v.type) for v in values) for values in (op.operands, op.results))
    if not re.fullmatch(signature.replace(" ", "").replace("s", "[nf]"), "->".join(sides)):
        expected = re.sub("[a-z]", lambda letter: _WORDS.get(letter[0], "value"), signature)
        raise InputError(
            f"{op.name} has the wrong operands or results", op.location, f"its form is: {expected}"
        )
    for value in (*op.operands, *op.results):
        if kind_of(value.type) == "v":
            if (value.type.size or 0) * element_of(value.type).width != REGISTER:
                raise InputError(f"{value.type} is not a register of 256 bytes", op.location)
        elif kind_of(value.type) == "m":
            mask_width(value)


def mnemonic(op: Op) -> str:
    return op.name.removeprefix("pto.")


def token(op: Op, name: str, allowed: Collection[str], default: str | None = None) -> str:
    """An attribute, which a custom form may write as a bare word."""
    written = op.attributes.get(name)
    if written is None:
        written = next((word for word in op.words if word in allowed), None)
        written = written or next(iter(op.words), default)
    word = re.sub(r".*[< ]|>", "", str(written))
    if word not in allowed:
        problem = f"needs its {name}" if written is None else f'has no {name} "{word}" on the A5'
        raise InputError(f"{op.name} {problem}", op.location, suggest(word, allowed))
    return word


def mask_width(mask: Value) -> int:
    width = MASK_WIDTHS.get("".join(mask.type.params))
    if width is None:
        raise InputError(f"there is no type {mask.type}", mask.location, "use b8, b16 or b32")
    return width


def require_masks(op: Op, width: int) -> None:
    """Every mask of the op must be of the width of the lanes that it governs."""
    for value in (*op.operands, *op.results):
        if kind_of(value.type) == "m" and mask_width(value) != width:
            raise fault(
                op,
                f"has a mask of the wrong width: %{value.name} is b{8 * mask_width(value)}, "
                f"and the lanes have {8 * width} bits",
            )


def common_element(op: Op, *values: Value) -> Element:
    """The element of registers that must agree, but for their sign."""
    first, *others = (element_of(value.type) for value in values)
    for other in others:
        if other is not first and (other.width != first.width or other.is_float or first.is_float):
            raise InputError(f"{op.name} mixes {first} and {other}", op.location)
    return first
