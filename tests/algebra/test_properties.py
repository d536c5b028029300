"""Symbolic results, checked against their definitions by substituting values."""

import itertools
import random

import pytest

from planner import algebra
from planner.algebra import Layout, RefusedError, coalesce

EXTENTS = ["1", "2", "2", "3", "4", "4", "6", "n", "m", "2*n"]
VALUES = [(1, 2), (2, 2), (3, 4), (4, 2), (5, 6), (2, 8), (6, 4), (7, 10)]


def random_layout(rng, rank):
    extents = [rng.choice(EXTENTS) for _ in range(rank)]
    strides, running = [""] * rank, "1"
    for position in rng.sample(range(rank), rank) if rng.random() < 0.5 else range(rank):
        running += rng.choice(["", "", "", "*2", "*3", "*n"])
        strides[position] = running if rng.random() < 0.85 else rng.choice(["0", "5", "7", "m"])
        running += f"*{extents[position]}"
    return f"({','.join(extents)}):({','.join(strides)})"


def offsets(shape, stride):
    """The definition, sharing nothing with the package."""
    if isinstance(shape, int):
        return [index * stride for index in range(shape)]
    parts = [offsets(*pair) for pair in zip(shape, stride, strict=True)]
    return [sum(digits) for digits in itertools.product(*reversed(parts))]


def concrete(text, n, m):
    return offsets(*(eval(side.replace(")", ",)"), {"n": n, "m": m}) for side in text.split(":")))


def values_of(layout):
    return offsets(layout.shape, layout.stride)


def holds(operation, a, b, result):
    values = values_of(result)
    match operation:
        case "coalesce":
            return values == a
        case "composition":
            return max(b) < len(a) and values == [a[index] for index in b]
        case "complement":
            sums = sorted(x + y for x in set(a) for y in values)
            return values == sorted(values) and sums == list(range(max(len(sums), len(b))))
        case "logical_divide" if result.notes:
            inside = [(values[i], a[index]) for i, index in enumerate(b) if index < len(a)]
            return (
                len(values) >= len(a) and set(a) <= set(values) and all(x == y for x, y in inside)
            )
        case "logical_divide":
            return values[: len(b)] == [a[index] for index in b] and sorted(values) == sorted(a)
        case "logical_product":
            distinct = len(set(a)) * len(set(b))
            return values[: len(a)] == a and len(set(values)) == distinct
        case "right_inverse":
            return [a[index] for index in values] == list(range(len(values)))
        case "left_inverse":
            return [values[offset] for offset in a] == list(range(len(a)))


@pytest.mark.parametrize(
    "operation",
    [
        *("coalesce", "composition", "complement", "logical_divide"),
        *("logical_product", "right_inverse", "left_inverse"),
    ],
)
def test_a_result_is_right_for_every_value_that_passes_its_guards(operation):
    rng, checked = random.Random(operation), 0
    for _ in range(90):
        a, b = random_layout(rng, rng.randint(1, 3)), random_layout(rng, rng.randint(1, 2))
        # A leaf of extent 1 declares both names, so that each case can take both values.
        arguments = [a.replace("):(", ",1,1):(")[:-1] + ",n{min=1},m{div=2,min=1})"]
        if operation in ("composition", "complement", "logical_divide", "logical_product"):
            arguments.append(b)
        try:
            result = getattr(algebra, operation)(*arguments)
        except RefusedError:
            continue
        for n, m in rng.sample(VALUES, 4):
            try:
                instance = result.substitute(n=n, m=m)
            except RefusedError:
                continue
            if algebra.size(instance) <= 4000:
                assert holds(operation, concrete(a, n, m), concrete(b, n, m), instance), (
                    a,
                    b,
                    n,
                    m,
                )
                checked += 1
    assert checked > 50


def test_what_is_proved_before_coalescing_is_proved_after():
    rng, proved = random.Random(3), 0
    for _ in range(150):
        layout, tile = Layout(random_layout(rng, 3)), random_layout(rng, 1)
        try:
            before = algebra.composition(layout, tile, strict=True)
        except RefusedError:
            continue
        assert algebra.composition(coalesce(layout), tile, strict=True) == before
        proved += 1
    assert proved > 20
