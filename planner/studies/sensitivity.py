"""What one kernel would save if one entry were twice as fast, or one unit twice as large."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from planner.pipeline.basis import rebased
from planner.pipeline.choosing import restricted
from planner.studies.answers import Answer, answer_to
from planner.studies.batch import Progress
from planner.studies.comparing import below, paying

SPEEDUP = 2
UNIT = "units."


@dataclass(frozen=True)
class Saving:
    """`key` is an entry or `units.NAME`. `keeping` is what is saved without planning again."""

    key: str
    saving: float
    keeping: float
    proved: bool


def savings(least: Answer, started: float, progress: Progress | None) -> tuple[Saving, ...]:
    """Those above 0, the largest first. Entries that the plan does not use are tried in groups."""
    table, proposal = least.basis.options.table, least.basis.proposal

    @cache
    def saving(keys: tuple[str, ...]) -> Saving:
        entries, units = dict(table.entries), dict(table.units)
        for key in keys:
            if key in entries:
                entries[key] = replace(entries[key], cost=entries[key].cost / SPEEDUP)
            else:
                units[key.removeprefix(UNIT)] *= SPEEDUP
        faster = replace(table, entries=entries, units=units)
        basis = rebased(least.basis, {"costs": faster, "set": {}})
        kept, best = least.rank(restricted(basis)[0])[0], answer_to(basis, started)
        proved = least.status == best.status == "optimal"
        return Saving(keys[0], saved(min(kept, best.cost)), saved(kept), proved)

    def saved(cost: float) -> float:
        return least.cost - cost if below(cost, least.cost) else 0.0

    def pay(keys: Sequence[str]) -> bool:
        return saving(tuple(keys)).saving > 0

    used = {table.key(one) for c in least.paid(least.basis)[1] for one in c.instructions}
    left_out = (one for claim in proposal._claims for one in claim.other)
    offered = set(map(table.key, (*proposal.problem.instructions, *left_out)))
    priced = [key for key, entry in table.entries.items() if entry.cost]
    groups = [[key] for key in priced if key in used]
    groups += [[f"{UNIT}{unit}"] for unit in table.units if len(table.units) > 1]
    groups.append([key for key in priced if key in offered and key not in used])
    found: list[Saving] = []
    for done, group in enumerate(groups, 1):
        found += [saving((key,)) for key in paying(group, pay)]
        if progress:
            progress(done, len(groups))
    return tuple(sorted(found, key=lambda each: -each.saving))
