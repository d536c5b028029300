"""With the host to fall back on, every graph has a plan, and the plan computes the graph."""

import json
import math
import random

import pytest

import planner

EXTENTS = (1, 2, 3, 32, 40, 64)
STAGGERS = {"f16": "FP32_TO_DL16", "f32": "DL16_TO_FP32", "i32": "DL16_TO_FP32"}
KINDS = ("transpose", "reshape", "slice", "reduce", "add", "cast", "gather", "write", "host")


class RandomGraph:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.inputs, self.ops = [], []
        shape = [self.random.choice(EXTENTS) for _ in range(self.random.randint(1, 3))]
        self.values = [self.input(self.random.choice(list(STAGGERS)), shape)]
        for _ in range(self.random.randint(1, 5)):
            self.step(*self.random.choice(self.values[-2:]))

    def layout(self, dtype, shape):
        dims = range(len(shape))
        text = self.random.choice(["STANDARD", "STANDARD", STAGGERS[dtype]])
        text += self.random.choice(["", "@sparse", f"@{self.random.choice(dims)}"])
        outermost = self.random.sample(dims, self.random.randint(1, len(shape)))
        return self.random.choice(["any", text, f"{text}/{','.join(map(str, outermost))}"])

    def input(self, dtype, shape):
        name, layout = f"x{len(self.inputs)}", self.layout(dtype, shape)
        self.inputs.append({"name": name, "dtype": dtype, "shape": shape, "layout": layout})
        return name, dtype, shape

    def step(self, name, dtype, old):
        axis, op = self.random.randrange(len(old)), self.random.choice(KINDS)
        new, others, attrs = list(old), [], {"axis": axis}
        match op:
            case "transpose":
                order = self.random.sample(range(len(old)), len(old))
                new, attrs = [old[dim] for dim in order], {"permutation": order}
            case "reshape":
                new = self.random.choice([[math.prod(old)], [*old, 1], old[::-1]])
                attrs = {"shape": new}
            case "slice":
                attrs["start"] = self.random.randrange(old[axis])
                new[axis] -= attrs["start"]
            case "reduce":
                op, new[axis] = self.random.choice(["max", "sum"]), 1
            case "add":
                others, attrs = [self.input(dtype, [*old[:axis], 1, *old[axis + 1 :]])], {}
            case "cast":
                dtype, attrs = self.random.choice(["f16", "f32"]), {}
            case "gather":
                others, new[axis] = [self.input("i32", [3])], 3
            case "write":
                op, attrs = "index_put", {"dim": axis}
                rows = [*old[:axis], 2, *old[axis + 1 :]]
                others = [self.input("i32", [2]), self.input(dtype, rows)]
            case "host":
                attrs = {"name": "aten.flip", "attributes": {"dims": [axis]}}
        result, inputs = f"v{len(self.ops)}", [name, *(other[0] for other in others)]
        entry = {"name": result, "op": op, "inputs": inputs, "dtype": dtype, "attrs": attrs}
        self.ops.append(entry)
        self.values.append((result, dtype, new))

    def kernel(self):
        outputs = [{"value": v[0], "layout": self.layout(*v[1:])} for v in self.values[-2:]]
        graph = {"format": 1, "target": "spyre", "inputs": self.inputs, "ops": self.ops}
        return planner.loads(json.dumps({**graph, "outputs": outputs}))


@pytest.mark.parametrize("seed", range(30))
def test_every_graph_plans_and_verifies(seed):
    costs = "spyre" if seed % 3 else "spyre-next"
    plan = planner.plan(RandomGraph(seed).kernel(), costs=costs)
    assert plan.status == "optimal"
    assert planner.verify(plan).runs
