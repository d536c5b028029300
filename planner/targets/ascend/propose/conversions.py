"""Candidates that take each value from the layouts that it is made in to those that are read."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from planner.costs.dominance import Dominance
from planner.solver import Conversion
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.facts.places import Place
from planner.targets.ascend.hardware.trees import Recipe
from planner.targets.ascend.layouts.lanes import Layout, dense
from planner.targets.ascend.layouts.routing import routes
from planner.targets.ascend.propose.budget import RegisterBudget
from planner.targets.ascend.propose.domains import Domains
from planner.targets.ascend.propose.draft import Draft
from planner.targets.ascend.propose.hoisting import Hoisting
from planner.targets.ascend.rules.casts import Cast
from planner.targets.ascend.rules.lanewise import Lanewise
from planner.targets.ascend.rules.steps import Step, inputs

_Targets = tuple[Layout, ...]
"""Layouts of one value, of which its readers need any one."""


class _Way(NamedTuple):
    """A route, the layout that it leads to, and the `labels` of its two ends."""

    target: Layout
    name: str
    recipe: Recipe
    labels: tuple[str, str]


class Conversions:
    """A value that is made `contiguous` or `d2`, and read `d2` or `d4`, has three conversions.

    Each has a candidate for every route that `layouts/routing.py` finds and no other beats.
    A value that may be hoisted is converted outside its loops too, and then *kept* across them.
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
        self._found: dict[Hashable, dict[_Targets, list[_Way]]] = defaultdict(dict)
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
            outside = forms.need(datum, layout, zeros, home)
            inside = forms.readable(datum, layout, zeros, inner)
            holds = self._budget.holds(loops, datum.file, sum(datum.living(layout).occupied))
            self._draft.keep(outside, inside, len(layout), inner, holds)
        widest = max((len(layout) for layout, _ in needed), default=0)
        for loop in loops:
            self._budget.hoistable[loop][datum.file] += widest

    def _convert(self, datum: Datum, producer: Step) -> None:
        as_well_earlier = self._converts_as_well_earlier(datum, producer)
        for place, uses in self._draft.forms.uses[datum].items():
            # No route promises zeros between its lanes.
            needed = [layout for layout, zeros in uses.needed if zeros == 1]
            groups = self._interchangeable(datum, needed)
            for source, made in uses.made.items():
                wanted = [targets for targets in groups if source not in targets]
                if as_well_earlier:
                    wanted = [tuple(t for t in each if t not in uses.made) for each in wanted]
                self._add_routes(datum, place, source, made, filter(None, wanted))

    def _convert_constant(self, datum: Datum) -> None:
        """A ramp can be built in any layout, but a named one may have a simpler formula."""
        in_order = datum.holding(dense(datum.lanes, datum.width))
        sources = {in_order, *self._domains.chances.get(datum, ())}
        for place, uses in self._draft.forms.uses[datum].items():
            needed = [layout for layout, zeros in uses.needed if zeros == 1]
            for source, made in uses.made.items():
                if source in sources:
                    wanted = [(target,) for target in needed if target != source]
                    self._add_routes(datum, place, source, made, wanted)

    def _interchangeable(self, datum: Datum, layouts: Sequence[Layout]) -> list[_Targets]:
        """The layouts in groups, such that any one of a group serves every reader equally well.

        Four `vcvt` widen 256 f16 to `deinterleaved = 4`, from any of three layouts. Other steps
        seldom have such a choice, so only casts are searched for it.
        """
        readers = self._domains.readers[datum]
        if not all(isinstance(reader, Cast) and len(reader.readers) == 1 for reader in readers):
            return [(layout,) for layout in layouts]
        served: dict[tuple[Layout, int], set[Hashable]] = defaultdict(set)
        for reader in readers:
            for lowering in itertools.chain(*self._domains.lowerings[reader].values()):
                recipe = lowering.recipe
                outcome = reader, lowering.name, lowering.gives, recipe.instructions, recipe.shared
                for _, layout, zeros in lowering.needs:
                    served[layout, zeros].add(outcome)
        groups: dict[Hashable, _Targets] = defaultdict(tuple)
        for layout in layouts:
            groups[frozenset(served[layout, 1])] += (layout,)
        return list(groups.values())

    def _add_routes(
        self, datum: Datum, place: Place, source: Layout, made: int, wanted: Iterable[_Targets]
    ) -> None:
        draft, value, needs = self._draft, datum.value, {0: made}
        plain, has_chances = self._domains.plain[datum], datum in self._domains.chances
        certain = frozenset(plain if source in plain else ())
        kind = datum.element, datum.classes, datum.live_numbers, has_chances
        found = self._found[source, certain, kind]
        for targets in wanted:
            if targets not in found:
                found[targets] = self._routes(datum, source, targets, certain)
            for target, name, recipe, labels in found[targets]:
                gives = [[draft.forms.readable(datum, target, 1, place)]]
                shown = (Conversion(value, *labels),) if recipe.instructions else ()
                draft.add(name, recipe, place, value.name, needs, gives, conversions=shown)

    def _routes(
        self, datum: Datum, source: Layout, targets: _Targets, certain: frozenset[Layout]
    ) -> list[_Way]:
        """Those to any of the targets that no other of them beats."""
        living, refs, dominance = datum.living(source), inputs(0, len(source)), self._dominance
        stops = tuple(map(datum.living, self._domains.chances.get(datum, ())))
        found = []
        for target in targets:
            wanted, is_certain = datum.living(target), target in certain
            for route in routes(
                living, refs, wanted, datum.element, dominance, certain=is_certain, through=stops
            ):
                labels = datum.label(source), datum.label(target)
                found.append(_Way(target, route.name, route.recipe, labels))
        if dominance.minds_latency or len(found) < 2:
            return found
        kept: list[_Way] = []
        for way in sorted(found, key=lambda way: len(way.recipe.instructions)):
            if not any(self._beats(other.recipe, way.recipe) for other in kept):
                kept.append(way)
        return kept

    def _beats(self, kept: Recipe, other: Recipe) -> bool:
        """Masks and indices are built in another block, so they cannot be traded for shuffles."""
        needs_no_more = all(node in other.shared for node in kept.shared)
        return needs_no_more and self._dominance.beats(kept.instructions, other.instructions)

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
            and datum not in self._domains.chances  # Converting it twice may pay.
        )
