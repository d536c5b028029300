"""A candidate for each lowering of each step, at each place where the step may stand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain

from planner.ir import Block, Value
from planner.ir.dialects import scf
from planner.solver import Candidate
from planner.targets.ascend.facts.addresses import MemoryEffects
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.facts.places import Place
from planner.targets.ascend.hardware.memory import VLDUS
from planner.targets.ascend.propose.budget import RegisterBudget
from planner.targets.ascend.propose.conversions import Conversions
from planner.targets.ascend.propose.details import Carrying, Detail, Joining
from planner.targets.ascend.propose.domains import Domains
from planner.targets.ascend.propose.draft import Draft, Holds
from planner.targets.ascend.propose.hoisting import Hoisting
from planner.targets.ascend.propose.joins import Copy, JoinStep
from planner.targets.ascend.propose.kinds import Role, Template
from planner.targets.ascend.propose.liveness import Scope
from planner.targets.ascend.propose.races import find_races
from planner.targets.ascend.propose.sharing import Sharing
from planner.targets.ascend.rules.program import VectorProgram
from planner.targets.ascend.rules.steps import CARRIED, Step, Stream
from planner.targets.ascend.rules.streams import misplaced_stream

SPLAT, CONSTANT_MASK, PREFIX_MASK, UNUSED = "splat", "constant", "prefix", "(unused)"


def draft_problem(
    program: VectorProgram,
    domains: Domains,
    weights: Mapping[Block, float],
    registers: Mapping[str, int],
) -> Draft:
    """Each stage supplies what the earlier ones need."""
    find_races(program, domains)
    draft, hoisting = Draft(weights), Hoisting(program, domains.steps)
    scopes: dict[Scope, Sequence[Step]] = {None: domains.steps}
    scopes.update(hoisting.inside.items())
    budget = RegisterBudget(draft, scopes, registers)
    StepCandidates(draft, program, domains, hoisting, budget).offer()
    Conversions(draft, domains, hoisting, budget, program.dominance).offer()
    Sharing(draft, budget).offer()
    for value, datum in program.data.items():
        if datum not in domains.producer:
            _list_without_layout(draft, value, datum)
    return draft


def layoutless_label(datum: Datum) -> str:
    """For a value that no step computes."""
    if datum.splat is not None:
        return SPLAT
    if datum.pattern is not None:
        return CONSTANT_MASK
    return UNUSED if datum.prefix is None else PREFIX_MASK


def _list_without_layout(draft: Draft, value: Value, datum: Datum) -> None:
    """It takes no code, but still gets a line in the plan."""
    name, choice = layoutless_label(datum), draft.forms.number(datum)
    draft.required.append(choice)
    draft.candidates.append(
        Candidate(name, datum.place.block, choice=choice, layouts=((value, name),), detail=None)
    )


def _hoisted(lowering: Template) -> str:
    return f"{lowering.name}, hoisted"


class StepCandidates:
    """A step in a loop that has three lowerings, and may leave the loop, has six candidates."""

    def __init__(
        self,
        draft: Draft,
        program: VectorProgram,
        domains: Domains,
        hoisting: Hoisting,
        budget: RegisterBudget,
    ) -> None:
        self._draft, self._forms, self._budget = draft, draft.forms, budget
        self._program, self._domains, self._hoisting = program, domains, hoisting
        self._named = set(program.data.values())
        self._copied = {step.op for step in domains.steps if type(step) is Copy}

    def offer(self) -> None:
        for step in self._domains.steps:
            choice = self._forms.number(step)
            if step.required:
                self._draft.required.append(choice)
            lowerings = list(chain.from_iterable(self._domains.lowerings[step].values()))
            if isinstance(step, JoinStep):
                self._draft.candidates += [self._join(step, choice, each) for each in lowerings]
                continue
            own, home = self._program.place_of[step], self._hoisting.home[step]
            self._add(step, choice, lowerings, own, is_hoisted=False)
            if home is not own:
                self._add(
                    step, choice, self._legal_at(home, step, lowerings), home, is_hoisted=True
                )
            elif obstacle := self._hoisting.obstacle(step):
                step.obstacles += [(_hoisted(lowering), obstacle) for lowering in lowerings]

    def _legal_at(self, home: Place, step: Step, lowerings: list[Template]) -> list[Template]:
        """A stream that is legal in its own loop need not be where that loop stands."""
        obstacle = misplaced_stream(self._program, home) if step.reads else None
        return [
            lowering
            for lowering in lowerings
            if VLDUS not in lowering.recipe.instructions
            or step.is_legal(_hoisted(lowering), obstacle)
        ]

    def _add(
        self, step: Step, choice: int, lowerings: list[Template], place: Place, *, is_hoisted: bool
    ) -> None:
        forms, data = self._forms, step.data
        sources = [self._source(datum, place) for datum in data]
        stem, access = data[0].value.name, MemoryEffects(step.reads, step.writes)
        is_shown = self._is_always_shown(step)
        for lowering in lowerings:
            name, roles, gives, recipe, notes, stream = lowering
            needs = {}
            for slot in recipe.slots:
                if slot != CARRIED:
                    position, layout, zeros = roles[slot]
                    needs[slot] = forms.need(data[position], layout, zeros, sources[position])
            if stream is not None:
                state = self._carry(step, stream, place)
                if state is None:
                    continue
                needs[CARRIED] = state
            holds: Holds = ()
            if step.reuses_load and roles and not is_hoisted:
                _, layout, _ = roles[0]
                holds = self._budget.reuse_holds(step, len(layout))
            has_code = recipe.instructions and not isinstance(step, Copy)
            self._draft.add(
                _hoisted(lowering) if is_hoisted else name,
                recipe,
                place,
                stem,
                needs,
                [forms.give(data[at], layout, zeros, place) for at, layout, zeros in gives],
                at=None if is_hoisted else step.op,
                overwrites=step.overwrites,
                access=access,
                origin=step.origin,
                choice=None if step.may_repeat else choice,
                holds=holds,
                shown_as=step.op if is_shown or has_code else None,
                layouts=self._layouts(data, gives),
                notes=notes,
            )

    def _source(self, datum: Datum, reader: Place) -> Place:
        """A reader that has left its operand's loop needs the operand hoisted too."""
        if reader.depth < datum.place.depth:
            producer = self._domains.producer.get(datum)
            if producer is not None and not isinstance(producer, JoinStep):
                return self._hoisting.home[producer]
        return datum.place

    def _carry(self, step: Step, stream: Stream, place: Place) -> int | None:
        """The form of a stream's state, unless the loop may touch the bytes that it holds back."""
        loop, extent, writes = place.loop, step.writes or step.reads, step.writes is not None
        if loop is None or place.outer is None or extent is None:
            return None
        if not self._hoisting.is_undisturbed(step, extent, loop, by_reads=writes):
            return None
        form = self._forms.number((step, stream))
        # Loads and stores have buffers of their own. One stays for the streams inside the loop.
        # A carried stream is alive in every loop inside its own too.
        buffers = self._program.memory.stream_buffers
        room = max(0, buffers - 1 - self._program.source_streams[loop, writes])
        nest = filter(scf.is_loop, loop.walk())
        holds = tuple((self._draft.limit((inner, writes), room), 1) for inner in nest)
        candidate: Candidate[Detail] = Candidate(
            "stream carried by the loop",
            place.outer.block,
            gives=(form,),
            instructions=stream.opening.instructions + stream.closing.instructions,
            holds=holds,
            detail=Carrying(loop, form, stream),
        )
        self._draft.candidates.append(candidate)
        return form

    def _join(self, join: JoinStep, choice: int, lowering: Template) -> Candidate[Detail]:
        forms, (_, layout, _) = self._forms, (*lowering.needs, *lowering.gives)[0]
        edges = {edge: forms.need(edge, layout, 1, edge.place) for edge in join.edges}
        results = {each.value: forms.give(each, layout, 1, each.place) for each in join.results}
        return Candidate(
            lowering.name,
            self._program.place_of[join].block,
            gives=tuple(chain.from_iterable(results.values())),
            carried=tuple(edges.values()),
            choice=choice,
            layouts=self._layouts(join.data, lowering.gives),
            detail=Joining(choice, join.passages[layout], edges, results),
        )

    def _is_always_shown(self, step: Step) -> bool:
        """A step that only renames registers inside another op's lowering is not worth a line."""
        if isinstance(step, Copy):
            return False
        return step.required or step.op in self._copied or not self._named.isdisjoint(step.results)

    def _layouts(
        self, data: Sequence[Datum], gives: Sequence[Role]
    ) -> tuple[tuple[Value, str], ...]:
        labels = []
        for position, layout, _ in gives:
            datum = data[position]
            if datum in self._named and len(layout):
                labels.append((datum.value, datum.label(layout)))
        return tuple(labels)
