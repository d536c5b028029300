"""How long a candidate's result takes, which its price does not say."""

from __future__ import annotations

from planner.costs.timing import TimingFigures
from planner.targets.ascend.hardware.trees import OpNode, Out, Recipe


def latency_of(recipe: Recipe, figures: TimingFigures) -> int:
    """The cycles of its longest chain of instructions."""
    forwarding = figures.core["forwarding"].value
    ready: dict[OpNode, int] = {}
    for node in recipe.nodes:
        producers = (ref.node if isinstance(ref, Out) else ref for ref in node.operands)
        start = max((ready.get(x, 0) for x in producers if isinstance(x, OpNode)), default=0)
        price = node.signature.price
        key = price.key_among(figures.instructions) if price else None
        ready[node] = start + (max(1, figures.instructions[key].latency - forwarding) if key else 0)
    return max(ready.values(), default=0)
