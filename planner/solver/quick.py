"""A legal plan without a solver: to start from, to round a relaxation, and for when time is up.

A depth-first search supplies each wanted form by the giver that looks best. Taking one rules out
its rivals, then whatever relied on them alone, and so on; where that leaves a wanted form with no
giver, the search knows at once and tries the next.

A limit is different: what fills it may have been taken long before it runs out, too far to step
back. So a search that gets stuck starts again, without the nodes that count against limits.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from planner.solver.network import Node
from planner.solver.part import Part, held
from planner.solver.program import Floats

# A search that never steps back takes up to one step for each node.
_STEPS_PER_NODE, _STEPS_PER_NODE_AT_FIRST = 30, 2
_SPARE_STEPS = 5_000


class _Agenda(NamedTuple):
    """Forms still to supply, as a linked list, so that stepping back costs nothing."""

    form: int
    rest: _Agenda | None


class _Mark(NamedTuple):
    taken: int
    dropped: int


def quick_plan(
    part: Part, costs: Floats, favour: Mapping[Node, float] | None = None
) -> list[Node] | None:
    """None if the search gives up. It tries what `favour` rates highest, then what looks cheap."""
    favour = favour or {}
    search = _Search(part, costs, favour)
    # Those that a relaxation takes whole fit together.
    holders = [node for node in part.nodes if node.candidate.holds and favour.get(node, 0) < 1]
    attempts = [(_STEPS_PER_NODE_AT_FIRST, []), (_STEPS_PER_NODE, holders)] if holders else []
    for steps, without in (*attempts, (_STEPS_PER_NODE, [])):
        if search.run(steps * len(part.nodes) + _SPARE_STEPS, without):
            return part.trimmed(search.taken)
    return None


class _Search:
    """Each root counts as one more form, with a negative number, that its members give."""

    def __init__(self, part: Part, costs: Floats, favour: Mapping[Node, float]) -> None:
        self._part = part
        self._favour = favour
        self._givers: dict[int, Sequence[Node]] = dict(part.givers)
        self._gives = {node: node.gives for node in part.nodes}
        for index, group in enumerate(part.roots):
            self._givers[~index] = group
            for node in group:
                self._gives[node] += (~index,)
        self._exclusions: dict[Node, list[Sequence[Node]]] = defaultdict(list)
        for group in part.excluded:
            for node in group:
                self._exclusions[node].append(group)
        self._open = {form: len(givers) for form, givers in self._givers.items()}
        self._given = dict.fromkeys(self._givers, 0)
        self._held: Counter[Hashable] = Counter()
        self._dropped: dict[Node, None] = {}
        self._steps = 0
        self.taken: dict[Node, None] = {}
        self._estimate = self._estimator(costs)

    def _estimator(self, costs: Floats) -> Callable[[Node], float]:
        """A form is worth its cheapest derivation, shared among those who might read it."""
        part, given = self._part, self._given
        own = dict(zip(part.nodes, costs.tolist(), strict=True))
        users = {form: len({n.choice for n in nodes}) for form, nodes in part.readers.items()}
        share: dict[int, float] = dict.fromkeys(part.givers, math.inf)
        for node, total in own.items():
            for form in node.needs:
                total += share[form]
            for form in node.gives:
                if (mine := total / users.get(form, 1)) < share[form]:
                    share[form] = mine
        return lambda node: own[node] + sum(share[f] for f in node.needs if not given[f])

    def run(self, steps: int, without: Sequence[Node]) -> bool:
        self._undo(_Mark(0, 0))
        self._steps = steps
        if not self._drop(list(without)):
            return False
        agenda: _Agenda | None = None
        for index in reversed(range(len(self._part.roots))):
            agenda = _Agenda(~index, agenda)
        trail: list[tuple[Iterator[Node], _Agenda | None, _Mark]] = []
        while agenda is not None:
            form, agenda = agenda
            if self._given[form]:
                continue
            trail.append((self._options(form), agenda, _Mark(len(self.taken), len(self._dropped))))
            while True:
                if not trail or self._steps < 0:
                    return False
                options, agenda, mark = trail[-1]
                self._undo(mark)
                node = next(options, None)
                if node is None:
                    trail.pop()
                elif self._take(node):
                    break
            for form in reversed(node.reads):
                agenda = _Agenda(form, agenda)
        return True

    def _options(self, form: int) -> Iterator[Node]:
        options = [node for node in self._givers[form] if node not in self._dropped]
        if len(options) > 1:
            options.sort(key=lambda node: (-self._favour.get(node, 0), self._estimate(node)))
        return iter(options)

    def _take(self, node: Node) -> bool:
        """Whether a plan may still be had with it. If not, the caller undoes what this did."""
        self._steps -= 1
        self.taken[node] = None
        for form in self._gives[node]:
            self._given[form] += 1
        if node.candidate.holds:
            self._held.update(amounts := held([node]))
            if any(self._held[limit] > self._part.limits[limit] for limit in amounts):
                return False
        if any(all(n in self.taken for n in group) for group in self._exclusions.get(node, ())):
            return False
        rivals = () if node.choice is None else self._part.choices[node.choice]
        return self._drop([rival for rival in rivals if rival is not node])

    def _drop(self, doomed: list[Node]) -> bool:
        dropped, still_open, sound = self._dropped, self._open, True
        for node in doomed:
            if node not in dropped:
                if node in self.taken or not sound:
                    return False
                self._steps -= 1
                dropped[node] = None
                for form in self._gives[node]:
                    still_open[form] -= 1
                    if not still_open[form]:
                        sound = sound and form >= 0
                        doomed += self._part.readers.get(form, ())
        return sound

    def _undo(self, mark: _Mark) -> None:
        while len(self._dropped) > mark.dropped:
            for form in self._gives[self._dropped.popitem()[0]]:
                self._open[form] += 1
        while len(self.taken) > mark.taken:
            node, _ = self.taken.popitem()
            for form in self._gives[node]:
                self._given[form] -= 1
            if node.candidate.holds:
                self._held.subtract(held([node]))
