"""Writes the chosen candidates into the source text. What is not VMI stays as it came."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from planner.ir import Block, Function, Kernel, Op, Region, Span, Value
from planner.ir.text import Edits
from planner.solver import Candidate
from planner.targets.ascend.emit.headers import Headers, flat, simple_op
from planner.targets.ascend.emit.inlining import with_calls_inlined
from planner.targets.ascend.emit.writer import Named, Writer
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.code import Const, In, Node, Ref
from planner.targets.ascend.hardware.machine import WIDTHS, predicate
from planner.targets.ascend.propose.candidates import Carrying, Joining, Lowering
from planner.targets.ascend.propose.translate import Slot
from planner.targets.ascend.read.vmi import is_planned, is_vmi
from planner.targets.ascend.rules.steps import CARRIED

_NOT_READ = Named("", "")
_VMI_ALIAS = re.compile(r"^\s*[!#][\w$]+\s*=\s*[!#]pto\.vmi\..*\n", re.MULTILINE)
_VALUE = re.compile(r"%[\w$.-]+(?:#\d+)?")


@dataclass(frozen=True)
class Wiring:
    """Which join each argument, result and edge belongs to; and the scalars that VMI ops define."""

    joins: Mapping[Value | Slot, int]
    edges: Mapping[tuple[Op, int], tuple[int, Datum]]
    renames: Mapping[Value, Ref]


class Emitter:
    def __init__(
        self,
        kernel: Kernel,
        functions: Sequence[Function],
        wiring: Wiring,
        chosen: Sequence[Candidate],
    ) -> None:
        self._kernel, self._wiring = kernel, wiring
        self._edits = Edits(kernel.source)
        self._headers = Headers(kernel, self._edits)
        lowerings = [c.detail for c in chosen if isinstance(c.detail, Lowering)]
        self._joins = {c.detail.key: c.detail for c in chosen if isinstance(c.detail, Joining)}
        self._givers: dict[int, Lowering] = {}
        self._standing: dict[Op, list[Lowering]] = defaultdict(list)
        for lowering in lowerings:
            for form in (form for forms in lowering.outputs for form in forms):
                self._givers.setdefault(form, lowering)
            if lowering.at is not None:
                self._standing[lowering.at].append(lowering)
        self._forms: dict[int, Sequence[Named]] = {}
        self._streams: dict[Op | None, list[Carrying]] = defaultdict(list)
        for candidate in chosen:
            if isinstance(candidate.detail, Carrying):
                self._streams[candidate.detail.loop].append(candidate.detail)
        self._advanced: dict[int, Sequence[Named]] = {}
        self._writer = Writer(self._edits, _all_true(lowerings))
        for function in kernel.functions:
            if function in functions:
                self._function(function)
            elif function.op is not None and any(is_planned(v.type) for v in function.values):
                self._edits.replace_op(function.op, [])
        self.pressure = self._writer.pressure

    def text(self) -> str:
        for op, lines in self._writer.lines.items():
            self._edits.insert_before(op, lines)
        return with_calls_inlined(_VMI_ALIAS.sub("", self._edits.apply()), self._kernel)

    def _form(self, form: int) -> Sequence[Named]:
        """Conversions, shared nodes and hoisted steps are written when they are first needed."""
        pending = [form]
        while form not in self._forms:
            lowering = self._givers[pending[-1]]
            lacking = [
                f
                for f in (*lowering.inputs.values(), *lowering.shared.values())
                if f not in self._forms
            ]
            if lacking:
                pending.append(lacking[0])
            else:
                self._lower(lowering)
                pending.pop()
        return self._forms[form]

    def _lower(self, lowering: Lowering) -> list[list[Named]]:
        inputs = {slot: self._form(form) for slot, form in lowering.inputs.items()}
        shared = {node: self._form(form) for node, form in lowering.shared.items()}

        def outside(ref: In | Node) -> Sequence[Named] | None:
            return inputs[ref.slot] if isinstance(ref, In) else shared.get(ref)

        resolve = self._writer.resolver(lowering.place.block, lowering.stem, outside)
        for node in lowering.recipe.nodes:
            resolve(node)
        outputs = [
            [resolve(ref) if ref else _NOT_READ for ref in refs] for refs in lowering.recipe.outputs
        ]
        for forms, registers in zip(lowering.outputs, outputs, strict=False):
            for form in forms:
                self._forms.setdefault(form, registers)
        if CARRIED in lowering.inputs:
            self._advanced[lowering.inputs[CARRIED]] = outputs[-1]
        return outputs

    def _function(self, function: Function) -> None:
        self._owner = function.owner
        arguments = self._receive(function.arguments, function.body.entry.ops[0])
        slots = [
            self._wiring.joins.get((function, "result", i))
            for i in range(len(function.result_types))
        ]
        keys = [self._wiring.joins.get(argument) for argument in function.arguments]
        assert function.op is not None
        if function.op.generic or any(key is not None for key in (*keys, *slots)):
            results = []
            for key, type_ in zip(slots, function.result_types, strict=True):
                passage = None if key is None else self._joins[key].passage
                results += [passage.type] * len(passage.rows) if passage else [str(type_)]
            extra = {}
            if not function.public:
                extra["planner.argument_layouts"] = self._layout_names(
                    keys, (a.type.size for a in function.arguments)
                )
                extra["planner.result_layouts"] = self._layout_names(
                    slots, (t.size for t in function.result_types)
                )
            self._headers.function(function, arguments, results, extra)
        self._isolated(function.body)

    def _layout_names(self, keys: Sequence[int | None], sizes: Iterable[int | None]) -> str:
        """VPTO's types do not say what a register holds, and a checker needs to know."""
        names = (None if key is None else self._joins[key].passage.name for key in keys)
        return json.dumps(
            [name.text(size or 0) if name else "" for name, size in zip(names, sizes, strict=True)]
        )

    def _isolated(self, region: Region) -> None:
        writer = self._writer
        outer = writer.constants, writer.new_constants
        writer.constants, writer.new_constants = {}, []
        self._region(region, is_top=True)
        self._edits.insert_at_start(region, region.entry, writer.new_constants)
        writer.constants, writer.new_constants = outer

    def _region(self, region: Region, *, is_top: bool = False) -> None:
        for block in region.blocks:
            if block is not region.entry:
                self._relabel(block)
            for op in block.ops:
                self._writer.at[block] = op
                self._op(op, block)
                if is_top and block is region.entry and op.name == "arith.constant":
                    constant = Const(str(op.attributes["value"]), op.result.type.name)
                    self._writer.constants.setdefault(constant, f"%{op.result.name}")

    def _relabel(self, block: Block) -> None:
        if any(is_planned(argument.type) for argument in block.arguments):
            self._headers.label(block, flat(self._receive(block.arguments, block.ops[0])))

    def _op(self, op: Op, block: Block) -> None:
        writer = self._writer
        outputs = [self._lower(lowering) for lowering in self._standing.get(op, ())]
        planned = any(is_planned(value.type) for value in (*op.operands, *op.results))
        if is_vmi(op) or (planned and op.name.startswith(("arith.", "builtin."))):
            self._edits.replace_op(op, [])
            for index, result in enumerate(op.results):
                if result in self._wiring.renames:
                    resolve = writer.resolver(block, "n", lambda _: None)
                    writer.renamed[result] = resolve(self._wiring.renames[result]).name
                elif not is_planned(result.type):
                    writer.renamed[result] = writer.typed(
                        outputs[-1][0][index], str(result.type), block
                    ).name
        elif (
            planned
            or any(is_planned(a.type) for r in op.regions for a in r.entry.arguments)
            or (self._owner[block] if op.name == "scf.yield" else op) in self._streams
        ):
            self._carrier(op, block)
        else:
            self._rename_operands(op)
            for region in op.regions:
                (self._isolated if op.name == "pto.strict_vecscope" else self._region)(region)

    def _rename_operands(self, op: Op) -> None:
        names = {
            f"%{v.name}": self._writer.renamed[v] for v in op.operands if v in self._writer.renamed
        }
        names |= {old.removesuffix("#0"): new for old, new in names.items()}
        end = op.regions[0].span.start if op.regions else op.span.end
        for match in _VALUE.finditer(self._kernel.source.text, op.span.start, end) if names else ():
            if match[0] in names:
                self._edits.replace(Span(*match.span()), names[match[0]])

    def _receive(
        self, values: Sequence[Value], at: Op | None, *, rename: bool = False
    ) -> list[list[Named]]:
        """New names for the registers of arguments or results."""
        groups = []
        for value in values:
            if not is_planned(value.type):
                if rename:  # It may have been `%r#1`, and its place among the results has changed.
                    self._writer.renamed[value] = self._edits.fresh(value.name)
                groups.append([Named(self._writer.name_of(value), str(value.type))])
                continue
            join = self._joins[self._wiring.joins[value]]
            registers = [
                self._writer.fresh(value.name, join.passage.type) for _ in join.passage.rows
            ]
            by_row = [
                register for _, register in sorted(zip(join.passage.rows, registers, strict=True))
            ]
            self._forms |= dict.fromkeys(join.results[value], by_row)
            groups.append(registers)
            if at is not None:
                self._writer.pressure.note(at, registers, ())
        return groups

    def _send(self, op: Op, block: Block) -> list[Sequence[Named]]:
        groups: list[Sequence[Named]] = []
        for position, operand in enumerate(op.operands):
            if not is_planned(operand.type):
                groups.append([Named(self._writer.name_of(operand), str(operand.type))])
                continue
            key, datum = self._wiring.edges[op, position]
            join = self._joins[key]
            registers = self._form(join.edges[datum])
            groups.append(
                [
                    self._writer.typed(registers[row], join.passage.type, block)
                    for row in join.passage.rows
                ]
            )
        self._writer.pressure.note(op, (), flat(groups))
        return groups

    def _carrier(self, op: Op, block: Block) -> None:
        """An op that passes registers on: a loop, a branch, a call or a terminator."""
        operands, streams = self._send(op, block), self._streams.get(op, [])
        if op.name == "scf.yield":
            operands += [self._advanced[s.form] for s in self._streams.get(self._owner[block], ())]
        for carrying in streams:
            resolve = self._writer.resolver(block, "stream", lambda _: None)
            operands.append([resolve(ref) for ref in carrying.stream.opening.outputs[0] if ref])
            self._forms[carrying.form] = self._like(operands[-1])
        arguments: list[Named] = []
        for region in op.regions:
            if region is op.regions[0] and op.name != "scf.index_switch":
                arguments = flat(self._receive(region.entry.arguments, region.entry.ops[0]))
                arguments += flat([self._forms[carrying.form] for carrying in streams])
            else:
                self._relabel(region.entry)
            self._region(region)
        following = block.ops[block.ops.index(op) + 1 :][:1] if op.results else ()
        results = flat(self._receive(op.results, next(iter(following), None), rename=True))
        results += self._close(op, streams)
        if op.regions:
            self._headers.structured(op, flat(operands), arguments, results)
        else:
            self._edits.replace_op(op, [simple_op(op, operands, results)])

    def _like(self, values: Sequence[Named]) -> list[Named]:
        return [self._writer.fresh("stream", value.type) for value in values]

    def _close(self, loop: Op, streams: Sequence[Carrying]) -> list[Named]:
        """The results by which a loop hands its streams on, to be flushed right after it."""
        results = []
        if streams and (last := loop.regions[0].entry.ops[-1]).name != "scf.yield":
            states = [self._advanced[carrying.form] for carrying in streams]
            self._edits.insert_after(last, [simple_op(Op("scf.yield"), states, ())])
        for carrying in streams:
            results += (state := self._like(self._forms[carrying.form]))
            for node in carrying.stream.closing.nodes:
                operands = (
                    state[r.register] if isinstance(r, In) else self._writer.constant(r)
                    for r in node.operands
                    if isinstance(r, In | Const)
                )
                self._edits.insert_after(
                    loop, [node.signature.text.format(*(o.name for o in operands))]
                )
        return results


def _all_true(lowerings: Sequence[Lowering]) -> Node:
    """The all-true mask of the narrowest lanes that use one, which serves the wider ones too."""
    types: set[str] = set()
    for lowering in lowerings:
        if isa.ALL in lowering.recipe.shared:
            for node in lowering.recipe.nodes:
                pairs = zip(node.operands, node.signature.operands, strict=True)
                types.update(type_ for operand, type_ in pairs if operand == isa.ALL)
            if any(isa.ALL in registers for registers in lowering.recipe.outputs):
                types.add(predicate(1))
    return isa.pset("PAT_ALL", next((width for width in WIDTHS if predicate(width) in types), 1))
