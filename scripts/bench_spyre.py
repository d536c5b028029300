"""Our plans for Spyre beside torch-spyre's two strategies, on one decoder layer and on a stack.

Both strategies are written from their published descriptions. They choose sticks, greedily or by
beam search, and then put a rearrangement at each op whose operands' arrangements do not fit. They
are given our intrinsics, and their choices are priced by our table with equal repairs shared, so
any difference comes from layouts alone.

    python scripts/bench_spyre.py [--layers 32] [--tokens 128 100]
"""

import argparse
import json
import math
import time
from collections import defaultdict

import planner
from planner.costs.files import load_table
from planner.shipped import shipped
from planner.solver import Infeasible, Prices, Restrictions, solve
from planner.targets.spyre.layouts.geometry import stored_bytes
from planner.targets.spyre.layouts.names import STANDARD, Layout, lane_bits
from planner.targets.spyre.propose.candidates import Placed
from planner.targets.spyre.rules.repairs import can_restickify

BEAM_WIDTH = 200
NEW_SHUFFLE, SHUFFLE_BEFORE_UPCAST = 8, 4
SHARED_INPUTS = ("cos", "sin", "mask")


def stacked(layers, tokens):
    """The shipped layer, repeated with weights of its own."""
    layer = json.loads((shipped("models") / "spyre" / "decoder_layer.json").read_text())
    written = layer["inputs"][0]["shape"][0]
    for holder in (*layer["inputs"], *(op.get("attrs", {}) for op in layer["ops"])):
        if "shape" in holder:
            holder["shape"] = [
                tokens if extent == written else extent for extent in holder["shape"]
            ]
    graph = {**layer, "inputs": [], "ops": [], "outputs": [{"value": f"y.{layers - 1}"}]}
    for number in range(layers):
        names = {name: name for name in SHARED_INPUTS} | {"x": f"y.{number - 1}"}
        for key in ("inputs", "ops"):
            for entry in layer[key]:
                if number == 0 or entry["name"] not in names:
                    copy = {**entry, "name": names.get(entry["name"], f"{entry['name']}.{number}")}
                    if "inputs" in entry:
                        copy["inputs"] = [names.get(x, f"{x}.{number}") for x in entry["inputs"]]
                    graph[key].append(copy)
    return json.dumps(graph)


class Upstream:
    """The ops of a plan in source order, each with all the layouts that it could take."""

    def __init__(self, plan):
        self.problem = plan._basis.proposal.problem
        (outline,) = plan._basis.proposal.context.outlines
        used = {c.detail.step for c in plan._solution.chosen if isinstance(c.detail, Placed)}
        self.steps = [step for step in outline.steps if step in used]
        self.uniform = outline.terms.uniform
        self.lowerings = defaultdict(list)
        for candidate in self.problem.candidates:
            if isinstance(candidate.detail, Placed):
                self.lowerings[candidate.detail.step].append(candidate.detail.lowering)
        self.readers = defaultdict(list)
        for step in self.steps:
            for value in dict.fromkeys(step.operands):
                self.readers[value].append(step)

    def needs(self, step, lowering):
        pairs = zip(step.operands, lowering.needs, strict=True)
        return [(value, layout) for value, layout in pairs if value not in self.uniform]

    def options(self, step):
        """The distinct choices of sticks, the default stick first."""
        return list(dict.fromkeys(map(sticks_of, self.lowerings[step])))

    def edges(self, step, option, sticks):
        pairs = zip(step.operands, option[0], strict=True)
        return sum(edge(v, sticks[v], wanted) for v, wanted in pairs if v not in self.uniform)

    def greedy(self):
        sticks, chosen = {}, {}
        for step in self.steps:
            leftmost = next((sticks[v] for v in step.operands if v in sticks), None)
            best = min(
                self.options(step),
                key=lambda o: (self.edges(step, o, sticks), o[0][:1] != (leftmost,)),
            )
            if self.edges(step, best, sticks) == math.inf:
                return None
            chosen[step] = best
            sticks.update(zip(step.results, best[1], strict=True))
        return chosen

    def remainders(self):
        """For each value and stick, a backward estimate of what its readers will pay."""
        estimate = {}
        for step in reversed(self.steps):
            for option in self.options(step):
                for value, stick in zip(step.results, option[1], strict=True):
                    estimate[value, stick] = max(
                        (self.onward(value, stick, r, estimate) for r in self.readers[value]),
                        default=0,
                    )
        return estimate

    def onward(self, value, stick, reader, estimate):
        return min(
            edge(value, stick, needs[reader.operands.index(value)])
            + sum(estimate[pair] for pair in zip(reader.results, gives, strict=True))
            for needs, gives in self.options(reader)
        )

    def beam(self):
        """States that agree on every live value are merged."""
        estimate, states = self.remainders(), [(0, {}, None)]
        for step in self.steps:
            dead = [value for value in step.operands if self.readers[value][-1] is step]
            merged, options = {}, self.options(step)
            for cost, live, trail in states:
                for option in options:
                    total = cost + self.edges(step, option, live)
                    after = {v: stick for v, stick in live.items() if v not in dead}
                    after.update(zip(step.results, option[1], strict=True))
                    key = tuple(after.values())
                    if total < merged.get(key, (math.inf,))[0]:
                        merged[key] = (total, after, (step, option, trail))
            ranked = sorted(
                merged.values(), key=lambda s: s[0] + sum(map(estimate.get, s[1].items()))
            )
            states = ranked[:BEAM_WIDTH]
        if not states:
            return None
        chosen, trail = {}, states[0][2]
        while trail:
            step, chosen[step], trail = trail
        return chosen

    def arranged(self, sticks):
        """Arrangements go forward; each op takes the lowering with the cheapest shuffles."""
        chosen, made, shuffled, producer = {}, {}, set(), {}

        def flipped(value, layout):
            """How an upcast with one reader would give this layout itself."""
            step = producer[value]
            if step.name == "dl16tofp32" and len(self.readers[value]) == 1:
                return next((w for w in self.lowerings[step] if w.gives == (layout,)), None)

        def shuffle(value, layout):
            if made[value] == layout.arrangement or layout.stick is None:
                return 0
            if (value, layout) in shuffled:
                return 0
            return SHUFFLE_BEFORE_UPCAST if flipped(value, layout) else NEW_SHUFFLE

        for step in self.steps:
            lowerings = [
                lowering for lowering in self.lowerings[step] if sticks_of(lowering) == sticks[step]
            ]
            lowering = chosen[step] = min(
                lowerings, key=lambda w: sum(shuffle(*n) for n in self.needs(step, w))
            )
            for value, layout in self.needs(step, lowering):
                if shuffle(value, layout) == SHUFFLE_BEFORE_UPCAST:
                    chosen[producer[value]] = flipped(value, layout)
                shuffled.add((value, layout))
            for value, layout in zip(step.results, lowering.gives, strict=True):
                made[value], producer[value] = layout.arrangement, step
        return chosen

    def priced(self, sticks):
        """The cost and the number of repairs; None where the strategy finds no plan."""
        if sticks is None:
            return None
        lowerings = self.arranged(sticks)
        banned = frozenset(
            candidate
            for candidate in self.problem.candidates
            if isinstance(placed := candidate.detail, Placed)
            and lowerings.get(placed.step) != placed.lowering
        )
        prices = Prices(load_table("spyre"), self.problem.weights)
        answer = solve(self.problem, prices, Restrictions(banned))
        if isinstance(answer, Infeasible):
            return None
        return answer.cost, sum(len(candidate.conversions) for candidate in answer.chosen)


def sticks_of(lowering):
    return tuple(x.stick for x in lowering.needs), tuple(x.stick for x in lowering.gives)


def edge(value, stick, wanted):
    """Upstream charges the padded elements of the input."""
    source = Layout(STANDARD, stick)
    if stick == wanted:
        return 0
    if stick is None or can_restickify(value, source, Layout(STANDARD, wanted)):
        return stored_bytes(value, source) * 8 // lane_bits(value)
    return math.inf


def compare(layers, tokens):
    text = stacked(layers, tokens)
    started, cpu = time.perf_counter(), time.process_time()
    plan = planner.plan(planner.loads(text))
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    upstream = Upstream(plan)
    others = [upstream.priced(upstream.greedy()), upstream.priced(upstream.beam())]
    return plan, seconds, cpu, others


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--layers", type=int, default=32)
    parser.add_argument("--tokens", type=int, nargs="+", default=[128, 100])
    arguments = parser.parse_args()
    print("Cost in ns, with the number of repairs in brackets.\n")
    print(
        "| layers | tokens | steps | ours | first illegal op | beam of 200 | status | wall | CPU |"
    )
    print("|---|---|---|---|---|---|---|---|---|")
    is_dearer = False
    for tokens in arguments.tokens:
        for layers in dict.fromkeys((1, arguments.layers)):
            plan, seconds, cpu, others = compare(layers, tokens)
            (function,) = plan.functions
            cells = [
                layers,
                tokens,
                len(function.steps),
                f"{plan.cost:.0f} ({len(function.conversions)})",
            ]
            for other in others:
                if other is None:
                    cells.append("no plan")
                    continue
                cost, repairs = other
                cells.append(f"{cost:.0f} ({repairs}), {cost / plan.cost - 1:+.1%}")
                is_dearer |= cost < plan.cost * (1 - 1e-9)
            cells += [plan.status, f"{seconds:.2f} s", f"{cpu:.2f} s"]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
    raise SystemExit(is_dearer)


if __name__ == "__main__":
    main()
