"""ResNet-50's 174 ops as a networkx graph, with a page of rules at made-up prices.

Usage: python examples/resnet.py > resnet.json
"""

import itertools
import math

import networkx as nx

import planner

LAYOUTS = ("NCHW", "NHWC", "blocked")


def _options(*prices):
    pairs = zip(LAYOUTS, prices, strict=True)
    return [{"name": x, "needs": x, "gives": x, "per_element": price} for x, price in pairs]


RULES = {
    "ops": {
        "conv1x1": _options(0.02, 0.008, 0.012),
        "conv": _options(0.02, 0.012, 0.008),
        "norm": _options(0.25, 0.5, 0.375),
        "relu": _options(0.125, 0.125, 0.125),
        "add": _options(0.25, 0.25, 0.25),
        "pool": _options(1, 2, 1.5),
        "dense": _options(0.01, 0.01, 0.03),
    },
    "conversions": [
        {"from": a, "to": b, "per_element": 1} for a, b in itertools.permutations(LAYOUTS, 2)
    ],
}


def resnet(blocks=(3, 4, 6, 3)):
    net = nx.DiGraph(rules=RULES, name="resnet")
    net.add_node("image", layout="NCHW", shape=(3, 224, 224))

    def op(kind, *inputs, **members):
        name = f"{kind}_{len(net)}"
        net.add_node(name, op=kind, **{"shape": net.nodes[inputs[0]]["shape"], **members})
        net.add_edges_from((source, name) for source in inputs)
        return name

    def conv(x, channels, window, stride=1):
        depth, side, _ = net.nodes[x]["shape"]
        shape = (channels, side // stride, side // stride)
        work = math.prod(shape) * depth * window**2
        return op("norm", op("conv" if window > 1 else "conv1x1", x, shape=shape, work=work))

    x = op("pool", op("relu", conv("image", 64, 7, 2)), shape=(64, 56, 56))
    for stage, count in enumerate(blocks):
        for block in range(count):
            width, stride = 64 << stage, 2 if stage and not block else 1
            y = op("relu", conv(op("relu", conv(x, width, 1)), width, 3, stride))
            shortcut = x if block else conv(x, 4 * width, 1, stride)
            x = op("relu", op("add", conv(y, 4 * width, 1), shortcut))
    depth = net.nodes[x]["shape"][0]
    scores = op("dense", op("pool", x, shape=(depth,)), shape=(1000,), work=1000 * depth)
    net.graph["outputs"] = [{"value": scores, "layout": "NCHW"}]
    return net


if __name__ == "__main__":
    print(planner.from_networkx(resnet()).source.text)
