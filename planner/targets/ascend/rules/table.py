"""Every rule, by the kind of op that it serves. Each family of ops has a module."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.read.vmi import Vmi
from planner.targets.ascend.rules import (
    generators,
    indexed,
    lanewise,
    loads,
    masked_loads,
    moves,
    pairs,
    reductions,
    retyping,
    sequences,
    stores,
)
from planner.targets.ascend.rules.program import VectorProgram

Rule = Callable[[VectorProgram, Vmi], Sequence[Datum]]
RULES: dict[str, Rule] = {
    **retyping.RULES,
    **generators.RULES,
    **indexed.RULES,
    **lanewise.RULES,
    **loads.RULES,
    **masked_loads.RULES,
    **moves.RULES,
    **reductions.RULES,
    **sequences.RULES,
    **stores.RULES,
    **pairs.RULES,
}
