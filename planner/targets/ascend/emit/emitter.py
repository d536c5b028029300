"""Rewrites each function with the chosen candidates. What is not VMI stays as it came.

A VMI op gives way to its recipes. An op that only passes vectors on, such as a loop, a branch or a
call, passes their registers instead: a vector of two registers becomes two operands.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from planner.costs.machine import MARK
from planner.ir import Block, Function, Op, Region, Successor, Type, Value
from planner.ir.attributes import Attributes
from planner.ir.dialects import arith, scf
from planner.ir.rewriter import Rewriter
from planner.solver import Candidate
from planner.targets.ascend.emit.assembler import Assembler, Built
from planner.targets.ascend.facts.addresses import MemoryEffects
from planner.targets.ascend.facts.places import ISOLATED_SCOPE
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import WIDTHS, has_literals, predicate
from planner.targets.ascend.hardware.trees import OpNode, Recipe
from planner.targets.ascend.propose.details import (
    Carrying,
    Detail,
    Joining,
    Placement,
    Slot,
    Wiring,
)
from planner.targets.ascend.read.vmi import is_planned, is_vmi
from planner.targets.ascend.rules.steps import CARRIED


class Emitted(NamedTuple):
    """The `func.func` that takes a function's place, and the source's block for each of its own."""

    op: Op
    accesses: Mapping[Op, MemoryEffects]
    sources: Mapping[Block, Block]

    def rewritten(self, rewriter: Rewriter) -> Emitted:
        op = replace(self.op, regions=(rewriter.apply(self.op.regions[0]),))
        accesses = {rewriter.copies.get(old, old): each for old, each in self.accesses.items()}
        sources = {rewriter.blocks.get(old, old): each for old, each in self.sources.items()}
        return Emitted(op, accesses, sources)


def emit_functions(
    functions: Sequence[Function], wiring: Wiring, chosen: Sequence[Candidate[Detail]]
) -> dict[Function, Emitted]:
    choices = _Choices(candidate.detail for candidate in chosen)
    return {function: _Emitter(function, wiring, choices).emit() for function in functions}


class _Choices:
    """The chosen candidates, by what the emitter looks them up with."""

    def __init__(self, details: Iterable[Detail]) -> None:
        self.giver: dict[int, Placement] = {}
        self.standing_at: dict[Op, list[Placement]] = defaultdict(list)
        self.joins: dict[int, Joining] = {}
        self.streams: dict[Op | None, list[Carrying]] = defaultdict(list)
        recipes = []
        for detail in details:
            if isinstance(detail, Joining):
                self.joins[detail.key] = detail
            elif isinstance(detail, Carrying):
                self.streams[detail.loop].append(detail)
            elif detail is not None:
                placement = detail.bound()
                recipes.append(placement.recipe)
                for form in chain.from_iterable(placement.outputs):
                    self.giver.setdefault(form, placement)
                if placement.at is not None:
                    self.standing_at[placement.at].append(placement)
        self.all_true = _all_true(recipes)


class _Emitter:
    """Walks one function in source order. `_forms` has the registers of each form built so far."""

    def __init__(self, function: Function, wiring: Wiring, choices: _Choices) -> None:
        self._function, self._wiring, self._choices = function, wiring, choices
        self._rewriter = Rewriter()
        self._assembler = Assembler(self._rewriter, choices.all_true)
        self._forms: dict[int, Built] = {}
        self._advanced: dict[int, Built] = {}
        """By the form of a stream's state, that state at the end of a trip."""

    def emit(self) -> Emitted:
        function, op = self._function, self._function.op
        assert op is not None
        self._isolated(function.body)
        self._assembler.finish()
        if novelties := self._wiring.novelties:
            op = replace(op, attributes={**op.attributes, MARK: novelties}, spelling=None)
        if _has_vectors(function.arguments) or any(map(is_planned, function.result_types)):
            op = replace(op, attributes={**op.attributes, **self._signature()}, spelling=None)
        sources = {block: block for block in function.owner}
        return Emitted(op, self._assembler.accesses, sources).rewritten(self._rewriter)

    def _signature(self) -> Attributes:
        function = self._function
        joins = [self._join((function, "result", n)) for n in range(len(function.result_types))]
        types: list[Type] = []
        notes: list[Attributes] = []
        results = zip(joins, function.result_types, function.result_attributes, strict=True)
        for join, type_, note in results:
            registers = [join.passage.type] * len(join.passage.rows) if join else [type_]
            types += registers
            notes += [note] * len(registers)
        attributes: dict[str, object] = {"result_types": tuple(types), "res_attrs": tuple(notes)}
        if not function.public:
            # VPTO's types do not say what a register holds, and a checker needs to know.
            attributes["planner.argument_layouts"] = tuple(
                _layout_name(self._join(argument), argument.type) for argument in function.arguments
            )
            attributes["planner.result_layouts"] = tuple(
                map(_layout_name, joins, function.result_types)
            )
        return attributes

    def _join(self, member: Value | Slot) -> Joining | None:
        key = self._wiring.joins.get(member)
        return None if key is None else self._choices.joins[key]

    # Recipes

    def _form(self, form: int) -> Built:
        """Conversions, shared nodes and hoisted steps are built when they are first needed."""
        pending = [form]  # A chain of hoisted steps can be longer than Python's stack.
        while form not in self._forms:
            placement = self._choices.giver[pending[-1]]
            needed = chain(placement.inputs.values(), placement.shared.values())
            lacking = next((other for other in needed if other not in self._forms), None)
            if lacking is None:
                self._build(placement)
                pending.pop()
            else:
                pending.append(lacking)
        return self._forms[form]

    def _build(self, placement: Placement) -> list[Built]:
        inputs = {slot: self._form(form) for slot, form in placement.inputs.items()}
        shared = {node: self._form(form) for node, form in placement.shared.items()}
        self._assembler.cast_bases(placement.recipe, placement.place)
        block = placement.place.block
        outputs = self._assembler.build(
            placement.recipe, block, placement.stem, inputs, shared, placement.access
        )
        for forms, registers in zip(placement.outputs, outputs, strict=False):
            for form in forms:
                self._forms.setdefault(form, registers)
        if CARRIED in placement.inputs:
            self._advanced[placement.inputs[CARRIED]] = outputs[-1]
        return outputs

    # The walk

    def _isolated(self, region: Region) -> None:
        with self._assembler.isolated(region.entry):
            for block in region.blocks:
                self._block(block, has_constants=block is region.entry)

    def _block(
        self, block: Block, streams: Sequence[Value] = (), *, has_constants: bool = False
    ) -> None:
        if streams or _has_vectors(block.arguments):
            self._rewriter.set_arguments(block, (*self._receive(block.arguments), *streams))
        for op in block.ops:
            constant = arith.Constant(op) if op.name in arith.Constant.NAMES else None
            if constant and self._is_spent_constant(op):
                self._rewriter.replace(op, [])
                continue
            self._assembler.move_before(op, block)
            self._op(op, block)
            if constant and has_constants:
                self._assembler.reuse(constant)

    def _is_spent_constant(self, op: Op) -> bool:
        """One that a reshaping made for VMI ops alone. Instructions bring their own constants."""
        if not op.result.is_new:
            return False
        return has_literals(op.result.type) and all(map(is_vmi, self._function.users[op.result]))

    def _op(self, op: Op, block: Block) -> None:
        built: Sequence[Built] = ()
        overwritten: list[Op] = []
        for placement in self._choices.standing_at.get(op, ()):
            built = self._build(placement)
            overwritten += placement.overwrites
        if overwritten:
            self._assembler.order_after(overwritten, op)
        if is_vmi(op):
            self._erase(op, block, built)
            return
        has_vectors = _has_vectors(op.operands + op.results)
        passes_streams = self._function.owner[block] in self._choices.streams and op.is_terminator
        if has_vectors and op.dialect in ("arith", "builtin"):
            self._erase(op, block, built)
        elif has_vectors or passes_streams or op in self._choices.streams:
            self._pass_registers(op, block)
        elif op.name == ISOLATED_SCOPE:
            self._isolated(op.regions[0])
        else:
            for region in op.regions:
                for inner in region.blocks:
                    self._block(inner)

    def _erase(self, op: Op, block: Block, built: Sequence[Built]) -> None:
        """The rest of the kernel may still read its scalars, or the registers of an `unpack`."""
        self._rewriter.replace(op, [])
        for index, result in enumerate(op.results):
            if result in self._wiring.renames:
                recipe = Recipe([[self._wiring.renames[result]]])
                value = self._assembler.build(recipe, block, "n")[0][0]
            elif not is_planned(result.type):
                value = built[0][index]
            else:
                continue
            self._rewriter.replace_uses(result, self._assembler.cast(value, result.type, block))

    # Control flow

    def _pass_registers(self, op: Op, block: Block) -> None:
        groups = [self._send(op, position, block) for position in range(len(op.operands))]
        operands = list(chain.from_iterable(groups))
        if op.is_terminator:
            operands += self._advanced_streams(self._function.owner[block])
        states: list[Value] = []
        for carrying in self._choices.streams.get(op, ()):
            opened = _all(self._assembler.build(carrying.stream.opening, block, "stream")[0])
            self._forms[carrying.form] = state = self._states_like(opened)
            operands += opened
            states += state
        for region in op.regions:
            for inner in region.blocks:
                self._block(inner, states)
        results = self._receive(op.results)
        if states:
            results += self._close_streams(scf.For(op), block)
        self._rewriter.update(
            op, operands=tuple(operands), results=tuple(results), successors=_successors(op, groups)
        )

    def _send(self, op: Op, position: int, block: Block) -> list[Value]:
        """What stands for one operand."""
        if not is_planned(op.operands[position].type):
            return [op.operands[position]]
        key, datum = self._wiring.edges[op, position]
        join = self._choices.joins[key]
        registers, passage = self._form(join.edges[datum]), join.passage
        return [self._assembler.cast(registers[row], passage.type, block) for row in passage.rows]

    def _receive(self, values: Sequence[Value]) -> list[Value]:
        """What stands for some block arguments or results."""
        received: list[Value] = []
        for value in values:
            join = self._join(value)
            if join is None:
                received.append(value)
                continue
            passage = join.passage
            registers = [replace(value, type=passage.type, is_new=True) for _ in passage.rows]
            in_order = sorted(range(len(registers)), key=passage.rows.__getitem__)
            for form in join.results[value]:
                self._forms[form] = [registers[n] for n in in_order]
            received += registers
        return received

    def _states_like(self, state: Sequence[Value]) -> list[Value]:
        return [self._assembler.new(value.type, "stream") for value in state]

    def _advanced_streams(self, loop: Op | None) -> list[Value]:
        streams = self._choices.streams.get(loop, ())
        return [value for carrying in streams for value in _all(self._advanced[carrying.form])]

    def _close_streams(self, loop: scf.For, block: Block) -> list[Value]:
        """The results by which a loop hands its streams on, to be flushed right after it."""
        assembler = self._assembler
        if loop.body.terminator is None:
            assembler.move_after(loop.body.ops[-1], loop.body)
            assembler.add(Op("scf.yield", tuple(self._advanced_streams(loop.op))), loop.body)
        assembler.move_after(loop.op, block)
        results = []
        for carrying in self._choices.streams[loop.op]:
            state = self._states_like(_all(self._forms[carrying.form]))
            assembler.build(carrying.stream.closing, block, "stream", {CARRIED: state})
            results += state
        return results


def _has_vectors(values: Iterable[Value]) -> bool:
    return any(is_planned(value.type) for value in values)


def _all(state: Built) -> list[Value]:
    """No part of a stream's state is ever dead."""
    return [value for value in state if value is not None]


def _successors(op: Op, groups: Sequence[Sequence[Value]]) -> tuple[Successor, ...]:
    """`groups` has what stands for each of the op's operands."""
    at = len(groups) - sum(len(successor.operands) for successor in op.successors)
    successors = []
    for label, passed in op.successors:
        end = at + len(passed)
        successors.append(Successor(label, tuple(chain.from_iterable(groups[at:end]))))
        at = end
    return tuple(successors)


def _layout_name(join: Joining | None, type_: Type) -> str:
    if join is None or join.passage.name is None:
        return ""
    return join.passage.name.text(type_.size or 0)


def _all_true(recipes: Iterable[Recipe]) -> OpNode:
    """The all-true mask of the narrowest lanes that use one, which serves the wider ones too."""
    unused = {predicate(width) for width in WIDTHS}
    for recipe in recipes:
        if isa.ALL not in recipe.shared:
            continue
        for node in recipe.nodes:
            if not unused.isdisjoint(node.signature.operands):
                pairs = zip(node.operands, node.signature.operands, strict=True)
                unused -= {type_ for ref, type_ in pairs if type_ in unused and ref == isa.ALL}
        if predicate(1) not in unused or any(isa.ALL in refs for refs in recipe.outputs):
            return isa.pset("PAT_ALL", 1)
    return isa.pset("PAT_ALL", next((n for n in WIDTHS if predicate(n) not in unused), 1))
