"""Turns pins, forbidden instructions and extra prices into the candidates that they touch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from planner.analysis.names import Name
from planner.costs import Instruction
from planner.costs.table import names
from planner.errors import InputError, Location, suggest
from planner.ir import Value
from planner.options import Options
from planner.pipeline.basis import Basis
from planner.solver import Candidate
from planner.targets.base import AnyProposal
from planner.targets.registry import target_named


@dataclass(frozen=True)
class Term:
    """One thing that the user asked for, as they would write it, and what it bans."""

    text: str
    banned: frozenset[Candidate]
    location: Location | None = None
    unpriced: Instruction | None = None
    """Set where the term only stands for an instruction that the table lacks."""


def banned_by(terms: Iterable[Term]) -> frozenset[Candidate]:
    return frozenset().union(*(term.banned for term in terms))


def forbidden(options: Options) -> dict[str, str]:
    """The words for instructions that the call or its table forbids, each with who says so."""
    table = options.table
    asked = {word: f"--forbid {word}" for word in options.forbid}
    return asked | {word: f"the table {table.name}'s ban on {word}" for word in table.forbidden}


def hard_terms(basis: Basis) -> list[Term]:
    """Instructions that are forbidden or have no price, and pins."""
    options = basis.options
    words = {w: text for w, text in forbidden(options).items() if w not in _reshapings(basis)}
    terms = [Term(text, frozenset(_uses(basis, word, text))) for word, text in words.items()]
    terms += _unpriced(basis, banned_by(terms))
    return terms + [pin_term(basis, *pin, "--pin") for pin in options.pin.items()]


def _reshapings(basis: Basis) -> tuple[str, ...]:
    tuner = target_named(basis.kernel.target)._tuner()
    return (*tuner.reshapings, *tuner.schedules) if tuner else ()


def _unpriced(basis: Basis, banned: frozenset[Candidate]) -> list[Term]:
    table, problem = basis.options.table, basis.proposal.problem
    holders: dict[Instruction, list[Candidate]] = defaultdict(list)
    missing = {one for one in problem.instructions if table.key(one) is None}
    for candidate in problem.candidates if missing else ():
        for instruction in candidate.instructions:
            if instruction in missing and candidate not in banned:
                holders[instruction._replace(amount=1)].append(candidate)
    terms = []
    for instruction, group in holders.items():
        location = group[0].op.location if group[0].op else table.location
        terms.append(Term(f"no price for {instruction}", frozenset(group), location, instruction))
    return terms


def pin_term(basis: Basis, name: str, layout: str, flag: str) -> Term:
    labels = _labels(basis, name, layout)
    banned = frozenset(
        candidate
        for candidate in basis.proposal.problem.candidates
        if any(labels.get(value, label) != label for value, label in candidate.layouts)
    )
    return Term(f"{flag} {name}={layout}", banned, next(iter(labels)).location)


def surcharges(basis: Basis) -> dict[Candidate, float]:
    """An extra price falls on each run of an instruction, or of what gives VALUE=LAYOUT."""
    problem = basis.proposal.problem
    extra: dict[Candidate, float] = defaultdict(float)
    for key, amount in basis.options.surcharge.items():
        name, equals, layout = (part.strip() for part in key.partition("="))
        if equals:
            labels = _labels(basis, name, layout)
            counts = {c: 1 for c in problem.candidates if not labels.items().isdisjoint(_made(c))}
        else:
            counts = _uses(basis, key, f"--surcharge {key}")
        for candidate, count in counts.items():
            extra[candidate] += amount * count * problem.weights[candidate.block]
    return dict(extra)


def _made(candidate: Candidate) -> list[tuple[Value, str]]:
    return [*candidate.layouts, *((c.value, c.destination) for c in candidate.conversions)]


def values_named(proposal: AnyProposal, name: str) -> list[Value]:
    """Every planned value that a name means: functions and sibling blocks may reuse one."""
    planned = {v: c.block for c in proposal.problem.candidates for v, _ in c.layouts}
    wanted = Name.parse(name)
    values = [value for value in planned if value.name == wanted.value]
    if wanted.function is not None:
        homes = wanted.within(proposal.functions)
        values = [value for value in values if any(planned[value] in f.owner for f in homes)]
    if not values:
        hint = suggest(wanted.value, (value.name for value in planned))
        raise InputError(f"the kernel has no planned value {name}", hint=hint)
    return values


def _labels(basis: Basis, name: str, layout: str) -> dict[Value, str]:
    target, proposal = target_named(basis.kernel.target), basis.proposal
    return {v: target.layout_label(proposal, v, layout) for v in values_named(proposal, name)}


def _uses(basis: Basis, word: str, context: str) -> dict[Candidate, int]:
    """The candidates that hold an instruction, and how many times."""
    table, candidates = basis.options.table, basis.proposal.problem.candidates
    used = basis.proposal.problem.instructions
    named = {one for one in used if names(word, one.name, one.tags)}
    holders = (c for c in candidates if not named.isdisjoint(c.instructions)) if named else ()
    counts = {c: sum(one in named for one in c.instructions) for c in holders}
    if not counts and not table.matching(word):
        legal = {*used, *target_named(basis.kernel.target)._instructions(table)}
        if not any(names(word, one.name, one.tags) for one in legal):
            offered = sorted(w for i in legal for w in (i.name, *i.tags))
            hint = suggest(word, (*table.known_words(), *offered, *_reshapings(basis)))
            raise InputError(f"{context}: there is no such instruction", hint=hint)
    return counts
