"""Reads a kernel's functions into steps, one rule for each op."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from planner.errors import InputError
from planner.ir import Block, Function, Kernel, Op, Type, Value
from planner.ir.dialects import scf
from planner.ir.joins import joins
from planner.targets.ascend.facts.addresses import Addresses
from planner.targets.ascend.facts.calls import inlined_into_loops
from planner.targets.ascend.facts.data import Datum
from planner.targets.ascend.facts.places import is_opaque
from planner.targets.ascend.hardware.machine import WIDTHS, width_of
from planner.targets.ascend.hardware.modes import MemoryUnit
from planner.targets.ascend.layouts.lanes import counting
from planner.targets.ascend.layouts.names import (
    CONTIGUOUS,
    VMI_NAMES,
    Named,
    is_description,
    named_layout,
    parse_name,
    split_width,
    written_name,
)
from planner.targets.ascend.propose.details import Slot
from planner.targets.ascend.propose.joins import Copy, EdgeStep, Export, Import, JoinStep
from planner.targets.ascend.read.vmi import (
    Vmi,
    decode,
    external_with_vectors,
    is_mask,
    is_planned,
    is_vmi,
    lanes_of,
)
from planner.targets.ascend.read.vmi.checks import check_type
from planner.targets.ascend.rules.arithmetic import Operation
from planner.targets.ascend.rules.lanewise import apply
from planner.targets.ascend.rules.moves import reinterpreted, viewed
from planner.targets.ascend.rules.program import VectorProgram, declared_width, element_name
from planner.targets.ascend.rules.table import RULES
from planner.targets.base import Options


class Translation:
    """`join_of` has the join of each argument and result, and `passed` what each edge passes."""

    def __init__(
        self, kernel: Kernel, functions: Sequence[Function], addresses: Addresses, options: Options
    ) -> None:
        self.program = VectorProgram(addresses, MemoryUnit.of(options.table), options.dominance())
        self.join_of: dict[Value | Slot, JoinStep] = {}
        self.passed: dict[tuple[Op, int], tuple[JoinStep, Datum]] = {}
        self.written: dict[Value, str] = {}
        self._kernel, self._freed = kernel, options.freed
        self._wanted: dict[str, list[str]] = defaultdict(list)
        self._equal_ops: dict[Hashable, Sequence[Value]] = {}
        self._receivers: dict[tuple[Op, int], JoinStep] = {}
        for name, text in options.wanted:
            self._wanted[name].append(text)
        if not options.keep_refused and (external := external_with_vectors(kernel)):
            message = "this function has vectors in its signature, but no body"
            raise InputError(
                message, external.location, "an external function's layouts are unknown"
            )
        self.program.inlined_into_loops = inlined_into_loops(kernel, functions)
        for function in functions:
            self._declare(function)
        for function in functions:
            self.program.enter(function)
            for block in function.body.blocks:
                self._block(block)

    def _declare(self, function: Function) -> None:
        """Make the joins of a function, so that calls and back edges can find them."""
        assert function.op is not None
        for value in function.values:
            if is_planned(value.type):
                check_type(value)
        default = [CONTIGUOUS] if function.public else VMI_NAMES
        for index, argument in enumerate(function.arguments):
            if is_planned(argument.type):
                join = self._join(function, function.op, argument, argument, default)
                self.join_of[argument] = self.join_of[function, "argument", index] = join
        returns = [block.ops[-1] for block in function.body.blocks if not block.ops[-1].successors]
        for index, type_ in enumerate(function.result_types):
            if is_planned(type_):
                value = returns[0].operands[index] if returns else Value("result", type_)
                join = self._join(function, function.op, value, replace(value, type=type_), default)
                self.join_of[function, "result", index] = join
                self._receivers |= {(end, index): join for end in returns}
        for merge in joins(function):
            first = merge.values[0]
            if is_planned(first.type):
                owner = function.owner[function.block_of[first]] or function.op
                op = function.producer.get(merge.values[-1], owner)
                join = self._join(function, op, first, first, None)
                self.join_of |= dict.fromkeys(merge.values, join)
                self._receivers |= {(edge.op, edge.position): join for edge in merge.edges}

    def _join(
        self,
        function: Function,
        op: Op,
        value: Value,
        declared: Value,
        names: Sequence[Named] | None,
    ) -> JoinStep:
        written = written_name(declared.type, value.location)
        names = names if written is None else [written]
        if names is not None and len(names) == 1:
            self.written[value] = names[0].text(lanes_of(value))
            names = VMI_NAMES if value in self._freed else names
        width = _width(function, value, declared.type)
        return JoinStep(op, value, element_name(declared), width, names)

    def _block(self, block: Block) -> None:
        program = self.program
        for argument in block.arguments:
            if is_planned(argument.type):
                owner = program.function.owner[block]
                if argument not in self.join_of:
                    raise _unknown(owner or block.ops[0], argument)
                program.place = program.places.of[block]
                self._receive(self.join_of[argument], argument)
        for op in block.ops:
            program.at(op)
            if is_vmi(op):
                self._vmi(op)
            elif op.name in ("arith.select", "builtin.unrealized_conversion_cast") and _plans(op):
                self._bind(op, self._builtin(op))
            else:
                self._control(op)

    def _control(self, op: Op) -> None:
        """An op that is not VMI may only pass vectors on, as a loop, a branch or a call does."""
        program = self.program
        callee = self._kernel.callee(program.function, op)
        if is_opaque(op) or scf.is_loop(op) or op.successors:  # A loop may write, then read.
            program.recent_loads.clear()
        for position, operand in enumerate(op.operands):
            if is_planned(operand.type):
                join = self._receivers.get((op, position))
                if join is None and callee is not None:
                    join = self.join_of.get((callee, "argument", position))
                if join is None:
                    raise _unknown(op, operand)
                self._send(join, op, position)
        for region in op.regions:
            for block in region.blocks:
                self._block(block)
        program.at(op)
        for index, result in enumerate(op.results):
            if is_planned(result.type):
                join = self.join_of.get((callee, "result", index) if callee else result)
                if join is None:
                    raise _unknown(op, result)
                self.join_of[result] = join
                self._receive(join, result)

    def _member(self, join: JoinStep, value: Value, named: Value) -> Datum:
        """A datum that goes into a join, or comes out of it."""
        if (lanes_of(value), element_name(value)) != (lanes_of(join.like), join.element):
            raise InputError(f"%{value.name} is {value.type}, not {join.like.type}", value.location)
        if join not in self.program.place_of:
            self.program.add(join)
        return Datum(named, join.element, join.width, counting(lanes_of(value)), self.program.place)

    def _receive(self, join: JoinStep, value: Value) -> None:
        self.program.data[value] = datum = self._member(join, value, value)
        function = self.program.function
        is_from_outside = function.public and value in function.arguments
        # A private function's code may be put in place of a call, whichever is read first.
        is_passed = join.op.name == "func.func" and not is_from_outside
        datum.reduced = is_passed or any(edge.reduced for edge in join.edges)
        join.results.append(datum)
        join.offer(self._names_wanted(value))

    def _send(self, join: JoinStep, op: Op, position: int) -> None:
        operand = op.operands[position]
        datum = self._member(join, operand, replace(operand))
        datum.live[:] = True
        join.edges.append(datum)
        self.passed[op, position] = join, datum
        self.program.add(EdgeStep(op, datum, self.program[operand]))

    def _vmi(self, op: Op) -> None:
        program, vmi = self.program, decode(op)
        if vmi.kind in ("pack", "unpack"):
            self._registers(vmi)
        elif vmi.kind in RULES:
            self._bind(op, self._computed_before(vmi) or RULES[vmi.kind](program, vmi))
        else:
            raise InputError(f"there is no rule for {op.name}", op.location)

    def _registers(self, vmi: Vmi) -> None:
        """`pack` and `unpack`, by which the source handles a value's registers itself."""
        program, op = self.program, vmi.op
        if vmi.kind == "pack":
            whole, parts = op.result, op.operands
        else:
            whole, parts = op.operands[0], op.results
        name, width = written_name(whole.type, op.location), declared_width(whole.type)
        layout = None
        if name is not None and width is not None:
            layout = name.layout(lanes_of(whole), width, is_mask(whole.type))
        if layout is None or len(layout) != len(parts):
            raise InputError(
                f"{op.name} needs a written layout, and each of its registers", op.location
            )
        if vmi.kind == "unpack":
            program.add(Export(op, program[whole], layout))
        else:
            datum = program.datum(element_name(whole), layout.width, counting(lanes_of(whole)))
            registers = [program.scalar(part) for part in parts]
            self._bind(op, program.add(Import(op, datum, layout, registers)))

    def _computed_before(self, vmi: Vmi) -> Sequence[Datum]:
        """The results of an equal op on equal operands, where its registers can still be had."""
        program, op = self.program, vmi.op
        if vmi.pointer is not None or not any(v in program.data for v in op.operands):
            return ()
        operands = (
            program.data[v].identity if v in program.data else program.scalar(v)
            for v in op.operands
        )
        # Two splats or masks may have one identity, and yet differ in their length or their sign.
        operand_types = ((v.type.shape, v.type.element) for v in op.operands)
        key = (
            op.name,
            *operands,
            *operand_types,
            repr(sorted(op.attributes.items())),
            vmi.predicate,
            *(v.type for v in op.results),
        )
        data = [program.data[value] for value in self._equal_ops.get(key, ())]
        if data and data[0].place in program.place.outwards():
            return data
        self._equal_ops[key] = op.results
        return ()

    def _builtin(self, op: Op) -> Sequence[Datum]:
        program = self.program
        if len(op.results) != 1 or not is_planned(op.result.type):
            raise _unknown(op, op.operands[0])
        source, element = program[op.operands[-1]], element_name(op.result)
        if op.name == "arith.select":
            # With each lane a group of its own, a count of 1 turns all on, and 0 none.
            count = program.integer(op.operands[0]).choose(1, 0)
            inputs = [program.prefix_mask(count, source.lanes, 1), program[op.operands[1]], source]
            return apply(program, Operation("select", element), inputs)
        if element is None:
            same_bytes = source.is_mask
        else:
            same_bytes = not source.is_mask and width_of(element) == source.width
        if len(op.operands) != 1 or source.lanes != lanes_of(op.result) or not same_bytes:
            raise _unknown(op, op.result)
        if element is None:
            return [viewed(program, source, np.arange(source.lanes))]
        return [reinterpreted(program, source, element)]

    def _names_wanted(self, value: Value) -> list[Named]:
        """By `--pin` and `--prefer`."""
        texts = (text for text in self._wanted.get(value.name, ()) if not is_description(text))
        return [parse_name(split_width(text)[1], None) for text in texts]

    def _bind(self, op: Op, data: Sequence[Datum]) -> None:
        """Give the results their names, and whatever layouts are written or asked for."""
        program = self.program
        for value, datum in zip(op.results, data, strict=False):
            written = written_name(value.type, value.location)
            if written is not None:
                self.written[value] = written.text(datum.lanes)
            if value in self._freed:
                written = None
            if datum.value in program.data:
                original, datum = datum, viewed(program, datum, np.arange(datum.lanes))
                datum.equals = original.identity
            if datum.is_mask and datum.generated:
                datum.width = _width(program.function, value, value.type)
            if not datum.generated and (written or value.name in self._wanted):
                datum = self._copy(op, value, datum, written)
            datum.value = value
            program.data[value] = datum

    def _copy(self, op: Op, value: Value, source: Datum, written: Named | None) -> Datum:
        """The value in its written layout alone, or also in those that the user asks for."""
        classes, width = source.classes, declared_width(value.type) or source.width
        datum = self.program.datum(source.element, width, classes, known=source.known)
        only = named_layout(written, classes, width, source.is_mask) if written else None
        also = [
            named_layout(name, classes, lane_width, False)
            for name in self._names_wanted(value)
            for lane_width in (WIDTHS if source.is_mask else (width,))
        ]
        self.program.add(Copy(op, datum, source, only, also))
        return datum


def _plans(op: Op) -> bool:
    return any(is_planned(value.type) for value in (*op.operands, *op.results))


def _unknown(op: Op, value: Value) -> InputError:
    hint = "define the callee in this module" if "call" in op.name else "use VMI ops on VMI values"
    return InputError(
        f"there is no rule for {op.name} on the vector %{value.name}", op.location, hint
    )


def _width(function: Function, value: Value, declared: Type) -> int:
    """Of a lane. A `pred` mask that governs nothing is taken to be for 32 bits."""
    return declared_width(declared) or _first_use_width(function, value) or 4


def _first_use_width(function: Function, mask: Value) -> int | None:
    """The width of the data that a mask first governs, itself or through mask logic."""
    reached = [mask]
    for value in reached:
        for user in function.users.get(value, ()):
            planned = [v for v in (*user.operands, *user.results) if is_planned(v.type)]
            data = [v for v in planned if not is_mask(v.type)]
            if is_vmi(user) and data:
                # These govern their second vector: the bytes counted, or the elements gathered.
                is_second = user.name.endswith(("hist", "gather", "gatherb")) and len(data) > 1
                return declared_width((data[1] if is_second else data[0]).type)
            reached += [v for v in user.results if is_vmi(user) and v not in reached]
    return None
