"""The rows that say: whatever a chosen node reads, a chosen node gives.

With x[n] = 1 if node n is chosen, the plain way to say so is, for each reader and each form f,

    sum of x[n], over the reader's nodes that read f  <=  sum of x[m], over the nodes that give f

That is correct, but its relaxation is weak. Half a load in rows would serve half a reader of rows
and, through half a conversion, half a reader of tiles as well; the discount then compounds along a
chain of ops. So each operand of each reader draws a *flow* of its own, which starts at the value's
*makers* (the givers that are not conversions) and may pass through its conversions. With y[c] the
part of that flow that passes conversion c, the rows of one flow are

    (1)  y[c] <= x[c]                                      for each conversion c

    (2)  sum of x[n], over the reader's nodes that read f          for each form f
         + sum of y[c], over the conversions from f
         <=  sum of x[m], over the makers of f
             + sum of y[c], over the conversions to f

    (3)  the rows (2) of some forms added up, but with a maker     for each set of forms that
         that gives several of them counted once                   one maker gives together

Every plan satisfies these: at most one node of a reader is chosen, so its flow is one path, from
one maker. And whatever satisfies them is a plan, since (1) and (2) leave no chosen reader without
a chain of chosen nodes behind it, and conversions form no circle. A conversion is paid for through
x[c], so only once, however many flows pass it.

Shared helpers, such as masks, have no conversions, and for them (2) is the plain row.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import chain

from planner.solver.network import Node
from planner.solver.operands import Bundle, Demand, Operands
from planner.solver.part import Part
from planner.solver.program import Rows

_Arc = tuple[int, int]
"""A conversion's variable, and the form that it starts from."""


def give_what_is_read(part: Part, operands: Operands, rows: Rows) -> None:
    _Flows(part.number, operands.conversions, rows).add(operands.demands.values())


class _Flows:
    """Writes rows (1) to (3), with two shortcuts that change no solution.

    Where only one flow can pass a conversion, x[c] itself serves as y[c]. And where many flows
    start from many makers, one variable, at most their sum, stands for that sum.
    """

    def __init__(
        self, variable_of: Mapping[Node, int], conversions: Mapping[Node, int], rows: Rows
    ) -> None:
        self._rows = rows
        self._arcs_to: dict[int, list[_Arc]] = defaultdict(list)
        self._makers: dict[Bundle, list[int]] = defaultdict(list)
        for node, variable in variable_of.items():
            if node in conversions:
                for form in node.gives:
                    self._arcs_to[form].append((variable, conversions[node]))
            else:
                self._makers[node.gives].append(variable)
        self._bundles_with: dict[int, list[Bundle]] = defaultdict(list)
        for bundle in self._makers:
            for form in bundle:
                self._bundles_with[form].append(bundle)

    def add(self, demands: Iterable[Demand]) -> None:
        flows = [(demand, self._upstream(demand)) for demand in demands]
        flows_through_form = Counter(chain.from_iterable(forms for _, forms in flows))
        flows_through_arc: dict[int, int] = defaultdict(int)
        for form, count in flows_through_form.items():
            for conversion, _ in self._arcs_to[form]:
                flows_through_arc[conversion] += count
            if count > 2:
                self._sum_up_makers(form)
        for demand, forms in flows:
            self._conserve(demand, forms, flows_through_arc)

    def _sum_up_makers(self, form: int) -> None:
        for bundle in self._bundles_with[form]:
            if len(self._makers[bundle]) > 2:
                made = self._rows.variable()
                self._rows.at_most([made], self._makers[bundle])
                self._makers[bundle] = [made]

    def _upstream(self, demand: Demand) -> dict[int, None]:
        """The forms that the flow may pass through."""
        pending, forms = list(demand), dict.fromkeys(demand)
        for form in pending:
            for _, source in self._arcs_to[form]:
                if source not in forms:
                    forms[source] = None
                    pending.append(source)
        return forms

    def _conserve(
        self, demand: Demand, forms: dict[int, None], flows_through_arc: Mapping[int, int]
    ) -> None:
        taken = {form: [*demand.get(form, ())] for form in forms}
        converted: dict[int, list[int]] = {}
        for form in forms:
            flows = converted[form] = []
            for conversion, source in self._arcs_to[form]:
                flow = conversion
                if flows_through_arc[conversion] > 1:
                    flow = self._rows.variable()
                    self._rows.at_most([flow], [conversion])  # (1)
                flows.append(flow)
                taken[source].append(flow)
        for cut, bundles in self._cuts(forms).items():
            outflow: list[int] = []
            supply: list[int] = []
            for form in cut:
                outflow += taken[form]
                supply += converted[form]
            for bundle in bundles:
                supply += self._makers[bundle]
            self._rows.at_most(outflow, supply)  # (2) for one form, (3) for several

    def _cuts(self, forms: dict[int, None]) -> dict[Bundle, Collection[Bundle]]:
        """The sets of forms that get a row: each alone, and those that a maker gives together.

        Each comes with the bundles that have one of its forms.
        """
        bundles_with = self._bundles_with
        cuts: dict[Bundle, Collection[Bundle]] = {(form,): bundles_with[form] for form in forms}
        for bundle in dict.fromkeys(chain.from_iterable(cuts.values())) if len(forms) > 1 else ():
            cut = tuple(filter(forms.__contains__, bundle))
            if len(cut) > 1 and cut not in cuts:
                bundles = dict.fromkeys(chain.from_iterable(map(bundles_with.__getitem__, cut)))
                cuts[cut] = bundles
                for form in self._implied(cut, bundles):
                    cuts.pop((form,), None)
        return cuts

    def _implied(self, cut: Bundle, bundles: Collection[Bundle]) -> list[int]:
        """The forms that have all the supply of a cut, so that its row implies their own."""
        converted_to = [form for form in cut if self._arcs_to[form]]
        if len(converted_to) > 1:
            return []
        return [f for f in converted_to or cut if len(self._bundles_with[f]) == len(bundles)]
