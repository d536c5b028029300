"""Instructions that only some devices have. The cost table says whether this one does.

Their lowerings are always offered beside those that do without. The `spyre` table forbids them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from planner.costs import Instruction
from planner.targets.spyre.fusion.recipes import instruction_for
from planner.targets.spyre.fusion.selection import Selection
from planner.targets.spyre.layouts.spaces import Space
from planner.targets.spyre.rules.steps import Step
from planner.targets.spyre.shapes import elements

RESTICKIFY32, LOG32, STICK_PROD = "restickify32", "log32", "stickprod"
_LOG = "math.log"


def is_extra(step: Step) -> bool:
    return any(instruction.name in (LOG32, STICK_PROD) for instruction in step.work)


def with_log32(selection: Selection, bits: int | None) -> Iterator[Selection]:
    """The selection, and another if an fp32 `log` is all that the device may lack for it."""
    yield selection
    recipe = selection.recipe
    if bits == 32 and recipe.foreign and set(recipe.rejected) == {_LOG}:
        missing = instruction_for(_LOG)
        instructions = (Instruction(LOG32) if x == missing else x for x in recipe.instructions)
        native = replace(recipe, instructions=tuple(instructions), rejected=(), foreign=False)
        yield replace(selection, name=LOG32, recipe=native)


def product_steps(step: Step, space: Space) -> list[Step]:
    """A reduction that multiplies, as a step across sticks and a step along one."""
    along = tuple(lowering for lowering in step.lowerings if lowering.loop in space.reduced)
    across = tuple(lowering for lowering in step.lowerings if lowering not in along)
    if not along:
        return [step]
    work = (*step.work, Instruction(STICK_PROD, (), elements(space.operands[0].value)))
    return [replace(step, lowerings=across), replace(step, lowerings=along, work=work)]
