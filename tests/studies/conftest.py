import functools
import itertools
import random

import pytest

import planner
from planner.costs import Entry

LAYOUTS = ("rows", "tiles")
UNITS = {"load": 1, "alu": 2}


def _random_kernel(seed, size=4):
    """A custom graph in which every value can be converted either way."""
    rng = random.Random(seed)
    graph = planner.KernelBuilder("custom", f"random_{seed}")
    values = [graph.input("x", layout="rows")]
    for number in range(size):
        inputs = [values[-1], *rng.sample(values[:-1], min(len(values) - 1, rng.randint(0, 1)))]
        options = [
            {"name": by, "needs": [by] * len(inputs), "gives": by, "cost": rng.randint(1, 20)}
            for by in LAYOUTS
        ]
        values.append(graph.op("step", *inputs, name=f"v{number}", options=options))
    for value in values:
        for source, destination in itertools.permutations(LAYOUTS):
            graph.conversion(value, source, destination, rng.randint(1, 8))
    graph.output(values[-1], layout="rows")
    return graph.build()


@pytest.fixture(scope="session")
def random_kernel():
    return _random_kernel


@pytest.fixture(scope="session")
def on_two_units():
    """A kernel's own prices, each put on one of two units at random."""

    def table(kernel, seed):
        rng = random.Random(seed)
        entries = {
            key: Entry(entry.cost, {rng.choice(list(UNITS)): 1})
            for key, entry in planner.plan(kernel).table.entries.items()
        }
        return planner.CostTable("two", UNITS, entries)

    return table


@pytest.fixture(scope="session")
def every_plan():
    """All plans of a random kernel, by pinning every value: (layouts, plan)."""

    def plans(kernel, **keywords):
        names = [value.name for value in kernel.functions[0].values if value.name != "x"]
        pins = [
            dict(zip(names, p, strict=True)) for p in itertools.product(LAYOUTS, repeat=len(names))
        ]
        return [(pin, planner.plan(kernel, pin=pin, **keywords)) for pin in pins]

    return plans


@pytest.fixture(scope="session")
def spilling():
    """Six vectors are all needed again after their sum, on a machine of four registers."""
    graph = planner.KernelBuilder("ascend")
    x, out = (graph.input(name, dtype="f32", memory="ub") for name in ("x", "out"))
    loaded = [graph.op("vload", x, 64 * n, shape=[64], name=f"v{n}") for n in range(6)]
    powers = [graph.op("vexp", value) for value in loaded]
    total = functools.reduce(lambda a, b: graph.op("vadd", a, b), powers)
    for n, value in enumerate(powers):
        graph.effect("vstore", graph.op("vdiv", value, total), out, 64 * n)
    machine = {"machine.vector_registers": 4}
    return planner.plan(graph.build(), set=machine, costs="a5-count", effort="quick")
