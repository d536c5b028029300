"""Every rule, by the kind of op that it serves. Each family of ops has a module."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.read.vmi import Vmi
from planner.targets.ascend.rules import (
    conversions,
    generators,
    indexed,
    lanewise,
    loads,
    moves,
    reductions,
    sequences,
    stores,
)
from planner.targets.ascend.rules.program import Program

Rule = Callable[[Program, Vmi], Sequence[Datum]]
RULES: dict[str, Rule] = {
    **conversions.RULES,
    **generators.RULES,
    **indexed.RULES,
    **lanewise.RULES,
    **loads.RULES,
    **moves.RULES,
    **reductions.RULES,
    **sequences.RULES,
    **stores.RULES,
}
