"""Turns pins and forbidden instructions into the candidates that they rule out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from planner.costs import CostTable, Instruction
from planner.costs.table import spellings
from planner.errors import InputError, Location, suggest
from planner.graph import Value
from planner.solver import Candidate
from planner.targets.base import Proposal, Target


@dataclass(frozen=True)
class Term:
    """One thing that the user asked for, as they would write it, and what it bans."""

    text: str
    banned: frozenset[Candidate]
    location: Location | None = None


def planned_values(proposal: Proposal) -> dict[Value, None]:
    return {v: None for candidate in proposal.problem.candidates for v, _ in candidate.layouts}


def values_named(proposal: Proposal, name: str) -> list[Value]:
    """Every planned value of that name: functions and sibling blocks may reuse one."""
    planned = planned_values(proposal)
    values = [value for value in planned if value.name == name.removeprefix("%")]
    if not values:
        hint = suggest(name.removeprefix("%"), (value.name for value in planned))
        raise InputError(f"the kernel has no planned value {name}", hint=hint)
    return values


def pin_term(target: Target, proposal: Proposal, name: str, layout: str, flag: str) -> Term:
    values = values_named(proposal, name)
    labels = {value: target.layout_label(proposal, value, layout) for value in values}
    banned = frozenset(
        candidate
        for candidate in proposal.problem.candidates
        if any(labels.get(value, label) != label for value, label in candidate.layouts)
    )
    return Term(f"{flag} {name}={layout}", banned, values[0].location)


def forbid_terms(proposal: Proposal, table: CostTable, words: Iterable[str]) -> list[Term]:
    """One term for each word, and for each instruction that the table says is missing."""
    asked = {word: f"--forbid {word}" for word in words}
    asked |= {word: f"the table {table.name} forbids {word}" for word in table.forbidden}
    if not asked:
        return []

    @cache
    def names(instructions: tuple[Instruction, ...]) -> frozenset[str]:
        return frozenset(word.lower() for one in instructions for word in spellings(one))

    terms = []
    for word, text in asked.items():
        forms = {word.lower(), word.lower().removeprefix("pto.").removeprefix("spyreop.")}
        candidates = proposal.problem.candidates
        banned = frozenset(c for c in candidates if not forms.isdisjoint(names(c.instructions)))
        if not banned and forms.isdisjoint(known.lower() for known in table.known_words()):
            hint = suggest(word, table.known_words())
            raise InputError(f"{text}: there is no such instruction", hint=hint)
        terms.append(Term(text, banned))
    return terms
