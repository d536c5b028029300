"""The best plans of a kernel, in order, for an autotuner to measure.

Plans are distinct if they differ in a lowering, a layout or a conversion, and not merely in where a
shared mask is built. Each plan found is excluded from the next search, and with it any plan that
makes all the same decisions and more. `mixes.py` and `registers.py` tell plans apart more coarsely.
"""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from planner.errors import InputError, Interrupted, suggest
from planner.ir import Kernel
from planner.pipeline.basis import Basis, unpruned
from planner.pipeline.choosing import restricted
from planner.pipeline.plan import Plan, plan_of
from planner.pipeline.planning import cheapest, planned
from planner.pipeline.summary import summarize
from planner.solver import Candidate, Infeasible, Restrictions, Solution, solve
from planner.solver.solve import Piece
from planner.studies.answers import Answer, answer_of
from planner.studies.batch import Progress
from planner.studies.comparing import below, deed, identity, rounded
from planner.studies.mixes import Found, MixSearch
from planner.studies.registers import by_registers

_DISTINCTIONS = ("choices", "mix", "registers")
# Other decisions now and then emit the same code. Skipping them all could take for ever.
_SKIPS_PER_PLAN = 20


def best_plans(
    subject: Plan | Kernel,
    k: int,
    *,
    distinct: str = "choices",
    progress: Progress | None = None,
    **keywords: Any,
) -> list[Plan]:
    """The `k` cheapest distinct plans, or fewer if no more exist or the time limit passes.

    They differ in their `choices`, in their `mix` of instructions, or in how many `registers` they
    take. A plan's `bound` and `status` compare it with all plans for its machine, so only those
    that tie with the best are `optimal`.
    """
    if not isinstance(k, int) or k < 1:
        raise InputError(f"k is {k!r}; it must be 1 or more")
    if distinct not in _DISTINCTIONS:
        hint = suggest(str(distinct), _DISTINCTIONS)
        raise InputError(f"plans cannot be distinct in {distinct}", hint=hint)
    started = time.monotonic()
    plan = planned(subject, keywords)
    if distinct == "registers":
        return by_registers(plan, k, started, progress)
    best = cheapest(plan)
    if k == 1:
        return [best]
    # A way that another always beats is in no best plan, but it may well be in the second best.
    basis = restricted(unpruned(best._basis))[0]
    deadline = basis.options.deadline(started)
    search = MixSearch(basis) if distinct == "mix" else _Search(basis)
    plans, chosen = [best], tuple(best._solution.chosen)
    first = identity(answer_of(best))
    texts, skips = {best.emit()}, _SKIPS_PER_PLAN * k
    try:
        while len(plans) < k and (deadline is None or time.monotonic() < deadline):
            if progress:
                progress(len(plans), k)
            began = time.monotonic()
            found = search.other_than(chosen, deadline)
            if found is None:
                break
            chosen, cost = found
            if identity(Answer(basis, chosen, cost, solved_best=False)) == first:
                continue
            piece = Piece(chosen, cost, best.bound if below(best.bound, cost) else cost)
            latest = plan_of(summarize(basis, Solution((piece,)), time.monotonic() - began))
            text = latest.emit()
            if text in texts and skips:
                skips -= 1
            else:
                plans.append(latest)
                texts.add(text)
    except KeyboardInterrupt:
        raise Interrupted(_cheapest_first(plans)) from None
    return _cheapest_first(plans)


def _cheapest_first(plans: Iterable[Plan]) -> list[Plan]:
    return sorted(plans, key=lambda plan: rounded(plan.cost))


class _Search:
    """Candidates that make one decision all need a free token, so one exclusion covers them all."""

    def __init__(self, basis: Basis) -> None:
        problem, terms = basis.proposal.problem, basis.restrictions
        self._candidates = set(problem.candidates)
        allowed = [candidate for candidate in problem.candidates if candidate not in terms.banned]
        alike: dict[Hashable, list[Candidate]] = defaultdict(list)
        for candidate in allowed:
            if candidate.op or candidate.layouts or candidate.conversions:
                alike[deed(candidate)].append(candidate)
        self._decision: dict[Candidate, Candidate] = {}
        stand_ins, tokens = {candidate: candidate for candidate in allowed}, []
        for number, members in enumerate(alike.values()):
            token = members[0]
            if len(members) > 1:
                token = Candidate("token", token.block, gives=((_Search, number),))
                tokens.append(token)
                stand_ins |= {c: replace(c, needs=(*c.needs, *token.gives)) for c in members}
            self._decision |= dict.fromkeys(members, token)
        self._original = {stand_in: candidate for candidate, stand_in in stand_ins.items()}
        self._problem = replace(problem, candidates=[*tokens, *stand_ins.values()])
        self._prices = basis.prices()
        surcharges = {stand_ins[c]: x for c, x in terms.surcharges.items() if c in stand_ins}
        self._terms = Restrictions(surcharges=surcharges)

    def other_than(self, chosen: Sequence[Candidate], deadline: float | None) -> Found | None:
        """The best plan unlike this one and those before it, and its cost."""
        if self._candidates.issuperset(chosen):  # One of another proposal has to be found again.
            made = (self._decision[c] for c in chosen if c in self._decision)
            excluded = (*self._terms.excluded, tuple(dict.fromkeys(made)))
            self._terms = replace(self._terms, excluded=excluded)
        answer = solve(self._problem, self._prices, self._terms, deadline)
        if isinstance(answer, Infeasible):
            return None
        return tuple(self._original[c] for c in answer.chosen if c in self._original), answer.cost
