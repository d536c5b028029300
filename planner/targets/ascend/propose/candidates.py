"""Turns the steps' variants, and the conversions between them, into the solver's problem."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from planner.ir import Block, Op, Value
from planner.solver import Candidate, Conversion, Problem
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.facts.places import Place
from planner.targets.ascend.hardware.machine import STREAM_BUFFERS, file_of
from planner.targets.ascend.hardware.trees import Node, Recipe
from planner.targets.ascend.layouts.lanes import Layout
from planner.targets.ascend.layouts.names import label
from planner.targets.ascend.layouts.routing import routes
from planner.targets.ascend.propose.details import Carrying, Detail, Joining, Placement
from planner.targets.ascend.propose.domains import Domains
from planner.targets.ascend.propose.hoisting import Hoisting, file_of_datum
from planner.targets.ascend.propose.joins import Copy, Join
from planner.targets.ascend.rules.lanewise import Lanewise
from planner.targets.ascend.rules.program import Program
from planner.targets.ascend.rules.steps import CARRIED, Held, Step, Stream, Variant, inputs

SPLAT, CONSTANT_MASK, PREFIX_MASK, UNUSED = "splat", "constant", "prefix", "(unused)"


@dataclass
class _Use:
    """What the candidates give and need of one value, at one place."""

    made: dict[Layout, int]
    needed: dict[tuple[Layout, int], None]


def generated_label(datum: Datum) -> str:
    if datum.splat is not None:
        return SPLAT
    return CONSTANT_MASK if datum.pattern is not None else PREFIX_MASK


class Candidates:
    """Forms and choices are numbers, which the solver hashes fastest."""

    def __init__(self, program: Program, domains: Domains, weights: Mapping[Block, float]) -> None:
        self._program, self._domains, self._weights = program, domains, weights
        self._hoisting = Hoisting(program, domains.steps)
        self._numbers: dict[Hashable, int] = defaultdict(itertools.count().__next__)
        self._candidates: list[Candidate[Detail]] = []
        self._required: list[Hashable] = []
        self._limits: dict[Hashable, int] = {}
        self._uses: dict[Datum, dict[Place, _Use]] = defaultdict(dict)
        self._shared: dict[tuple[Node, Place], None] = {}
        self._hoisted: dict[Op, Counter[str]] = defaultdict(Counter)
        self._named = set(program.data.values())
        self._copied = {step.op for step in domains.steps if type(step) is Copy}
        for step in domains.steps:
            self._step(step)
        for datum, uses in self._uses.items():
            self._conversions(datum, uses)
        self._share()
        self._unplanned()

    def problem(self) -> Problem[Detail]:
        return Problem(self._candidates, self._required, self._weights, self._limits)

    def layouts(self) -> dict[Datum, list[Layout]]:
        """Every layout in which each value is made or read."""
        return {
            datum: [x for use in uses.values() for x in (*use.made, *(y for y, _ in use.needed))]
            for datum, uses in self._uses.items()
        }

    def key(self, step: Step) -> int:
        return self._numbers[step]

    def _use(self, datum: Datum, place: Place) -> _Use:
        return self._uses[datum].setdefault(place, _Use({}, {}))

    def _places(self, step: Step) -> list[Place]:
        return list(dict.fromkeys((self._program.place_of[step], self._hoisting.home[step])))

    def _need(self, held: Held, place: Place) -> int:
        """The form of an operand that a reader at `place` sees."""
        datum, source = held.datum, held.datum.place
        producer = self._domains.producer.get(datum)
        if producer is not None and place.depth < source.depth and not isinstance(producer, Join):
            source = self._hoisting.home[producer]
        self._use(datum, source).needed[held.layout, held.zeros] = None
        return self._numbers[datum, held.layout, held.zeros, source]

    def _give(self, held: Held, place: Place) -> list[int]:
        """The form that conversions start from, then those that readers use."""
        datum, layout, zeros = held
        made = self._use(datum, place).made[layout] = self._numbers[datum, layout, place]
        extents = (z for z in (1, 2, 4) if z <= zeros)
        return [made, *(self._numbers[datum, layout, z, place] for z in extents)]

    def _label(self, datum: Datum, layout: Layout) -> str:
        return label(layout, datum.classes, datum.is_mask)

    def _add(
        self,
        lowering: str,
        recipe: Recipe,
        place: Place,
        stem: str,
        needs: Mapping[int, int],
        outputs: Sequence[Sequence[int]],
        at: Op | None = None,
        **details: Any,
    ) -> None:
        shared = {}
        for node in recipe.shared:
            self._shared[node, place] = None
            shared[node] = self._numbers[node, place]
        candidate = Candidate(
            lowering,
            place.block,
            (*needs.values(), *shared.values()),
            tuple(form for forms in outputs for form in forms),
            recipe.instructions,
            detail=Placement(recipe, place, stem, needs, shared, outputs, at),
            **details,
        )
        self._candidates.append(candidate)

    def _step(self, step: Step) -> None:
        key = self.key(step)
        if step.required:
            self._required.append(key)
        variants = [variant for group in self._domains.variants[step].values() for variant in group]
        if isinstance(step, Join):
            self._candidates += [self._join(step, variant) for variant in variants]
            return
        own, *outer = self._places(step)
        stem = (step.results or step.operands)[0].value.name
        for place, variant in itertools.product((own, *outer), variants):
            needs = {
                s: self._need(variant.needs[s], place) for s in variant.recipe.slots if s != CARRIED
            }
            if variant.stream is not None:
                if (state := self._stream(step, variant.stream, place)) is None:
                    continue
                needs[CARRIED] = state
            self._add(
                variant.lowering + ", hoisted" * (place is not own),
                variant.recipe,
                place,
                stem,
                needs,
                [self._give(held, place) for held in variant.gives],
                step.op if place is own else None,
                choice=None if step.copies else key,
                op=step.op if self._is_shown(step, variant) else None,
                layouts=self._layouts(variant),
                notes=variant.notes,
            )

    def _stream(self, step: Step, stream: Stream, place: Place) -> int | None:
        """The form of a stream's state, unless the loop may touch the bytes that it holds back."""
        loop, extent, writes = place.loop, step.writes or step.reads, step.writes is not None
        if loop is None or place.outer is None or extent is None:
            return None
        if not self._hoisting.is_undisturbed(step, extent, loop, by_reads=writes):
            return None
        form, buffers = self._numbers[step, stream], self._numbers[loop, writes]
        self._limits[buffers] = STREAM_BUFFERS - 1  # One stays for the streams inside the loop.
        candidate = Candidate(
            "stream carried by the loop",
            place.outer.block,
            gives=(form,),
            instructions=stream.opening.instructions + stream.closing.instructions,
            holds=((buffers, 1),),
            detail=Carrying(loop, form, stream),
        )
        self._candidates.append(candidate)
        return form

    def _is_shown(self, step: Step, variant: Variant) -> bool:
        """A step that only renames registers inside another op's lowering is not worth a line."""
        if isinstance(step, Copy):
            return False
        named = step.op in self._copied or any(result in self._named for result in step.results)
        return named or step.required or bool(variant.recipe.instructions)

    def _layouts(self, variant: Variant) -> tuple[tuple[Value, str], ...]:
        named = (held for held in variant.gives if held.datum in self._named and len(held.layout))
        return tuple((held.datum.value, self._label(held.datum, held.layout)) for held in named)

    def _join(self, join: Join, variant: Variant) -> Candidate[Detail]:
        layout = (*variant.needs, *variant.gives)[0].layout
        edges = {held.datum: self._need(held, held.datum.place) for held in variant.needs}
        results = {held.datum.value: self._give(held, held.datum.place) for held in variant.gives}
        return Candidate(
            variant.lowering,
            self._program.place_of[join].block,
            gives=tuple(form for forms in results.values() for form in forms),
            carried=tuple(edges.values()),
            choice=self.key(join),
            layouts=self._layouts(variant),
            detail=Joining(self.key(join), join.passages[layout], edges, results),
        )

    def _conversions(self, datum: Datum, uses: Mapping[Place, _Use]) -> None:
        producer = self._domains.producer.get(datum)
        if producer is None:
            return
        if len(uses) > 1:
            self._carry_in(datum, uses[datum.place], self._hoisting.home[producer])
        if producer.transparent:
            return
        plain, skippable = (
            self._domains.plain[datum],
            self._converts_as_well_earlier(datum, producer),
        )
        for place, use in uses.items():
            for (source, made), (target, zeros) in itertools.product(use.made.items(), use.needed):
                if source == target or zeros > 1 or (skippable and target in use.made):
                    continue
                certain = source in plain and target in plain
                held, wanted = datum.living(source), datum.living(target)
                for route in routes(
                    held, inputs(0, len(source)), wanted, datum.element, certain=certain
                ):
                    change = Conversion(
                        datum.value, self._label(datum, source), self._label(datum, target)
                    )
                    self._add(
                        route.name,
                        route.recipe,
                        place,
                        datum.value.name,
                        {0: made},
                        [[self._numbers[datum, target, 1, place]]],
                        conversions=(change,) * bool(route.recipe.instructions),
                    )

    def _converts_as_well_earlier(self, datum: Datum, producer: Step) -> bool:
        """In a chain of one-operand lane-wise ops, a conversion costs the same at the start."""
        stored = [operand for operand in producer.operands if not operand.generated]
        readers = self._domains.readers
        return (
            isinstance(producer, Lanewise)
            and len(producer.results)
            == len(stored)
            == len(readers[datum])
            == len(readers[stored[0]])
            == 1
            and (stored[0].classes, stored[0].is_mask) == (datum.classes, datum.is_mask)
            and stored[0].place is datum.place
            and bool((stored[0].live == datum.live).all())
            and self._domains.plain[datum] <= self._domains.plain[stored[0]]
        )

    def _holds(self, loops: Sequence[Op], file: str, registers: int) -> tuple[tuple[int, int], ...]:
        holds = []
        for loop in loops:
            limit = self._numbers[loop, file]
            self._limits[limit] = self._hoisting.room(loop, file)
            holds.append((limit, registers))
        return tuple(holds)

    def _carry_in(self, datum: Datum, inner: _Use, home: Place) -> None:
        """A hoisted value stays in its registers for as long as the loops run."""
        crossed = itertools.takewhile(lambda place: place is not home, datum.place.outwards())
        loops, file = [place.loop for place in crossed if place.loop], file_of_datum(datum)
        for layout, zeros in inner.needed:
            outside = self._need(Held(datum, layout, zeros), home)
            recipe = Recipe([inputs(0, len(layout))])
            gives = [[self._numbers[datum, layout, zeros, datum.place]]]
            holds = self._holds(loops, file, sum(datum.living(layout).occupied))
            self._add("kept", recipe, datum.place, "", {0: outside}, gives, holds=holds)
        for loop in loops:
            self._hoisted[loop][file] += max((len(layout) for layout, _ in inner.needed), default=0)

    def _share(self) -> None:
        """Each shared node is built as far out as it can be, and further in where that may pay."""
        wanted = Counter(
            (place.loop, file_of(node.signature.results[0]))
            for node, place in dict.fromkeys(
                (node, place)
                for node, start in self._shared
                for place in _inner_places(node, start)
            )
        )
        pending, done = list(self._shared), 0
        while done < len(pending):
            node, place = pending[done]
            done += 1
            count = len(self._shared)
            self._build_shared(node, place, wanted)
            pending += reversed(
                list(itertools.islice(reversed(self._shared), len(self._shared) - count))
            )

    def _build_shared(
        self, node: Node, place: Place, wanted: Mapping[tuple[Op | None, str | None], int]
    ) -> None:
        results = range(len(node.signature.results))
        gives, file = [[self._numbers[node, place]]], file_of(node.signature.results[0]) or "vector"
        outer, loop = place.outer if node.depth < place.depth else None, place.loop
        tight = False
        if outer is not None:
            if loop is not None:
                tight = wanted.get((loop, file), 1) + self._hoisted[loop][
                    file
                ] > self._hoisting.room(loop, file)
            self._shared[node, outer] = None
            holds = self._holds([loop], file, 1) if loop and tight else ()
            recipe, source = Recipe([inputs(0, len(results))]), self._numbers[node, outer]
            self._add("kept", recipe, place, "", {0: source}, gives, holds=holds)
        if outer is None or tight or self._weights[place.block] <= self._weights[outer.block]:
            recipe = Recipe([[node.result(index) for index in results]], own=node)
            stem = "mask" if file == "predicate" else "lanes"
            self._add(f"generated {stem}", recipe, place, stem, {}, gives)

    def _unplanned(self) -> None:
        """Values with no layout of their own still get a line in the plan."""
        for value, datum in self._program.data.items():
            if datum not in self._domains.producer:
                name = generated_label(datum) if datum.generated else UNUSED
                self._required.append(key := self._numbers[datum])
                candidate = Candidate(name, datum.place.block, choice=key, layouts=((value, name),))
                self._candidates.append(candidate)


def _inner_places(node: Node, start: Place) -> Iterator[Place]:
    return (place for place in start.outwards() if place.outer and node.depth < place.depth)
