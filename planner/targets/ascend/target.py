"""What the pipeline asks of Ascend."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from planner.costs import CostTable, Instruction
from planner.costs.machine import machine_of
from planner.errors import InputError, NoPlanError, Notice, suggest
from planner.ir import Kernel, Value
from planner.solver import Candidate
from planner.targets.ascend.code import code_of
from planner.targets.ascend.facts.addresses import Addresses
from planner.targets.ascend.hardware.machine import register_files
from planner.targets.ascend.layouts.names import (
    is_description,
    named_layout,
    parse_name,
    split_width,
)
from planner.targets.ascend.propose.analysis import Analysis, AscendProposal
from planner.targets.ascend.propose.candidates import draft_problem, layoutless_label
from planner.targets.ascend.propose.details import Detail, Wiring
from planner.targets.ascend.propose.domains import Domains
from planner.targets.ascend.propose.refusals import Refusals
from planner.targets.ascend.propose.translate import Translation
from planner.targets.ascend.read.offsets import has_offset_types
from planner.targets.ascend.reshape.shape import Shape
from planner.targets.ascend.reshape.table import reshaped
from planner.targets.ascend.rules.vocabulary import idle_entries, mode_instructions
from planner.targets.ascend.tuner import AscendTuner
from planner.targets.base import (
    Checker,
    Lanes,
    Options,
    Padding,
    Probe,
    Proposal,
    Review,
    Target,
)
from planner.targets.timer import Timer

if TYPE_CHECKING:
    from pydantic import BaseModel

    from planner.ir.document import Document


Chosen = Sequence[Candidate[Detail]]


def _translated(
    kernel: Kernel, refusals: Refusals, addresses: Addresses, options: Options
) -> Translation:
    """Under `keep_refused`, it starts again without each function that it cannot translate."""
    for refused in options.refused:
        refusals.add(*refused)
    while True:
        try:
            return Translation(kernel, refusals.rest, addresses, options)
        except (InputError, NoPlanError) as error:
            function = kernel.function_at(error.location)
            if not options.keep_refused or function is None or function not in refusals.rest:
                raise
            refusals.add(function, error)


class Ascend(Target[Analysis, Detail]):
    options = frozenset(
        (
            "assume",
            "trips",
            "assume_aligned",
            "may_alias",
            "keep_refused",
            "offset_types",
            "machine",
        )
    )

    def graph_model(self) -> type[BaseModel]:
        from planner.targets.ascend.read.graph import Graph

        return Graph

    def read_graph(self, document: Document) -> Kernel:
        from planner.targets.ascend.read.graph import Graph, build

        return build(document.validate(Graph), document)

    def checker(self) -> Checker:
        from planner.targets.ascend.check.checker import AscendChecker

        return AscendChecker()

    def _timer(self) -> Timer:
        from planner.targets.ascend.timing.timer import AscendTimer

        return AscendTimer()

    def _tuner(self) -> AscendTuner:
        return AscendTuner()

    def _instructions(self, table: CostTable) -> list[Instruction]:
        return mode_instructions(table)

    def _idle_entries(self, table: CostTable) -> Iterator[Notice]:
        return idle_entries(table)

    def _probes(self) -> Sequence[Probe]:
        from planner.targets.ascend.probes import probes

        return probes()

    def default_costs(self, kernel: Kernel) -> str:
        return "a5"

    def propose(self, kernel: Kernel, options: Options) -> AscendProposal:
        if kernel.file is None:
            raise InputError("the ascend target reads VMI and Ascend graphs", kernel.source.at(0))
        shape = reshaped(Shape.of_source(kernel, options))
        kernel, addresses, frequencies = shape.kernel, shape.addresses, shape.frequencies
        refusals = Refusals(kernel, shape.functions)
        translation = _translated(kernel, refusals, addresses, options)
        program = translation.program
        domains = Domains(program.steps)
        registers = register_files(options.table)
        draft = draft_problem(program, domains, frequencies.weights, registers)
        number, novelties = draft.forms.number, machine_of(options.table).novelties()
        if novelties.changes_accesses:
            program.warnings.append(novelties.warning(options.table._at("machine")))
        wiring = Wiring(
            {member: number(join) for member, join in translation.join_of.items()},
            {edge: (number(join), datum) for edge, (join, datum) in translation.passed.items()},
            program.renames,
            novelties.lines(),
        )
        obstacles = list(domains.obstacles())
        paddings = dict.fromkeys(found.padding for *_, found in obstacles if found.padding)
        typed = has_offset_types(kernel) if options.offset_types is None else options.offset_types
        analysis = Analysis(
            shape,
            wiring,
            program.data,
            draft.forms.layouts(),
            paddings=list(paddings),
            left=list(refusals.left),
            offset_types=typed,
            registers=registers,
        )
        rejections = [found.rejection(op, name) for op, name, found in obstacles]
        return Proposal(
            refusals.rest,
            draft.problem(),
            analysis,
            [*rejections, *program.rejections],
            translation.written,
            frequencies.guesses,
            [*refusals.left.values(), *program.warnings],
            program.dominance.claims(),
        )

    def emit(self, kernel: Kernel, proposal: AscendProposal, chosen: Chosen) -> str:
        return code_of(proposal, chosen).text()

    def review(self, kernel: Kernel, proposal: AscendProposal, chosen: Chosen) -> Review:
        return code_of(proposal, chosen).review(kernel)

    def layout_label(self, proposal: AscendProposal, value: Value, text: str) -> str:
        datum, offered = proposal.context.data[value], proposal.context.labelled(value)
        own = layoutless_label(datum)
        spelled = {known.lower(): known for known in (*offered, own)}
        if text.strip().lower() in spelled:
            return spelled[text.strip().lower()]
        if is_description(text):
            raise InputError(
                f"%{value.name} is not offered the layout {text}", hint=suggest(text, offered)
            )
        mask_width, rest = split_width(text)
        name = parse_name(rest, None)
        if not offered:  # Its registers are built in whichever layout each reader wants.
            return own
        width = mask_width if datum.is_mask and mask_width else datum.width
        return datum.label(named_layout(name, datum.classes, width, is_mask=False))

    def lanes(self, proposal: AscendProposal, value: Value, label: str) -> Lanes | None:
        """A lane shows the first logical lane that it stands for."""
        if value not in proposal.context.data:
            return None
        layout = proposal.context.labelled(value).get(label)
        if layout is None:
            return None
        first = proposal.context.data[value].first.tolist()
        rows = [[first[n] if n >= 0 else None for n in row] for row in layout.rows.tolist()]
        return Lanes("register", rows)

    def paddings(self, kernel: Kernel, proposal: AscendProposal) -> Iterator[Padding]:
        return (Padding(text, kernel, (promise,)) for text, promise in proposal.context.paddings)


TARGET = Ascend()
