"""Holds the solver to an enumeration that knows only what `solver.problem` says a plan is."""

import itertools
import random
import time
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from planner.costs import CostTable, Entry, Instruction
from planner.ir import Block
from planner.solver import (
    Candidate,
    Infeasible,
    Prices,
    Problem,
    Restrictions,
    batches,
    branching,
    descent,
    folding,
    landmarks,
    operands,
    relaxation,
    solve,
    start,
)
from planner.solver.part import split
from planner.solver.program import Rows
from planner.solver.tariff import Tariff

WEIGHTS = [(1, 1), (1, 16), (0.5, 3), (0, 7), (1 / 3, 1e6), (1, 1e18), (2**62, 2**61)]


def random_table(chance):
    units = {f"u{n}": chance.choice((1, 1, 2, 3)) for n in range(chance.choice((1, 2, 3)))}
    costs = chance.choice([(1, 2, 3), (0, 1, 2, 4, 7), (0.1, 0.25, 1.5, 2**0.5), (1, 10**9)])
    entries = {
        name: Entry(chance.choice(costs), {u: 1 for u in units if chance.random() < 0.6})
        for name in "abcde"
    }
    return CostTable("random", units, entries)


def random_problem(chance):
    """A few values in a few layouts, with conversions, fusion, copies, a loop and shared forms."""
    blocks = [Block(), Block()]
    candidates, required = [], []

    def add(needs, gives, **rest):
        code = tuple(map(Instruction, chance.choices("abcde", k=chance.randrange(4))))
        holds = (("room", chance.randint(1, 2)),) if chance.random() < 0.2 else ()
        if gives != ["mask"] and chance.random() < 0.2:
            needs = [*needs, "mask"]
        name, block = f"c{len(candidates)}", chance.choice(blocks)
        candidates.append(
            Candidate(name, block, tuple(needs), tuple(gives), code, holds=holds, **rest)
        )

    count, layouts = chance.randint(1, 3), range(chance.choice((2, 2, 3)))
    for _ in range(chance.randint(1, 2)):
        add([], ["mask"])
    for value in range(count):
        choice = value if chance.random() < 0.8 else None
        inputs = chance.sample(range(value), chance.randint(min(value, 1), value))
        looped = chance.random() < 0.2
        for _ in range(chance.randint(2, 3)):
            read = inputs if chance.random() < 0.85 else range(value - 1)
            gives = [(value, layout) for layout in chance.sample(layouts, chance.choice((1, 1, 2)))]
            carried = ((count - 1, chance.choice(layouts)),) if looped else ()
            add([(v, chance.choice(layouts)) for v in read], gives, choice=choice, carried=carried)
        ranked = chance.sample(layouts, len(layouts))
        for source, destination in itertools.combinations(ranked, 2):
            if chance.random() < 0.7:
                add([(value, source)], [(value, destination)])
        if choice is not None and chance.random() < 0.2:
            required.append(choice)
    for store in ("store", "other store")[: chance.randint(1, 2)]:
        value = count - 1 if store == "store" else chance.randrange(count)
        for layout in chance.sample(layouts, chance.randint(1, 2)):
            add([(value, layout)], [], choice=store)
        required.append(store)
    chance.shuffle(candidates)
    weights = dict(zip(blocks, chance.choice(WEIGHTS), strict=True))
    return Problem(candidates, required, weights, {"room": chance.randint(1, 4)})


def random_restrictions(chance, candidates):
    def some(most):
        return tuple(chance.sample(candidates, chance.randint(1, most)))

    return Restrictions(
        banned=frozenset(some(2) if chance.random() < 0.5 else ()),
        demanded=(some(3),) if chance.random() < 0.4 else (),
        excluded=tuple(some(2) for _ in range(chance.choice((0, 0, 1, 3)))),
        surcharges={c: chance.choice((0.5, 3)) for c in some(3) if chance.random() < 0.3},
    )


def is_plan(chosen, problem, terms):
    taken = set(chosen)
    given = {form for c in chosen for form in c.gives}
    choices = Counter(c.choice for c in chosen if c.choice is not None)
    return (
        all(given.issuperset(c.needs + c.carried) for c in chosen)
        and set(choices) >= set(problem.required)
        and max(choices.values()) == 1
        and sum(amount for c in chosen for _, amount in c.holds) <= problem.limits["room"]
        and taken.isdisjoint(terms.banned)
        and all(taken.intersection(group) for group in terms.demanded)
        and not any(taken.issuperset(group) for group in terms.excluded)
    )


def cost_and_work(chosen, problem, table, terms):
    loads = {block: Counter() for block in problem.weights}
    for candidate in chosen:
        for instruction in candidate.instructions:
            entry = table.entries[instruction.name]
            loads[candidate.block].update({u: entry.cost / table.units[u] for u in entry.units})
    cost = sum(problem.weights[b] * max(load.values(), default=0) for b, load in loads.items())
    work = sum((problem.weights[b] or 1) * sum(load.values()) for b, load in loads.items())
    return cost + sum(terms.surcharges.get(c, 0) for c in chosen), work


def all_plans(problem, terms):
    groups = {}
    for c in problem.candidates:
        groups.setdefault(c if c.choice is None else c.choice, []).append(c)
    options = [
        group if key in problem.required else [None, *group] for key, group in groups.items()
    ]
    for picks in itertools.product(*options):
        if is_plan(chosen := [c for c in picks if c], problem, terms):
            yield chosen


def cases(seed, count):
    chance = random.Random(seed)
    while count:
        problem, table = random_problem(chance), random_table(chance)
        if sum(c.choice is None for c in problem.candidates) <= 7:
            count -= 1
            yield problem, table, Restrictions()
            yield problem, table, random_restrictions(chance, problem.candidates)


def check(solution, problem, table, terms):
    """The best cost, once the solution is found legal, priced right and truthful of its bound."""
    ranks = [cost_and_work(plan, problem, table, terms) for plan in all_plans(problem, terms)]
    assert isinstance(solution, Infeasible) == (not ranks)
    if not ranks:
        return None
    assert is_plan(solution.chosen, problem, terms)
    given = set()
    for candidate in solution.chosen:
        assert given.issuperset(candidate.needs)
        given.update(candidate.gives)
    assert solution.cost == pytest.approx(cost_and_work(solution.chosen, problem, table, terms)[0])
    assert solution.bound <= min(ranks)[0] * (1 + 1e-6)
    return min(ranks)


@pytest.mark.parametrize(
    ("seed", "change"),
    [
        *((seed, None) for seed in range(4)),
        (4, (branching, "_MOST_SOLVES", 2)),
        (5, (descent, "_LARGEST_TO_EXPLORE", 0)),
    ],
)
def test_the_plan_is_the_cheapest_and_proved_so(seed, change, monkeypatch):
    if change:
        monkeypatch.setattr(*change)
    feasible = 0
    for problem, table, terms in cases(seed, 40):
        solution = solve(problem, Prices(table, problem.weights), terms)
        if best := check(solution, problem, table, terms):
            feasible += 1
            assert solution.cost == pytest.approx(best[0], rel=1e-6)
            assert solution.optimal
    assert 25 < feasible < 80


@pytest.mark.parametrize(
    "changes",
    [
        [(relaxation, "_LARGEST_WHOLE", 0)],
        [(descent, "_LARGEST_TO_PROVE", 0), (descent, "_MOST_TRIED", 3)],
        [(descent, "_LARGEST_TO_BREAK_TIES", 0), (operands, "_MOST_FLOWS", 0)],
        [(start, "quick_plan", lambda *_: None), (descent, "relax", lambda *_: None)],
        [
            (folding, "_SMALLEST_TO_FOLD", 0),
            (folding, "_LARGEST_SHARE", 1),
            (folding, "_STEPS", [0]),
        ],
        [
            (relaxation, "_LARGEST_WHOLE", 0),
            (batches, "_LARGEST_AT_ONCE", 0),
            (batches, "_BATCH", 1),
            (batches, "_MOST_ROWS", 3),
        ],
    ],
    ids=[
        "priced units",
        "few columns tried",
        "plain rows",
        "CP-SAT alone",
        "a rough fold",
        "batches",
    ],
)
def test_the_methods_for_large_problems_keep_plans_legal_and_bounds_true(changes, monkeypatch):
    for change in [(descent, "_LARGEST_TO_EXPLORE", 0), *changes]:
        monkeypatch.setattr(*change)
    found = []
    for problem, table, terms in cases(300, 40):
        solution = solve(problem, Prices(table, problem.weights), terms)
        if best := check(solution, problem, table, terms):
            found.append(solution.cost <= best[0] * 1.005)
    assert sum(found) > 0.9 * len(found) > 25


def with_rivals(chance, problem):
    """Some candidates get a twin with the same code or other code, and perhaps one more need."""
    twins = []
    for candidate in chance.sample(problem.candidates, 3):
        code = chance.choice((candidate, chance.choice(problem.candidates))).instructions
        more = ("mask",) if candidate.gives != ("mask",) and chance.random() < 0.5 else ()
        twins.append(replace(candidate, instructions=code, needs=candidate.needs + more))
    candidates = chance.sample([*problem.candidates, *twins], len(problem.candidates) + 3)
    return replace(problem, candidates=candidates, _is_redundant=True)


def test_no_best_plan_is_lost_with_the_nodes_that_a_rival_beats(monkeypatch):
    chance, dropped, beaten = random.Random(500), [], Tariff.beaten

    def counted(tariff):
        dropped.append(beaten(tariff).sum())
        return beaten(tariff)

    monkeypatch.setattr(Tariff, "beaten", counted)
    for plain, table, _ in cases(500, 40):
        problem = with_rivals(chance, plain)
        for terms in (Restrictions(), random_restrictions(chance, problem.candidates)):
            solution = solve(problem, Prices(table, problem.weights), terms)
            if best := check(solution, problem, table, terms):
                assert solution.cost == pytest.approx(best[0], rel=1e-6)
                assert solution.optimal
    assert sum(dropped) > 50


def problem_of_helpers(chance):
    """Helpers built from helpers, each in up to two ways, for two stores. Codes often repeat."""
    block, candidates = Block(), []

    def add(forms, gives, **rest):
        needs = tuple(chance.sample(forms, chance.randint(min(1, len(forms)), min(2, len(forms)))))
        code = tuple(map(Instruction, chance.choices("ab", k=chance.choice((0, 1, 1)))))
        candidates.append(Candidate(f"c{len(candidates)}", block, needs, gives, code, **rest))

    for form in range(4):
        for _ in range(chance.choice((1, 2, 2))):
            add(range(form) if chance.random() < 0.8 else (), (form,))
    for store in ("store", "store", "other store"):
        add(range(1, 4), (), choice=store)
    return Problem(candidates, ["store", "other store"], {block: 1}, {"room": 1})


def test_every_plan_without_waste_passes_its_landmarks():
    chance, checked = random.Random(600), 0
    for _ in range(400):
        problem = problem_of_helpers(chance)
        form = chance.choice([None, None, 2, 3])
        demanded = tuple((c,) for c in problem.candidates if c.gives == (form,))
        terms = Restrictions(demanded=demanded)
        for part in split(problem, terms, by_block=True):
            rows = Rows(len(part.nodes))
            landmarks.pass_landmarks(part, rows)
            program = rows.finish()
            for plan in all_plans(problem, terms) if len(program.limits) else ():
                nodes = part.trimmed(node for node in part.nodes if node.candidate in plan)
                taken = np.isin(program.columns, part.columns(nodes))
                assert (np.bincount(program.rows, program.factors * taken) <= 0).all()
                checked += 1
    assert checked > 1000


def test_one_problem_under_changing_tables_and_restrictions():
    chance = random.Random(400)
    for problem, _, terms in cases(400, 10):
        for asked in (terms, terms, Restrictions(), terms):
            table = random_table(chance)
            solution = solve(problem, Prices(table, problem.weights), asked)
            if best := check(solution, problem, table, asked):
                assert solution.cost == pytest.approx(best[0], rel=1e-6)


def test_total_work_breaks_ties():
    checked = 0
    for problem, table, terms in cases(100, 150):
        plain = all(e.cost in (0, 1, 2, 3, 4, 7) for e in table.entries.values())
        if plain and max(problem.weights.values()) <= 16 and len(table.units) > 1:
            solution = solve(problem, Prices(table, problem.weights), terms)
            ranks = [cost_and_work(p, problem, table, terms) for p in all_plans(problem, terms)]
            if ranks:
                checked += 1
                least = min(work for cost, work in ranks if cost <= min(ranks)[0] + 1e-9)
                work = cost_and_work(solution.chosen, problem, table, terms)[1]
                assert work == pytest.approx(least)
    assert checked > 20


def test_with_no_time_the_plan_is_still_legal_and_its_bound_true():
    outcomes = set()
    for problem, table, terms in cases(200, 80):
        solution = solve(problem, Prices(table, problem.weights), terms, time.monotonic())
        outcomes.add(check(solution, problem, table, terms) is None)
    assert outcomes == {True, False}
