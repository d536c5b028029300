"""What each lane-wise op means. One row serves the VMI op and every VPTO instruction for it.

    "abs": Meaning(np.abs, np.abs, [Instruction("vabs", "v", "i8 i16 i32 f16 f32")]),

The key is the `kind` of the op's row in `read/vmi/spellings.py`. A function of floats must be
monotonic on either side of zero in each operand, which is what `ranges.py` relies on.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from planner.check.arith import maximum, minimum
from planner.targets.ascend.check import lanewise
from planner.targets.ascend.check.lanewise import F32, Formula, Function
from planner.targets.ascend.check.numbers import Array, Element, integer


class Instruction(NamedTuple):
    """`operands` come before the mask: `v` a register, `s` a scalar and `n` an integer.

    `types` are the elements that the hardware has it for; empty for any. `order` picks the
    operands as the row's functions take them.
    """

    name: str
    operands: str
    types: str = ""
    order: tuple[int, ...] | None = None


class Meaning(NamedTuple):
    """A function is None where the op does not exist. `result` is None for the operands' element.

    `integer_spread` says how poison spreads through integers. A bitwise op takes the bits of any
    element, a shift an unsigned count, and a transcendental one may be off in its last place.
    """

    floats: Function | None
    integers: Function | None
    instructions: Sequence[Instruction] = ()
    integer_spread: Function = lanewise.whole_lane
    is_bitwise: bool = False
    is_shift: bool = False
    is_transcendental: bool = False
    result: Element | None = None


INTEGERS, WIDE_INTEGERS, FLOATS = "i8 i16 i32", "i16 i32", "f16 f32"
ALL = f"{INTEGERS} {FLOATS} bf16"
_PRODUCTS = f"{WIDE_INTEGERS} {FLOATS} bf16"


def _with_scalar(name: str, types: str, scalar: str = "s") -> list[Instruction]:
    """An instruction on two registers, and its twin on a register and a scalar."""
    return [Instruction(name, "v v", types), Instruction(f"{name}s", f"v {scalar}", types)]


def _wrapping(function: Function, *instructions: Instruction) -> Meaning:
    return Meaning(function, function, instructions, lanewise.upwards)


def _bitwise(function: Function, name: str, operands: str = "v v") -> Meaning:
    instructions = [Instruction(name, operands)]
    return Meaning(None, function, instructions, lanewise.bit_by_bit, is_bitwise=True)


def _shift(function: Function, name: str) -> Meaning:
    instructions = _with_scalar(name, INTEGERS, "n")
    return Meaning(None, function, instructions, lanewise.bit_by_bit, is_shift=True)


def _transcendental(function: Function, name: str) -> Meaning:
    return Meaning(function, None, [Instruction(name, "v", FLOATS)], is_transcendental=True)


def _prelu(a: Array, slope: Array) -> Array:
    return np.where(a > 0, a, slope * a)


MEANINGS: dict[str, Meaning] = {
    "add": _wrapping(np.add, *_with_scalar("vadd", ALL)),
    "sub": _wrapping(np.subtract, Instruction("vsub", "v v", ALL)),
    "mul": _wrapping(np.multiply, *_with_scalar("vmul", _PRODUCTS)),
    "neg": _wrapping(np.negative, Instruction("vneg", "v", f"{INTEGERS} {FLOATS}")),
    "fma": _wrapping(
        lambda total, a, b: total + a * b,
        Instruction("vmula", "v v v", _PRODUCTS),
        Instruction("vmadd", "v v v", f"{FLOATS} bf16", order=(2, 0, 1)),
        Instruction("vaxpy", "v v s", FLOATS, order=(1, 0, 2)),
    ),
    "div": Meaning(
        np.divide,
        lambda a, b: np.trunc(a / b),
        [Instruction("vdiv", "v v", f"{WIDE_INTEGERS} {FLOATS}")],
    ),
    "max": Meaning(maximum, np.maximum, _with_scalar("vmax", ALL)),
    "min": Meaning(minimum, np.minimum, _with_scalar("vmin", ALL)),
    "abs": Meaning(np.abs, np.abs, [Instruction("vabs", "v", f"{INTEGERS} {FLOATS}")]),
    "relu": Meaning(
        lambda a: maximum(a, 0.0),
        lambda a: np.maximum(a, 0),
        [Instruction("vrelu", "v", f"i32 {FLOATS}")],
    ),
    # The manuals of VMI and of VPTO differ on which arm takes a zero, so these are two rows.
    "prelu": Meaning(_prelu, _prelu),
    "leaky": Meaning(
        lambda a, slope: np.where(a >= 0, a, slope * a),
        None,
        [Instruction("vprelu", "v v", FLOATS), Instruction("vlrelu", "v s", FLOATS)],
    ),
    "exp": _transcendental(np.exp, "vexp"),
    "ln": _transcendental(np.log, "vln"),
    "sqrt": _transcendental(np.sqrt, "vsqrt"),
    # Its instruction widens, so `vpto_convert.py` has it.
    "expdif": Meaning(
        lambda a, b: np.exp(F32.rounded(a - b)), None, is_transcendental=True, result=F32
    ),
    "shl": _shift(lambda a, count: a << np.minimum(count, 63), "vshl"),
    "shr": _shift(lambda a, count: a >> np.minimum(count, 63), "vshr"),
    "and": _bitwise(np.bitwise_and, "vand"),
    "or": _bitwise(np.bitwise_or, "vor"),
    "xor": _bitwise(np.bitwise_xor, "vxor"),
    "not": _bitwise(np.invert, "vnot", "v"),
}
_MOST_OPERANDS = 3


def formula_of(kind: str, element: Element) -> Formula | None:
    """None where the element type has no such operation."""
    meaning = MEANINGS[kind]
    if meaning.is_bitwise:
        element = integer(element.width)
    function = meaning.floats if element.is_float else meaning.integers
    if function is None or not element.computes:
        return None
    sources = (element, integer(element.width)) if meaning.is_shift else (element,) * _MOST_OPERANDS
    return Formula(
        kind,
        function,
        sources,
        meaning.result or element,
        spread=lanewise.whole_lane if element.is_float else meaning.integer_spread,
        is_shift=meaning.is_shift,
        is_transcendental=meaning.is_transcendental,
    )
