"""VPTO's instructions that compute lane by lane. Inactive lanes become 0."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from planner.check.arith import RELATIONS, Action
from planner.check.interpreter import results_of
from planner.ir import Op
from planner.targets.ascend.check import cells, lanewise
from planner.targets.ascend.check.cells import Cells
from planner.targets.ascend.check.core import Core, fault
from planner.targets.ascend.check.lanewise import Formula
from planner.targets.ascend.check.meanings import ALL, FLOATS, MEANINGS, Instruction, formula_of
from planner.targets.ascend.check.numbers import Element, to_whole
from planner.targets.ascend.check.predicates import active, predicate_of
from planner.targets.ascend.check.syntax import common_element, defines, kind_of, require_masks
from planner.targets.ascend.read.words import mode


def register_element(op: Op, types: str = "") -> Element:
    """The element of the op's registers, which must be among `types` if the hardware limits it."""
    registers = [v for v in op.operands or op.results if kind_of(v.type) == "v"] or [op.result]
    element = common_element(op, *registers)
    if types and (element.name if element.is_float else element.name[1:]) not in types.split():
        hint = f"it takes {', '.join(types.split())}"
        raise fault(op, f"does not exist for {element} on the A5", hint)
    require_masks(op, element.width)
    return element


def _lanewise(op: Op, *formulas: Formula, order: tuple[int, ...] | None = None) -> Action:
    """The mask is the last operand. A scalar stands for a splat, and a predicate for a carry."""
    width = formulas[0].sources[0].width
    kinds = [kind_of(value.type) for value in op.operands[:-1]]
    places = order or range(len(kinds))
    gives_predicate = [kind_of(result.type) == "m" for result in op.results]

    def lanes(value: Any, kind: str, element: Element) -> Cells:
        if kind == "v":
            return value.reshape(-1, width)
        if kind == "m":
            return active(value, width)
        if formulas[0].is_shift:
            value = max(-1, min(value, 64))
        return cells.of_scalar(value, element)

    def step(*operands: Any) -> Any:
        sources = formulas[0].sources
        inputs = [lanes(operands[at], kinds[at], e) for at, e in zip(places, sources, strict=False)]
        mask = active(operands[-1], width)
        results = [cells.select(mask, formula(*inputs)) for formula in formulas]
        pairs = zip(results, gives_predicate, strict=True)
        return results_of(op, [predicate_of(r) if is_mask else r for r, is_mask in pairs])

    return step


def _arithmetic(kind: str, instruction: Instruction, core: Core, op: Op) -> Action:
    common_element(op, op.operands[0], op.result)
    element = register_element(op, instruction.types)
    if kind == "div" and element.name.startswith("u"):
        raise fault(op, f"does not exist for {element}", "ptoas expands only a signed division")
    formula = formula_of(kind, element)
    assert formula is not None, "an instruction lists only types that have its meaning"
    return _lanewise(op, formula, order=instruction.order)


def _define_meanings() -> None:
    for kind, meaning in MEANINGS.items():
        for instruction in meaning.instructions:
            define = defines(instruction.name, f"{instruction.operands} m -> v")
            define(partial(_arithmetic, kind, instruction))


_define_meanings()


@defines("vcmp", "v v m -> m")
@defines("vcmps", "v s m -> m")
def _compare(core: Core, op: Op) -> Action:
    relation = mode(op, "cmp_mode", RELATIONS)
    return _lanewise(op, lanewise.comparison(relation, register_element(op, ALL)))


@defines("vtrc", "v m -> v")
def _round(core: Core, op: Op) -> Action:
    element = register_element(op, f"{FLOATS} bf16")
    rounding = mode(op, "round_mode", tuple("RAFCZ"))
    return _lanewise(op, Formula("round", lambda a: to_whole(a, rounding), (element,), element))


@defines("vmull", "v v m -> v v")
def _long_product(core: Core, op: Op) -> Action:
    high = lanewise.high_product(register_element(op, "i32"))
    return _lanewise(op, replace(high, function=np.multiply), high)


@defines("vaddc vsubc", "v v m -> v m")
@defines("vaddcs vsubcs", "v v m m -> v m")
def _add_with_carry(core: Core, op: Op) -> Action:
    """A subtraction adds the complement, so its carry means that nothing was borrowed."""
    subtracts = "sub" in op.name

    def with_defaults(formula: Formula) -> Formula:
        def function(a: Any, b: Any, carry: Any = subtracts) -> Any:
            return formula.function(a, b ^ 0xFFFFFFFF if subtracts else b, carry)

        return replace(formula, function=function)

    width = register_element(op, "i32").width
    return _lanewise(op, *map(with_defaults, lanewise.sum_and_carry(width)))
