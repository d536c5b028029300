"""The table of `pto` ops, and checks on their operands. Emitted text is not trusted."""

from __future__ import annotations

import re
from collections.abc import Callable

from planner.check.arith import Action
from planner.errors import InputError
from planner.ir import Op, Type, Value
from planner.targets.ascend.check.cells import REGISTER
from planner.targets.ascend.check.core import Core, Maker, fault
from planner.targets.ascend.check.numbers import Element, element_of
from planner.targets.ascend.read.vpto import mask_width

MAKERS: dict[str, Maker] = {}
_DIALECTS = ("builtin.", "memref.", "pto.")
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
            MAKERS[name if name.startswith(_DIALECTS) else f"pto.{name}"] = checked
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
