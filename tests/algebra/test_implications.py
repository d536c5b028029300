import itertools
import operator
import random

import pytest

from planner.algebra import Layout
from planner.algebra.implications import implies, without_implied
from planner.algebra.proofs import at_least, divides

N, M = Layout("(n,m)").shape


@pytest.mark.parametrize(
    ("known", "claim", "expected"),
    [
        ([divides(6, N)], divides(3, N), True),
        ([divides(3, N)], divides(6, N), False),
        ([divides(6, N)], at_least(N, 6), True),
        ([divides(6, N)], at_least(N, 7), False),
        ([divides(2, N), divides(3, N)], divides(6, N), True),
        ([divides(4, N), at_least(N, 5)], at_least(N, 8), True),
        ([divides(N, 8)], at_least(8, N), True),
        ([divides(N, 8)], divides(N, 24), True),
        ([divides(N, 8), at_least(N, 2)], divides(2, N), True),
        ([divides(N, 12), at_least(N, 2)], divides(2, N), False),
        ([divides(2 * M, N)], divides(M, N), True),
        ([divides(M, N), divides(4, M)], divides(2, N), True),
        ([divides(4, N * M)], divides(2, N * M), True),
        ([divides(4, N * M)], divides(2, N), False),
        ([at_least(N, M), at_least(M, 4)], at_least(N, 4), True),
    ],
)
def test_what_follows(known, claim, expected):
    assert implies(known, claim) is expected


def test_dropping_guards_admits_no_further_value():
    terms = [
        *(lambda n, m, c=c: c for c in (2, 3, 4, 6, 12)),
        *(lambda n, m: n, lambda n, m: m, lambda n, m: 2 * n, lambda n, m: n + 2, operator.mul),
    ]
    relations = {at_least: operator.ge, divides: lambda a, b: b % a == 0}
    rng, dropped = random.Random(0), 0
    for _ in range(150):
        recipes = [(rng.choice(list(relations)), *rng.sample(terms, 2)) for _ in range(3)]
        guards = {kind(a(N, M), b(N, M)): (kind, a, b) for kind, a, b in recipes}
        kept = [guards[guard] for guard in without_implied(list(guards))]
        dropped += len(guards) - len(kept)
        for n, m in itertools.product(range(1, 14), repeat=2):
            passes = {r: relations[r[0]](r[1](n, m), r[2](n, m)) for r in recipes}
            assert all(passes.values()) == all(passes[r] for r in kept), (list(guards), n, m)
    assert dropped > 50
