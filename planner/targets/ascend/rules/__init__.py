"""One module for each family of ops. Each lists its rules by the kind of op that they serve."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from planner.formats.vmi import Vmi
from planner.targets.ascend.data import Datum
from planner.targets.ascend.program import Program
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
