"""Translates one entry point: its signature, and then each op by its rule.

Calls are inlined and forward branches become `scf.if`, so that patterns reach every access.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from planner.errors import InputError, Notice, suggest
from planner.ir import Block, Function, Kernel, Op, Region, Value
from planner.ir.dialects import func, scf, triton
from planner.ir.inline import Inliner
from planner.ir.rewriter import Rewriter
from planner.ir.types import I1
from planner.targets.base import Options
from planner.targets.memref.facts.accesses import Access
from planner.targets.memref.facts.patterns import Item, Lanes
from planner.targets.memref.facts.scalars import TritonScalars
from planner.targets.memref.rules import (
    addresses,
    arithmetic,
    integers,
    lowerings,
    merges,
    pointers,
    reductions,
    signature,
    tensors,
)
from planner.targets.memref.rules.control import ControlFlow
from planner.targets.memref.rules.fusion import Fusion, Surroundings
from planner.targets.memref.rules.steps import Step, Translation
from planner.targets.memref.rules.tensor_builder import TensorBuilder

_Rule = Callable[[TensorBuilder, Op, Sequence[Item]], list[Item]]
_ON_NUMBERS: dict[str, _Rule] = {
    **dict.fromkeys(arithmetic.ELEMENTWISE, arithmetic.elementwise),
    "arith.constant": arithmetic.constant,
    "ub.poison": arithmetic.poison,
    "tt.make_range": tensors.make_range,
    "tt.unsplat": tensors.unsplat,
    "tt.split": tensors.split,
    "tt.gather": tensors.gather,
    "tt.histogram": reductions.histogram,
    "tt.dot": tensors.dot,
    **dict.fromkeys(triton.Assert.NAMES, tensors.assertion),
}
_ON_POINTERS_TOO: dict[str, _Rule] = {
    "arith.select": merges.select,
    "tt.splat": tensors.splat,
    "tt.broadcast": tensors.broadcast,
    "tt.trans": tensors.transpose,
    **dict.fromkeys(("tt.expand_dims", "tt.reshape"), tensors.reshape),
    **dict.fromkeys(("tt.cat", "tt.join"), tensors.join),
    **dict.fromkeys(("tt.addptr", "tts.make_unstructured_tptr"), pointers.add),
    **dict.fromkeys(("tts.make_tptr", "tts.make_gather_scatter_tptr"), pointers.make_structured),
    **dict.fromkeys(("tt.make_tensor_ptr", "tt.make_tensor_descriptor"), pointers.make_block),
    "tt.advance": pointers.advance,
    "tt.bitcast": pointers.bitcast,
    "tt.int_to_ptr": addresses.to_pointer,
    "tt.ptr_to_int": addresses.to_integer,
}
_RULES = _ON_NUMBERS | _ON_POINTERS_TOO
_WITH_REGION = {
    "tt.reduce": reductions.reduce,
    "tt.scan": reductions.scan,
    "tt.map_elementwise": tensors.mapped,
}


def translate(
    kernel: Kernel, function: Function, scalars: TritonScalars, options: Options
) -> Translation:
    return _Translator(kernel, function, scalars, options).translate()


class _Translator:
    """Walks the source once, and keeps an `Item` for each of its values.

        %i = tt.make_range {start = 0, end = 8}     a linalg.generic, and the pattern 0 + 1*lane
        %p = tt.addptr %xs, %i                      no code: base %x, and that pattern
        %v = tt.load %p                             a `Step`: a choice of copy, gather and so on

    Rules build whatever might be needed. Here a copy leaves `%i` unused, and emitting drops it.
    """

    def __init__(
        self, kernel: Kernel, function: Function, scalars: TritonScalars, options: Options
    ) -> None:
        self._kernel = kernel
        self._function = function
        self._scalars = scalars
        self._options = options
        self._inliner = Inliner(kernel)
        self._code = TensorBuilder(kernel.limits)
        self._control = ControlFlow(self._code, self._region)
        self._items: dict[Value, Item] = {}
        self._steps: dict[Op, Step] = {}
        self._path: list[Block] = []
        self._grid: dict[str, list[Value]] = {}
        self._warnings: list[Notice] = []
        self._loads: dict[Value, tuple[Step, Access]] = {}
        self._fusions: dict[Step, tuple[Op, Fusion]] = {}
        rewriter = Rewriter()
        self._inliner.inline_into(function, rewriter)
        body = rewriter.apply(function.body) if self._inliner.inlined else function.body
        self._around = Surroundings(Function(function.name, body), self._items, self._loads)

    def translate(self) -> Translation:
        code, function = self._code, self._function
        for value in function.arguments:
            signature.check_type(value, self._kernel.limits)
        arguments = [signature.argument(code, value) for value in function.arguments]
        self._grid = signature.grid_arguments(code)
        arguments = signature.with_descriptors(function.arguments, arguments)
        results = self._region(self._around.function.body, arguments)
        if any(item.built is None for item in results):
            raise InputError("a pointer cannot be returned", function.location, "return an offset")
        code.op("func.return", [item.value for item in results])
        body = code.entry.region()
        # The steps of a loop's dropped trials are not in the body.
        steps = [self._steps[op] for op in body.walk() if op in self._steps]
        reached = {step: code.roots(step.bases) for step in steps}
        warnings = tuple(dict.fromkeys(self._warnings))
        return Translation(function, body, reached, self._readers(steps), warnings)

    def _readers(self, steps: Sequence[Step]) -> dict[Step, list[Step]]:
        readers: dict[Step, list[Step]] = defaultdict(list)
        unfused: dict[Step, set[Op]] = {}
        for store in steps:
            if not any(lowering.reads for lowering in store.lowerings):
                continue
            op, fusion = self._fusions[store]
            for value, load in fusion.loads.items():
                readers[load].append(store)
                unfused.setdefault(load, set(self._around.function.users[value]))
                unfused[load] -= {op, *fusion.ops}
        return {load: stores for load, stores in readers.items() if not unfused[load]}

    def _bind(self, values: Sequence[Value], items: Sequence[Item]) -> None:
        for value, item in zip(values, items, strict=True):
            self._items[value] = self._with_facts(value, item)

    def _with_facts(self, value: Value, item: Item) -> Item:
        """Gives an integer scalar that is no polynomial of others what the analysis knows of it."""
        if not value.type.is_integer or value.type == I1:
            return item
        fact = self._scalars[self._inliner.origin(value)]
        offset = self._code.indices.refine(item.value, item.lanes.offset, fact)
        return replace(item, pattern=Lanes(offset))

    def _region(self, region: Region, arguments: Sequence[Item] = ()) -> list[Item]:
        return self._from_block(region, region.entry, arguments)

    def _from_block(self, region: Region, block: Block, arguments: Sequence[Item]) -> list[Item]:
        """Gives the items that leave the region."""
        if block in self._path:
            hint = "write the loop as scf.for or scf.while"
            raise InputError("this block is part of a loop", block.ops[0].location, hint)
        self._path.append(block)
        self._kernel.limits.check("nesting", len(self._path), self._code.location)
        self._bind(block.arguments, arguments)
        results: list[Item] = []
        for op in block.ops:
            if op.is_terminator and op is not block.terminator:
                raise InputError(f"{op.name} must be the last op of its block", op.location)
            if op.successors:
                results = self._jump(region, op)
            elif op is block.terminator:
                results = self._operands(op)
            else:
                self._op(op)
        self._path.pop()
        return results

    def _operands(self, op: Op) -> list[Item]:
        for operand in op.operands:
            if operand not in self._items:
                message = f"%{operand.name} is not defined on every path to here"
                raise InputError(message, op.location)
        return [self._items[operand] for operand in op.operands]

    def _jump(self, region: Region, op: Op) -> list[Item]:
        """What follows a branch is translated once for each path that reaches it."""
        if op.name not in ("cf.br", "cf.cond_br"):
            raise _no_rule(op)
        items = dict(zip(op.operands, self._operands(op), strict=True))
        blocks = {block.label: block for block in region.blocks[1:]}
        arms = [
            partial(self._from_block, region, blocks[label], [items[value] for value in passed])
            for label, passed in op.successors
        ]
        if op.name == "cf.br":
            return arms[0]()
        ends = [block.terminator for block in region.blocks if block.terminator]
        results = next((end.operands for end in ends if not end.successors), ())
        return self._control.branch(op, results, items[op.operands[0]], arms)

    def _op(self, op: Op) -> None:
        self._code.name_after(op)
        for result in op.results:
            signature.check_type(result, self._kernel.limits)
        needs_numbers = op.name in _ON_NUMBERS or op.name in _WITH_REGION
        if needs_numbers and any(triton.is_pointer(v.type) for v in (*op.operands, *op.results)):
            hint = "apply it to the offsets, and add the base afterwards"
            raise InputError(f"{op.name} of pointers cannot be lowered", op.location, hint)
        self._bind(op.results, self._apply(op, self._operands(op)))

    def _apply(self, op: Op, operands: Sequence[Item]) -> list[Item]:
        code = self._code
        if operands and integers.may_trap(op, operands[-1]) and self._runs_per_lane(op):
            values = [operand.value for operand in operands]
            _, divisor = integers.without_trap(code, op, values, operands[-1])
            operands = [operands[0], code.opaque(divisor, "")]
        if op.name in _RULES:
            return _RULES[op.name](code, op, operands)
        if op.name in _WITH_REGION:
            combine = partial(self._combine, op.regions[0])
            return _WITH_REGION[op.name](code, op, operands, combine)
        if op.name in triton.TRANSFERS:
            return self._access(op, operands)
        if op.name in triton.GRID:
            return [code.opaque(self._grid[op.name][triton.grid_axis(op)], "")]
        if op.name in triton.WITHOUT_EFFECT and not op.results:
            if op.name == "tt.print":
                self._warnings.append(Notice("tt.print is left out", op.location))
            return []
        if scf.If.of(op):
            arms = [partial(self._region, region) for region in op.regions]
            return self._control.branch(op, op.results, operands[0], arms)
        if counted := scf.For.of(op):
            return self._control.counted(counted, operands)
        if repeated := scf.While.of(op):
            return self._control.repeated(repeated, operands)
        if op.name == "scf.execute_region":
            return self._region(op.regions[0])
        if call := func.Call.of(op):
            if self._kernel.callee(self._function, op):
                hint = "write the loop as scf.for or scf.while"
                raise InputError(f"@{call.callee} is part of a recursion", op.location, hint)
            raise InputError(f"@{call.callee} has no body to inline", op.location)
        raise _no_rule(op)

    def _runs_per_lane(self, op: Op) -> bool:
        """Whether it is scalar code in the region of a reduction, a scan or a map."""
        function = self._around.function
        holders = function.enclosing(function.block_of[op])
        return op.result.type.name != "tensor" and any(h.name in _WITH_REGION for h in holders)

    def _access(self, op: Op, operands: Sequence[Item]) -> list[Item]:
        code = self._code
        access = pointers.access(code, op, operands)
        self._settle_mask(op, access)
        is_store = access.writes and not access.atomic and bool(access.shape)
        fusion = Fusion(self._around, access) if is_store else None
        is_only_read = bool(op.results) and self._around.is_only_read(op.result)
        source = self._inliner.origin(op)
        step = lowerings.offer(code, access, source, self._options, fusion, is_only_read)
        self._steps[step.choice] = step
        if fusion:
            self._fusions[step] = op, fusion
        elif not access.writes:
            self._loads[op.result] = step, access
        loaded = step.choice.results
        return [code.opaque(value, f"%{op.result.name} is loaded from memory") for value in loaded]

    def _settle_mask(self, op: Op, access: Access) -> None:
        """What an access presumes of its mask holds for the later uses, if it comes before all."""
        mask, blocks = triton.transfer(op).mask, self._around.function.block_of
        if mask and blocks[mask] is blocks[op]:
            item = self._items[mask]
            settled = pointers.settled(self._code, item.mask, access.pointer)
            self._items[mask] = replace(item, pattern=settled)

    def _combine(self, region: Region, values: Sequence[Value]) -> list[Value]:
        arguments = [self._code.opaque(value, "") for value in values]
        return [item.value for item in self._region(region, arguments)]


def _no_rule(op: Op) -> InputError:
    hint = suggest(op.name, (*_RULES, *triton.TRANSFERS))
    return InputError(f"the memref target has no rule for {op.name}", op.location, hint)
