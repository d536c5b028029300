"""Candidates that take each value from the layouts that it is made in to those that are read."""

from __future__ import annotations

import itertools
from collections.abc import Hashable

from planner.costs.dominance import Dominance
from planner.solver import Conversion
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.facts.places import Place
from planner.targets.ascend.layouts.lanes import Layout, dense
from planner.targets.ascend.layouts.route import Route
from planner.targets.ascend.layouts.routing import routes
from planner.targets.ascend.propose.budget import RegisterBudget
from planner.targets.ascend.propose.domains import Domains
from planner.targets.ascend.propose.draft import Draft
from planner.targets.ascend.propose.hoisting import Hoisting
from planner.targets.ascend.rules.lanewise import Lanewise
from planner.targets.ascend.rules.steps import Held, Step, inputs


class Conversions:
    """A value that is made `contiguous` or `d2`, and read `d2` or `d4`, has three conversions.

    Each has a candidate for every route that `layouts/routing.py` finds. A value that may be
    hoisted is converted outside its loops too, and then *kept* across them.
    """

    def __init__(
        self,
        draft: Draft,
        domains: Domains,
        hoisting: Hoisting,
        budget: RegisterBudget,
        dominance: Dominance,
    ) -> None:
        self._dominance = dominance
        self._found: dict[Hashable, tuple[Route, ...]] = {}
        self._draft, self._domains, self._hoisting, self._budget = draft, domains, hoisting, budget

    def offer(self) -> None:
        for datum, places in self._draft.forms.uses.items():
            producer = self._domains.producer.get(datum)
            if producer is None:
                continue
            if len(places) > 1:
                self._keep(datum, self._hoisting.home[producer])
            if not producer.gives_any_layout:
                self._convert(datum, producer)
            elif not producer.readers:
                self._convert_constant(datum)

    def _keep(self, datum: Datum, home: Place) -> None:
        """A hoisted value stays in its registers for as long as the loops run."""
        forms, inner = self._draft.forms, datum.place
        crossed = itertools.takewhile(lambda place: place is not home, inner.outwards())
        loops = [place.loop for place in crossed if place.loop]
        needed = forms.uses[datum][inner].needed
        for layout, zeros in needed:
            outside = forms.need(Held(datum, layout, zeros), home)
            inside = forms.readable(datum, layout, zeros, inner)
            holds = self._budget.holds(loops, datum.file, sum(datum.living(layout).occupied))
            self._draft.keep(outside, inside, len(layout), inner, holds)
        widest = max((len(layout) for layout, _ in needed), default=0)
        for loop in loops:
            self._budget.hoistable[loop][datum.file] += widest

    def _convert(self, datum: Datum, producer: Step) -> None:
        as_well_earlier = self._converts_as_well_earlier(datum, producer)
        for place, uses in self._draft.forms.uses[datum].items():
            for (source, made), (target, zeros) in itertools.product(
                uses.made.items(), uses.needed
            ):
                if source == target or zeros > 1:  # No route promises zeros between its lanes.
                    continue
                if not (as_well_earlier and target in uses.made):
                    self._add_routes(datum, place, source, made, target)

    def _convert_constant(self, datum: Datum) -> None:
        """A ramp can be built in any layout, but it may be cheaper to build it in order."""
        source = datum.holding(dense(datum.lanes, datum.width))
        for place, uses in self._draft.forms.uses[datum].items():
            for target, zeros in uses.needed:
                if source in uses.made and source != target and zeros == 1:
                    self._add_routes(datum, place, source, uses.made[source], target)

    def _add_routes(
        self, datum: Datum, place: Place, source: Layout, made: int, target: Layout
    ) -> None:
        draft, plain = self._draft, self._domains.plain[datum]
        is_certain = source in plain and target in plain
        found = self._routes(datum.living(source), datum.living(target), datum.element, is_certain)
        if not found:
            return
        change = Conversion(datum.value, datum.label(source), datum.label(target))
        gives = [[draft.forms.readable(datum, target, 1, place)]]
        for name, _, recipe in found:
            shown = (change,) if recipe.instructions else ()
            draft.add(name, recipe, place, datum.value.name, {0: made}, gives, conversions=shown)

    def _routes(
        self, source: Layout, target: Layout, element: str | None, certain: bool
    ) -> tuple[Route, ...]:
        key = source, target, element, certain
        if key not in self._found:
            refs = inputs(0, len(source))
            self._found[key] = routes(
                source, refs, target, element, self._dominance, certain=certain
            )
        return self._found[key]

    def _converts_as_well_earlier(self, datum: Datum, producer: Step) -> bool:
        """In a chain of one-operand lane-wise ops, a conversion costs the same at the start."""
        stored = [operand for operand in producer.operands if not operand.generated]
        if not isinstance(producer, Lanewise) or len(producer.results) != 1 or len(stored) != 1:
            return False
        (operand,) = stored
        readers, plain = self._domains.readers, self._domains.plain
        is_chain = len(readers[operand]) == 1 and len(readers[datum]) == 1
        return (
            is_chain
            and operand.classes == datum.classes
            and operand.is_mask == datum.is_mask
            and operand.place is datum.place
            and bool((operand.live == datum.live).all())
            and plain[datum] <= plain[operand]
        )
