"""VMI by its logical executor: a vector is its lanes in order, whatever layout is written."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from planner.check import arith
from planner.check.arith import Action
from planner.check.interpreter import cannot_execute, results_of
from planner.ir import Op, Value
from planner.ir.numbers import Float, has_encoding
from planner.targets.ascend.check import cells, lanewise, ranges, vmi_memory
from planner.targets.ascend.check.cells import POISON, Cells
from planner.targets.ascend.check.core import Core
from planner.targets.ascend.check.lanewise import Formula
from planner.targets.ascend.check.meanings import MEANINGS, formula_of
from planner.targets.ascend.check.numbers import Element, element_of, integer
from planner.targets.ascend.check.syntax import defines
from planner.targets.ascend.read.vmi import Vmi, decode, is_mask, is_planned, lanes_of

Executor = Callable[[Core, Vmi], Action]
"""Gives a function of the op's `inputs` and then its mask, which is None if it has none."""

_EXECUTORS: dict[str, Executor] = {}


def _executes(kinds: str) -> Callable[[Executor], Executor]:
    def register(executor: Executor) -> Executor:
        _EXECUTORS.update(dict.fromkeys(kinds.split(), executor))
        return executor

    return register


@defines("pto.vmi")
def _prepare(core: Core, op: Op) -> Action:
    vmi = decode(op)
    if vmi.kind == "unpack_load":
        load, source = vmi_memory.prepare(core, vmi), _element(op.operands[0])
        widen = _evaluator(core, lanewise.conversion(source, _element(op.result), "R", False))
        return lambda *operands: widen(load(*operands))
    if vmi.pointer is not None:
        return vmi_memory.prepare(core, vmi)
    executor = _arithmetic if vmi.kind in MEANINGS else _EXECUTORS.get(vmi.kind)
    if executor is None:
        raise cannot_execute(op, "outside the compiler that made it")
    step = executor(core, vmi)
    positions = [op.operands.index(value) for value in vmi.inputs]
    if vmi.mask is not None:
        positions.append(op.operands.index(vmi.mask))
        return lambda *operands: step(*[operands[at] for at in positions])
    return lambda *operands: step(*[operands[at] for at in positions], None)


def _element(value: Value) -> Element:
    """In VMI a signless integer is unsigned, unless the op says otherwise."""
    return element_of(value.type, value.type.scalar.name.startswith("si"))


def _evaluator(core: Core, formula: Formula) -> Action:
    if core.tolerant:
        return lambda *operands: ranges.apply(formula, list(operands), core.opens_last_place)
    return formula


def _masked(lanes: Cells, mask: Cells | None) -> Cells:
    return lanes if mask is None else cells.select(mask, lanes)


def _lanewise(core: Core, vmi: Vmi, *formulas: Formula) -> Action:
    """Inactive lanes are 0, and a scalar stands for a splat."""
    evaluators = [_evaluator(core, formula) for formula in formulas]
    scalars = [at for at, value in enumerate(vmi.inputs) if not is_planned(value.type)]

    def step(*operands: Any) -> Any:
        *inputs, mask = operands
        for at in scalars:
            inputs[at] = cells.of_scalar(inputs[at], formulas[0].sources[at])
        results = [evaluate(*inputs) for evaluate in evaluators]
        if scalars and formulas[0].is_shift and not 0 <= operands[1] < 8 * inputs[0].shape[1]:
            results[0] |= POISON
        return results_of(vmi.op, [_masked(result, mask) for result in results])

    return step


def _formula(vmi: Vmi, kind: str) -> Formula:
    element = element_of(vmi.inputs[0].type, vmi.signed)
    formula = formula_of(kind, element)
    if formula is None:
        raise cannot_execute(vmi.op, f"on {element}")
    return formula


def _arithmetic(core: Core, vmi: Vmi) -> Action:
    if is_mask(vmi.inputs[0].type):
        return lambda *masks: _masked(cells.logic(vmi.kind, *masks[:-1]), masks[-1])
    return _lanewise(core, vmi, _formula(vmi, vmi.kind))


@_executes("mull")
def _long_product(core: Core, vmi: Vmi) -> Action:
    low = _formula(vmi, "mul")
    return _lanewise(core, vmi, low, lanewise.high_product(low.result))


@_executes("subc")
def _subtract_with_carry(core: Core, vmi: Vmi) -> Action:
    """A carry of 1 means that nothing is borrowed."""
    word = integer(_element(vmi.inputs[0]).width)
    sources = (word, word, lanewise.BYTE)
    difference = Formula("subc", lambda a, b, carry: a - b - (1 - carry), sources, word)
    carry = Formula("carry", lambda a, b, carry: (a + carry > b) * 1, sources, lanewise.BYTE)
    step = _lanewise(core, vmi, difference, carry)
    if len(vmi.inputs) == 3:
        return step
    return lambda a, b, mask: step(a, b, np.ones_like(mask), mask)


@_executes("addc")
def _add_with_carry(core: Core, vmi: Vmi) -> Action:
    step = _lanewise(core, vmi, *lanewise.sum_and_carry(_element(vmi.inputs[0]).width))
    if len(vmi.inputs) == 3:
        return step
    return lambda a, b, mask: step(a, b, np.zeros_like(mask), mask)


@_executes("cmp")
def _compare(core: Core, vmi: Vmi) -> Action:
    element = _formula(vmi, "max").result
    return _lanewise(core, vmi, lanewise.comparison(vmi.predicate, element))


@_executes("convert")
def _convert(core: Core, vmi: Vmi) -> Action:
    source = element_of(vmi.inputs[0].type, vmi.signed)
    result = element_of(vmi.op.result.type, vmi.signed_result)
    if (source.format == source.name) != (result.format == result.name):
        raise cannot_execute(vmi.op, f"from {source} to {result}")
    return _lanewise(core, vmi, lanewise.conversion(source, result, vmi.rounding, vmi.saturate))


@_executes("deinterleave_convert")
def _deinterleave_convert(core: Core, vmi: Vmi) -> Action:
    formula = lanewise.conversion(_element(vmi.inputs[0]), _element(vmi.op.result), "R", False)
    widen = _evaluator(core, formula)
    return lambda lanes, _: [widen(lanes[first::2]) for first in (0, 1)]


@_executes("unzip")
def _unzip(core: Core, vmi: Vmi) -> Action:
    element = _element(vmi.op.result)
    return lambda lanes, _: [ranges.settle(half, element) for half in np.hsplit(lanes, 2)]


@_executes("zip")
def _zip(core: Core, vmi: Vmi) -> Action:
    element = _element(vmi.op.result)
    return lambda low, high, _: ranges.settle(np.hstack([low, high]), element)


@_executes("select")
def _select(core: Core, vmi: Vmi) -> Action:
    return lambda mask, on, off, _: cells.select(mask, on, off)


@_executes("identity")
def _identity(core: Core, vmi: Vmi) -> Action:
    return lambda value, _: value


@_executes("bitcast")
def _bitcast(core: Core, vmi: Vmi) -> Action:
    element = _element(vmi.op.result)
    return lambda lanes, _: ranges.settle(lanes.reshape(-1, element.width), element)


@_executes("broadcast")
def _broadcast(core: Core, vmi: Vmi) -> Action:
    element, copies = _element(vmi.op.result), lanes_of(vmi.op.result)
    if is_planned(vmi.inputs[0].type):
        return lambda lanes, _: lanes.repeat(copies // len(lanes), axis=0)
    return lambda scalar, _: cells.of_scalar(scalar, element).repeat(copies, axis=0)


def _within_group(vmi: Vmi) -> Any:
    lanes = lanes_of(vmi.op.result)
    return np.arange(lanes) % (lanes // vmi.groups)


@_executes("iota")
def _iota(core: Core, vmi: Vmi) -> Action:
    element, ramp = _element(vmi.op.result), _within_group(vmi) * (-1 if vmi.descending else 1)
    number = float if element.is_float else lambda base: arith.wrap(base, 32, signed=True)
    return lambda base, _: cells.of_numbers(number(base) + ramp, element)


@_executes("prefix_mask")
def _prefix_mask(core: Core, vmi: Vmi) -> Action:
    positions = _within_group(vmi)[:, None]
    return lambda *operands: cells.of_bytes(positions < (vmi.numbers or operands)[0])


@_executes("remaining_mask")
def _remaining_mask(core: Core, vmi: Vmi) -> Action:
    positions = _within_group(vmi)[:, None]
    return lambda count, _: (cells.of_bytes(positions < count), count - min(count, len(positions)))


@_executes("constant")
def _constant(core: Core, vmi: Vmi) -> Action:
    result = vmi.op.result
    element = lanewise.BYTE if is_mask(result.type) else _element(result)
    lanes = cells.of_numbers(vmi.numbers, element)
    for lane, number in enumerate(vmi.numbers):
        if isinstance(number, Float) and math.isnan(number) and has_encoding(number.type):
            lanes[lane] = cells.of_scalar(number.bits, element)  # With its payload.
    lanes = np.resize(lanes, (lanes_of(result), element.width))
    return lambda _: lanes & 1 if is_mask(result.type) else lanes


@_executes("reduce_add reduce_max reduce_min")
def _reduce(core: Core, vmi: Vmi) -> Action:
    kind = vmi.kind.removeprefix("reduce_")
    element = _formula(vmi, kind).result
    neutral = lanewise.neutral(kind, element)

    def step(lanes: Cells, mask: Cells) -> Cells:
        lanes = cells.select(mask, lanes, neutral)
        if core.tolerant:
            return ranges.reduction(kind, lanes, vmi.groups, element)
        return lanewise.reduction(kind, lanes, vmi.groups, element, element)

    return step


@_executes("permute")
def _permute(core: Core, vmi: Vmi) -> Action:
    def step(lanes: Cells, indices: Cells, _: None) -> Cells:
        indices = ranges.settle(indices, None)
        chosen = cells.to_numbers(indices, integer(indices.shape[1]))
        undefined = cells.lane_poison(indices) | (chosen >= len(lanes)) * POISON
        return lanes[chosen[:, 0] % len(lanes)] | undefined

    return step


@_executes("shuffle")
def _shuffle(core: Core, vmi: Vmi) -> Action:
    return lambda lanes, _: lanes[list(vmi.numbers)]


@_executes("interleave")
def _interleave(core: Core, vmi: Vmi) -> Action:
    return lambda a, b, _: np.split(cells.interleave(a, b), 2)


@_executes("deinterleave")
def _deinterleave(core: Core, vmi: Vmi) -> Action:
    return lambda a, b, _: [np.vstack([a, b])[first::2] for first in (0, 1)]


@_executes("channel_split")
def _split(core: Core, vmi: Vmi) -> Action:
    count = len(vmi.op.results)
    return lambda lanes, _: results_of(vmi.op, [lanes[first::count] for first in range(count)])


@_executes("channel_merge")
def _merge(core: Core, vmi: Vmi) -> Action:
    return lambda *operands: cells.interleave(*operands[:-1])


@_executes("compress")
def _compress(core: Core, vmi: Vmi) -> Action:
    return cells.compress


@_executes("prefix_index")
def _prefix_index(core: Core, vmi: Vmi) -> Action:
    return lambda mask: cells.count_below(mask, _element(vmi.op.result))


@_executes("dhist chist")
def _histogram(core: Core, vmi: Vmi) -> Action:
    return lambda total, data, mask: lanewise.histogram(
        ranges.settle(total, None), ranges.settle(data, None), mask, 0, vmi.kind == "chist"
    )
