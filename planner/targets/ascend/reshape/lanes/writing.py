"""Writes changed terms back as VMI ops.

A new op stands where the op stood whose value it takes over, and has that value's name. An op whose
term is still needed stays as it is, and one that nothing uses any more goes.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from planner.ir import Block, Op, Type, Value
from planner.ir.builder import Builder
from planner.ir.numbers import Float
from planner.ir.rewriter import Rewriter
from planner.targets.ascend.read.vmi import element_of, is_planned
from planner.targets.ascend.read.vmi.record import PREFIX
from planner.targets.ascend.reshape.lanes.operators import (
    LANEWISE,
    MANTISSA_BITS,
    MASK,
    REDUCTIONS,
    integer,
    is_integer,
)
from planner.targets.ascend.reshape.lanes.reading import Reading, Use
from planner.targets.ascend.reshape.lanes.terms import Term, constant, is_maskable


def vector_type(element: str, lanes: int) -> Type:
    return Type("!pto.vmi.mask" if element == MASK else "!pto.vmi.vreg", (lanes,), Type(element))


class Writing:
    """`current` says what stands for each term that was read, and `roots` what each use takes.

    `retyped` has the results and arguments of loops that are carried in another type, and `passed`
    the element in which a use passes a value to one of those.
    """

    def __init__(
        self,
        reading: Reading,
        current: Mapping[Term, Term],
        roots: Mapping[Use, Term],
        retyped: Mapping[Value, Value],
        passed: Mapping[Use, str],
    ) -> None:
        self._reading, self._current, self._roots = reading, current, roots
        self._retyped, self._passed = retyped, passed
        self._builder = Builder()
        self._values: ChainMap[Term, Value] = ChainMap()
        self._before: dict[Op, list[Op]] = {}
        self._operands: dict[Use, Value] = {}
        self._block(reading.function.body.entry)

    def record(self, rewriter: Rewriter) -> list[Op]:
        """Gives the ops of the source that have gone."""
        needed = self._needed()
        for op, new in self._before.items():
            rewriter.insert_before(op, [each for each in new if each in needed])
        gone = [op for op in self._before if op in self._reading.pure and op not in needed]
        for op in gone:
            rewriter.replace(op, [])
        for op in dict.fromkeys(use.op for use in self._operands):
            self._redirect(op, rewriter)
        return gone

    def _redirect(self, op: Op, rewriter: Rewriter) -> None:
        operands = [self._operands.get(Use(op, at), old) for at, old in enumerate(op.operands)]
        if not any(result in self._retyped for result in op.results):
            for position, operand in enumerate(operands):
                rewriter.set_operand(op, position, operand)
            return
        results = tuple(self._retyped.get(result, result) for result in op.results)
        rewriter.update(op, operands=tuple(operands), results=results)
        body = op.regions[0].entry
        rewriter.set_arguments(body, [self._retyped.get(each, each) for each in body.arguments])

    def _needed(self) -> set[Op]:
        removable = (*self._reading.pure, *(op for new in self._before.values() for op in new))
        producer = {op.result: op for op in removable}
        needed: set[Op] = set()
        pending = list(self._operands.values())
        while pending:
            if (op := producer.get(pending.pop())) and op not in needed:
                needed.add(op)
                pending += op.operands
        return needed

    def _block(self, block: Block) -> None:
        self._values = self._values.new_child()
        for op in block.ops:
            self._builder.location = op.location
            if op in self._reading.pure:
                self._pure(op)
            for position, operand in enumerate(op.operands):
                if (use := Use(op, position)) in self._roots:
                    self._operands[use] = self._root(use, operand)
            self._before[op] = self._builder.take()
            for region in op.regions:
                self._block(region.entry)
        self._values = self._values.parents

    def _pure(self, op: Op) -> None:
        old = self._reading.terms[op.result]
        new = self._current.get(old, old)
        self._builder.stem = op.result.name
        if new is not old:
            self._value(new)
        elif old.operands:
            self._values.setdefault(old, op.result)

    def _root(self, use: Use, operand: Value) -> Value:
        term = self._roots[use]
        if term is self._reading.roots[use]:
            return operand
        self._builder.stem = operand.name
        if use in self._reading.truncating:
            term = term.operands[0] if term.operator.truncates else term
            return self._read_as(term, integer(term.width))
        return self._read_as(term, self._passed.get(use, element_of(operand).name))

    def _read_as(self, term: Term, element: str) -> Value:
        is_literal = element in MANTISSA_BITS or Type(element).is_integer
        if term.kind == "constant" and is_literal:
            return self._constant(term, element)
        value = self._value(term)
        if element_of(value).name == element:
            return value
        return self._op("vinterpret_cast", [value], element, term.lanes)

    def _value(self, term: Term) -> Value:
        """In whichever element type it comes."""
        if term.kind == "constant":
            return self._constant(term, term.element)
        if term.value is not None:
            if is_planned(term.value.type):
                return term.value
            return self._op("vbrc", [term.value], term.element, term.lanes)
        pending = [term]  # A chain can be longer than Python's stack.
        while term not in self._values:
            main, operands = _as_one_op(pending[-1])
            if unbuilt := [each for each in operands if each.operands and each not in self._values]:
                pending.append(unbuilt[0])
            else:
                self._values[pending.pop()] = self._built(main, operands)
        return self._values[term]

    def _constant(self, term: Term, element: str) -> Value:
        bits, builder = term.operator.number, self._builder
        if element == MASK:
            return self._op("create_mask", [builder.constant(bits * term.lanes)], MASK, term.lanes)
        if element in MANTISSA_BITS:
            scalar = builder.constant(Float.from_bits(bits, Type(element)), Type(element))
        else:
            scalar = builder.constant(term.bits.signed[0], Type(f"i{term.width}"))
        return self._op("vbrc", [scalar], element, term.lanes)

    def _built(self, term: Term, operands: Sequence[Term]) -> Value:
        element = term.operator.source or term.element
        values = [
            self._read_as(operand, MASK if operand.element == MASK else element)
            for operand in operands
        ]
        name, attributes = _spelling(term)
        return self._op(name, values, term.element, term.lanes, attributes)

    def _op(
        self,
        name: str,
        operands: Sequence[Value],
        element: str,
        lanes: int,
        attributes: Mapping[str, Any] | None = None,
    ) -> Value:
        type_ = vector_type(element, lanes)
        return self._builder.value(PREFIX + name, operands, type_, attributes or {})


def _as_one_op(term: Term) -> tuple[Term, tuple[Term, ...]]:
    """The term whose op gives it, and that op's operands. A mask among them stands last."""
    first = term.operands[0]
    if term.operator.is_mask_operand and is_maskable(term.operands[1]):
        masked = term.operands[1]
        return masked, (*masked.operands, first)
    if term.kind == "and" and first.kind == "cmp":
        return first, (*first.operands, term.operands[1])
    if term.kind == "cmp":
        return term, (*term.operands, constant(1, 1, term.lanes))
    return term, term.operands


def _spelling(term: Term) -> tuple[str, dict[str, Any]]:
    operator = term.operator
    if term.kind in LANEWISE:
        return f"v{term.kind}", {}
    if term.kind in REDUCTIONS:
        return f"vc{term.kind.removeprefix('reduce_')}", {"group": term.lanes}
    if term.kind == "broadcast":
        return "vbrc", {"group": term.operands[0].lanes}
    if term.kind == "cmp":
        return "vcmp", {"cmp": operator.predicate}
    if term.kind == "select":
        return "vsel", {}
    attributes = {"saturate": "SAT" if operator.saturate else "NOSAT"}
    if not (is_integer(operator.source) and is_integer(operator.element)):
        attributes["rounding"] = operator.rounding
    return "vcvt", attributes


def retyped(value: Value, element: str) -> Value:
    return replace(value, type=vector_type(element, value.type.size or 0))
