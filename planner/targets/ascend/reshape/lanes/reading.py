"""Reads a function's VMI as terms. An op that has no term takes roots and gives "given" vectors."""

from __future__ import annotations

import math
from typing import NamedTuple

from planner.ir import Block, Function, Op, Value
from planner.ir.dialects import arith, scf
from planner.ir.numbers import Float, Number, has_encoding, scalar_value
from planner.targets.ascend.read.vmi import (
    Vmi,
    decode,
    element_of,
    is_mask,
    is_planned,
    is_vmi,
    lanes_of,
)
from planner.targets.ascend.reshape.lanes.bits import Bits, all_ones
from planner.targets.ascend.reshape.lanes.operators import (
    BITWISE,
    EXTREMES,
    LANEWISE,
    MANTISSA_BITS,
    MASK,
    REDUCTIONS,
    Operator,
    integer,
    is_integer,
    width_of,
)
from planner.targets.ascend.reshape.lanes.terms import Term, apply, constant, leaf, resized
from planner.targets.ascend.reshape.shape import Shape

_ON_FLOATS = ("abs", "neg", *EXTREMES, *REDUCTIONS)
_READ_SIGN = ("abs", "shr", *EXTREMES, *REDUCTIONS)
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}


class Use(NamedTuple):
    op: Op
    position: int


def element_read(value: Value, signed: bool = False) -> str:
    element = element_of(value)
    if is_mask(value.type):
        return MASK
    return integer(element.bits or 0, signed) if element.is_integer else element.name


def is_fixed(value: Value, shape: Shape) -> bool:
    """Whether the source or an option says something of this value's layout."""
    has_width = is_mask(value.type) and element_of(value).name != MASK
    is_named = any(name == value.name for name, _ in shape.options.wanted)
    return bool(value.type.params) or has_width or is_named


class Reading:
    """`terms` has the term of each vector, and `roots` that of each use by an op with no term.

    `pure` are the ops that have one, which may go once nothing uses them. A store that keeps the
    low bits of each lane is among `truncating`, and its root is the truncation.
    """

    def __init__(self, function: Function, shape: Shape) -> None:
        self.function = function
        self.terms: dict[Value, Term] = {}
        self.roots: dict[Use, Term] = {}
        self.pure: set[Op] = set()
        self.truncating: set[Use] = set()
        self._shape = shape
        self._loops = 0
        self._block(function.body.entry)

    def is_fixed(self, value: Value) -> bool:
        return is_fixed(value, self._shape)

    def _block(self, block: Block) -> None:
        self._give(block.arguments)
        for op in block.ops:
            vmi = decode(op) if is_vmi(op) else None
            vectors = [value for value in (*op.operands, *op.results) if is_planned(value.type)]
            is_free = len(op.results) == 1 and not any(map(self.is_fixed, vectors))
            if vmi and is_free and (term := self._term(vmi)):
                self.terms[op.result] = term
                if term.value is not op.result:
                    self.pure.add(op)
            else:
                self._opaque(op, vmi)

    def _give(self, values: tuple[Value, ...]) -> None:
        for value in values:
            if is_planned(value.type):
                given = Operator("given", element_read(value))
                self.terms[value] = leaf(given, lanes_of(value), value, self._loops)

    def _opaque(self, op: Op, vmi: Vmi | None) -> None:
        for position, operand in enumerate(op.operands):
            if is_planned(operand.type):
                self.roots[Use(op, position)] = self.terms[operand]
        if vmi and vmi.kind == "group_store" and vmi.pointer and not self.is_fixed(vmi.inputs[0]):
            use, width = Use(op, 0), element_of(vmi.pointer).bits or 0
            if width < self.roots[use].width:
                self.roots[use] = resized(self.roots[use], width)
                self.truncating.add(use)
        self._loops += scf.is_loop(op)
        for region in op.regions:
            for block in region.blocks:
                self._block(block)
        self._loops -= scf.is_loop(op)
        self._give(op.results)

    def _term(self, vmi: Vmi) -> Term | None:
        result = vmi.op.result
        if vmi.pointer is not None:
            return None
        if vmi.kind in ("prefix_mask", "iota", "constant"):
            return self._generated(vmi)
        if vmi.kind == "bitcast":
            term = self.terms[vmi.inputs[0]]
            return term if term.lanes == lanes_of(result) else None
        if vmi.kind == "broadcast" and not is_planned(vmi.inputs[0].type):
            return self._operand(vmi.inputs[0], result)
        operator = _operator(vmi)
        like = vmi.inputs[0] if vmi.inputs else result
        operands = [self._operand(value, like) for value in vmi.inputs] if operator else []
        terms = [operand for operand in operands if operand]
        if operator is None or len(terms) < len(operands):
            return None
        if vmi.kind in ("shl", "shr") and terms[0].width != terms[1].width:
            return None
        mask = self.terms[vmi.mask] if vmi.mask else constant(1, 1, lanes_of(result))
        if vmi.kind in REDUCTIONS:
            return apply(operator, terms[0], mask, lanes=lanes_of(result))
        return _under(mask, _applied(operator, terms, lanes_of(result)))

    def _operand(self, value: Value, like: Value) -> Term | None:
        """A scalar is a splat, with the lanes and the element of `like`."""
        if is_planned(value.type):
            return self.terms[value]
        element, lanes = element_read(like), lanes_of(like)
        width = width_of(element)
        if value.type.is_integer and is_integer(element):
            bits = self._scalar_bits(value, width)
        elif value.type == element_of(like) and element in MANTISSA_BITS:
            literal = arith.Constant.of(self.function.producer.get(value))
            if literal and literal.scalar is not None:
                return constant(_bits_of(literal.scalar, like), width, lanes)
            bits = Bits.unknown(width)
        else:
            return None
        if bits.constant is not None:
            return constant(bits.constant, width, lanes)
        if value.type.bits != width:
            return None
        return leaf(Operator("splat", element), lanes, value, self._loops, bits)

    def _bounds(self, scalar: Value) -> tuple[float, float]:
        return self._shape.addresses[scalar].bounds()

    def _scalar_bits(self, scalar: Value, width: int, below: int = 0, above: int = 0) -> Bits:
        """Of a scalar plus anything from `-below` to `above`."""
        low, high = self._bounds(scalar)
        # How a narrower scalar is extended matters only if its top bit may be set.
        own = scalar.type.bits or 0
        is_unambiguous = own >= width or (low >= 0 and high <= all_ones(own - 1))
        if not (math.isfinite(low) and math.isfinite(high) and is_unambiguous):
            return Bits.unknown(width)
        return Bits.between(width, int(low) - below, int(high) + above)

    def _generated(self, vmi: Vmi) -> Term | None:
        result = vmi.op.result
        element, lanes = element_read(result), lanes_of(result)
        width, size = width_of(element), lanes // vmi.groups
        on, bits = 0, Bits.unknown(width)
        if vmi.kind == "prefix_mask":
            least = self._bounds(vmi.inputs[0])[0] if vmi.inputs else vmi.numbers[0]
            count = int(min(max(least, 0), size))
            on = sum(all_ones(count) << first for first in range(0, lanes, size))
            if count == size:
                return constant(1, 1, lanes)
        elif vmi.kind == "iota" and is_integer(element):
            reach = (size - 1, 0) if vmi.descending else (0, size - 1)
            bits = self._scalar_bits(vmi.inputs[0], width, *reach)
        elif vmi.kind == "constant" and (is_integer(element) or has_encoding(element_of(result))):
            numbers = [_bits_of(number, result) for number in vmi.numbers]
            bits = Bits.between(width, min(numbers), max(numbers))
            if bits.constant is not None:
                return constant(bits.constant, width, lanes)
            if element == MASK:
                on = sum((number & 1) << lane for lane, number in enumerate(numbers))
        return leaf(Operator("given", element, number=on), lanes, result, self._loops, bits)


def _bits_of(number: Number, like: Value) -> int:
    number = scalar_value(number, element_of(like))
    return number.bits if isinstance(number, Float) else int(number)


def _operator(vmi: Vmi) -> Operator | None:
    kind, result = "max" if vmi.kind == "relu" else vmi.kind, vmi.op.result
    if kind in ("select", "broadcast"):
        return Operator(kind, element_read(result))
    if kind == "convert":
        source = element_read(vmi.inputs[0], vmi.signed)
        element = element_read(result, vmi.signed_result)
        if source.startswith("!") or element.startswith("!"):  # Packed pairs, and hif8.
            return None
        return Operator(kind, element, source, rounding=vmi.rounding, saturate=vmi.saturate)
    if kind == "cmp":
        source = element_read(vmi.inputs[0], vmi.signed)
        is_known = is_integer(source) or source in MANTISSA_BITS
        return Operator(kind, MASK, source, vmi.predicate) if is_known else None
    if kind not in (*LANEWISE, *REDUCTIONS):
        return None
    element = element_read(result, vmi.signed and kind in _READ_SIGN)
    if kind in BITWISE:
        return Operator(kind, integer(width_of(element)))
    is_exact = is_integer(element) or (element in MANTISSA_BITS and kind in _ON_FLOATS)
    return Operator(kind, element) if is_exact else None


def _applied(operator: Operator, operands: list[Term], lanes: int) -> Term:
    first = operands[0]
    if operator.resizes:
        return resized(first, width_of(operator.element), signed=operator.source[0] == "s")
    if operator.kind == "max" and len(operands) == 1:  # relu
        operands = [first, constant(0, first.width, lanes)]
    if operator.kind == "cmp" and first.constant is not None:
        predicate = _MIRRORED.get(operator.predicate, operator.predicate)
        operator, operands = operator._replace(predicate=predicate), operands[::-1]
    return apply(operator, *operands, lanes=lanes)


def _under(mask: Term, term: Term) -> Term:
    if mask.kind == "constant" and mask.constant == 1:
        return term
    if term.element == MASK:
        return apply(Operator("and", MASK), term, mask)
    zero = constant(0, term.width, term.lanes)
    return apply(Operator("select", term.element, is_mask_operand=True), mask, term, zero)
