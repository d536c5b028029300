"""Lowers one function: its signature, its control flow, and each op by its rule.

Calls are inlined and forward branches become `scf.if`, so that forms reach every access.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from planner.errors import InputError, Notice, suggest
from planner.ir import Block, Function, Kernel, Op, Region, Type, Value
from planner.ir.dialects import triton
from planner.targets.memref.emit.builder import Builder
from planner.targets.memref.emit.code import I1, I32, Body, Line, Ref, element_of, listed, memref
from planner.targets.memref.facts.forms import Item, Lanes, Pointer
from planner.targets.memref.facts.indices import ZERO, TritonScalars
from planner.targets.memref.rules import arithmetic, joins, pointers, tensors, ways
from planner.targets.memref.rules.joins import Carried, Join

_Rule = Callable[[Builder, Op, Sequence[Item]], list[Item]]
_RULES: dict[str, _Rule] = {
    **dict.fromkeys(arithmetic.ELEMENTWISE, arithmetic.elementwise),
    **dict.fromkeys(("arith.constant", "ub.poison"), arithmetic.constant),
    "arith.select": joins.select,
    "tt.make_range": tensors.make_range,
    "tt.splat": tensors.splat,
    "tt.unsplat": tensors.unsplat,
    "tt.broadcast": tensors.broadcast,
    "tt.trans": tensors.transpose,
    **dict.fromkeys(("tt.expand_dims", "tt.reshape"), tensors.reshape),
    **dict.fromkeys(("tt.cat", "tt.join"), tensors.join),
    "tt.split": tensors.split,
    "tt.gather": tensors.gather,
    "tt.histogram": tensors.histogram,
    "tt.dot": tensors.dot,
    **dict.fromkeys(("tt.assert", "cf.assert"), tensors.assertion),
    **dict.fromkeys(("tt.addptr", "tts.make_unstructured_tptr"), pointers.add),
    **dict.fromkeys(("tts.make_tptr", "tts.make_gather_scatter_tptr"), pointers.make_tile),
    **dict.fromkeys(("tt.make_tensor_ptr", "tt.make_tensor_descriptor"), pointers.make_tile),
    "tt.advance": pointers.advance,
    "tt.bitcast": pointers.bitcast,
}
_GRID = [f"{what}_{axis}" for what in ("num_programs", "program_id") for axis in "xyz"]
_ADDRESS_OPS = ("tt.int_to_ptr", "tt.ptr_to_int")
_NO_ADDRESSES = "a memref has no address: pass each buffer as an argument"


@dataclass(frozen=True)
class Lowered:
    """`head` opens the function. `roots` are the arguments that each site may reach."""

    function: Function
    head: str
    entry: Body
    roots: dict[ways.Site, list[Ref]]
    warnings: tuple[Notice, ...]


class Lowering:
    def __init__(self, kernel: Kernel, scalars: TritonScalars, parallel_scatter: bool) -> None:
        self._kernel = kernel
        self._scalars = scalars
        self._parallel_scatter = parallel_scatter
        self._code = Builder(kernel.limits)
        self._items: dict[Value, Item] = {}
        self._carried: dict[Value, Carried] = {}
        self._sites: dict[Line, ways.Site] = {}
        self._callers: list[Function] = []
        self._path: list[Block] = []
        self._grid: list[Ref] = []
        self._warnings: list[Notice] = []

    def lower(self, function: Function) -> Lowered:
        code = self._code
        arguments = [self._argument(value) for value in function.arguments]
        self._grid = [code.argument(I32, name) for name in _GRID]
        results = self._inline(function, arguments)
        if any(item.ref is None for item in results):
            raise InputError("a pointer cannot be returned", function.location, "return an offset")
        code.entry.yields = [item.value for item in results]
        hints = [_divisibility(value) for value in function.arguments] + [""] * len(_GRID)
        typed = zip(code.entry.arguments, hints, strict=True)
        signature = listed(f"{ref}: {ref.type}{hint}" for ref, hint in typed)
        name = function.name if function.name.isidentifier() else f'"{function.name}"'
        head = f"func.func @{name}({signature})"
        head += f" -> ({listed(ref.type for ref in code.entry.yields)})" if results else ""
        roots = {site: code.roots(site.bases) for site in self._sites_in(code.entry)}
        return Lowered(function, head, code.entry, roots, tuple(self._warnings))

    def _sites_in(self, body: Body) -> Iterator[ways.Site]:
        """Not those of the bodies that were dropped on the way to a fixed point."""
        for line in body.lines:
            if line in self._sites:
                yield self._sites[line]
            else:
                for inner in line.bodies:
                    yield from self._sites_in(inner)

    def _argument(self, value: Value) -> Item:
        code, type_ = self._code, value.type
        self._check_type(value)
        if not triton.is_pointer(type_):
            ref = code.argument(replace(type_, params=()), value.name)
            return self._with_facts(value, code.opaque(ref, f"%{value.name} is an argument"))
        if type_.name != "!tt.ptr" or type_.element is None or type_.element.element:
            message = f"an argument of type {type_} has no place in the calling convention"
            raise InputError(message, value.location, "pass a pointer to numbers")
        unranked = code.argument(Type("memref", params=(f"*x{type_.element}",)), value.name)
        ranked = memref([None], type_.element)
        text = f"memref.cast {unranked} : {unranked.type} to {ranked}"
        base = code.pure(text, ranked, f"{value.name}_base")
        code.flows(base, unranked)
        return Item(None, Pointer((base,), Lanes(ZERO)))

    def _check_type(self, value: Value) -> None:
        type_ = value.type
        number = triton.pointee(type_) if triton.is_pointer(type_) else element_of(type_)
        if type_.name == "!tt.ptr" and type_.element and type_.element.name == "!tt.ptr":
            raise InputError(f"%{value.name} points to pointers", value.location, _NO_ADDRESSES)
        shaped = type_.name in ("tensor", "!tt.ptr", "!tt.tensordesc") or type_ == number
        if not (shaped and number.bits and all(triton.lanes_of(type_))):
            hint = "the memref target reads Triton IR: static tensors, numbers and pointers"
            raise InputError(f"%{value.name} has the type {type_}", value.location, hint)
        self._kernel.limits.check("tensor_elements", type_.size or 0, value.location)

    def _with_facts(self, value: Value, item: Item) -> Item:
        """Gives an integer scalar that is no polynomial of others what the analysis knows of it."""
        if not value.type.is_integer or value.type == I1:
            return item
        return replace(
            item,
            form=Lanes(
                self._code.indices.refine(item.value, item.lanes.offset, self._scalars[value])
            ),
        )

    def _bind(self, values: Sequence[Value], items: Sequence[Item]) -> None:
        for value, item in zip(values, items, strict=True):
            if item.ref is not None and item.ref.type != replace(value.type, params=()):
                raise ValueError(f"%{value.name} would be {item.ref.type}")
            if item.ref is None and item.pointer.bases[0].type.element != triton.pointee(
                value.type
            ):
                raise ValueError(f"%{value.name} would point to another type")
            self._items[value] = self._with_facts(value, item)

    def _inline(self, function: Function, arguments: Sequence[Item]) -> list[Item]:
        self._callers.append(function)
        results = self._region(function.body, arguments)
        self._callers.pop()
        return results

    def _region(
        self, region: Region, arguments: Sequence[Item] = (), block: Block | None = None
    ) -> list[Item]:
        """Lowers from a block on, and gives the items that leave the region."""
        block = block or region.entry
        if block in self._path:
            hint = "write the loop as scf.for or scf.while"
            raise InputError(
                "this block is part of a loop or a recursion", block.ops[0].location, hint
            )
        self._path.append(block)
        self._kernel.limits.check("nesting", len(self._path), self._code.location)
        self._bind(block.arguments, arguments)
        results: list[Item] = []
        for op in block.ops:
            if op.successors:
                results = self._branch(region, op)
            elif op.name.endswith((".yield", ".return")) or op.name == "scf.condition":
                results = [self._items[operand] for operand in op.operands]
            else:
                self._op(op)
        self._path.pop()
        return results

    def _op(self, op: Op) -> None:
        self._enter(op)
        if op.name in _ADDRESS_OPS:
            raise InputError(f"{op.name} cannot be lowered", op.location, _NO_ADDRESSES)
        for result in op.results:
            self._check_type(result)
        try:
            self._bind(op.results, self._apply(op, [self._items[v] for v in op.operands]))
        except (ValueError, TypeError, IndexError, KeyError) as error:
            # The reader knows no dialect's grammar, so a rule is the first to see a broken op.
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"this {op.name} is malformed: {reason}", op.location) from None

    def _enter(self, op: Op) -> None:
        named = op.results or op.operands
        self._code.name = named[0].name.partition("#")[0] if named else "v"
        self._code.location = op.location

    def _apply(self, op: Op, operands: Sequence[Item]) -> list[Item]:
        code = self._code
        if op.name in _RULES:
            return _RULES[op.name](code, op, operands)
        if op.name in triton.TRANSFERS:
            site = ways.offer(code, pointers.access(code, op, operands), self._parallel_scatter)
            self._sites[site.line] = site
            loaded = site.line.results
            return [code.opaque(ref, f"%{op.result.name} is loaded from memory") for ref in loaded]
        if op.name in triton.WITHOUT_EFFECT:
            if op.name == "tt.print":
                self._warnings.append(Notice("tt.print is left out", op.location))
            return []
        match op.name:
            case "tt.get_program_id" | "tt.get_num_programs":
                first = 3 * op.name.endswith("id")
                return [code.opaque(self._grid[first + triton.grid_axis(op)], "")]
            case "tt.reduce" | "tt.scan":
                rule = tensors.reduce if op.name == "tt.reduce" else tensors.scan
                return rule(code, op, operands, partial(self._combine, op.regions[0]))
            case "scf.if":
                arms = [partial(self._region, region) for region in op.regions]
                return self._choose(op, op.results, operands[0], *arms)
            case "scf.for":
                return self._for(op, operands)
            case "scf.while":
                return self._while(op, operands)
            case "scf.execute_region":
                return self._region(op.regions[0])
            case "tt.call" | "func.call":
                if callee := self._kernel.callee(self._callers[-1], op):
                    return self._inline(callee, operands)
                raise InputError(f"@{op.attributes['callee']} has no body to inline", op.location)
        hint = suggest(op.name, (*_RULES, *triton.TRANSFERS))
        raise InputError(f"the memref target has no rule for {op.name}", op.location, hint)

    def _combine(self, region: Region, refs: Sequence[Ref]) -> list[Ref]:
        return [
            item.value for item in self._region(region, [self._code.opaque(r, "") for r in refs])
        ]

    def _branch(self, region: Region, op: Op) -> list[Item]:
        """What follows a branch is lowered once for each path that reaches it."""
        blocks = {block.label: block for block in region.blocks[1:]}
        arms = [
            partial(self._region, region, [self._items[value] for value in passed], blocks[label])
            for label, passed in op.successors
        ]
        if op.name not in ("cf.br", "cf.cond_br"):
            raise InputError(f"the memref target has no rule for {op.name}", op.location)
        if len(arms) == 1:
            return arms[0]()
        exits = [block.ops[-1] for block in region.blocks if not block.ops[-1].successors]
        results = exits[0].operands if exits else ()
        return self._choose(op, results, self._items[op.operands[0]], *arms)

    def _choose(
        self, op: Op, results: Sequence[Value], condition: Item, *arms: Callable[[], list[Item]]
    ) -> list[Item]:
        code, bodies, outcomes = self._code, [], []
        for arm in arms:
            with code.inside() as body:
                outcomes.append(arm())
            bodies.append(body)
        ends = [Join(code, *pair, Carried()) for pair in zip(results, outcomes[0], strict=True)]
        for items in outcomes:
            _widen(ends, items)
        for body, items in zip(bodies, outcomes, strict=True):
            with code.inside(again=body):
                body.yields = _send(ends, items)
        self._enter(op)
        types = [ref.type for ref in bodies[0].yields]
        refs = code.add(f"scf.if {condition.value}", types, bodies=bodies, kind="if")
        self._connect(refs, *(body.yields for body in bodies))
        return _receive(ends, refs)

    def _joins(self, values: Sequence[Value], items: Sequence[Item]) -> list[Join]:
        """They start from what an earlier lowering found, so nested loops are not redone often."""
        pairs = zip(values, items, strict=True)
        return [Join(self._code, v, item, self._carried.get(v, Carried())) for v, item in pairs]

    def _settled(
        self, values: Sequence[Value], ends: Sequence[Join], items: Sequence[Item]
    ) -> bool:
        grew = _widen(ends, items)
        self._carried |= {value: end.carried for value, end in zip(values, ends, strict=True)}
        return not grew

    def _arguments(self, ends: Sequence[Join]) -> list[Item]:
        """Adds arguments to the open body."""
        return [end.receive(partial(self._code.argument, name=end.name)) for end in ends]

    def _connect(self, receivers: Sequence[Ref], *senders: Sequence[Ref]) -> None:
        for receiver, *sent in zip(receivers, *senders, strict=True):
            self._code.flows(receiver, *sent)

    def _for(self, op: Op, operands: Sequence[Item]) -> list[Item]:
        code, (counter, *carried), initial = self._code, op.regions[0].entry.arguments, operands[3:]
        ends = self._joins(carried, initial)
        self._settled(carried, ends, initial)
        while True:
            with code.inside() as body:
                trip = code.opaque(code.argument(counter.type, counter.name), "")
                yielded = self._region(op.regions[0], [trip, *self._arguments(ends)])
            if self._settled(carried, ends, yielded):
                break
        with code.inside(again=body):
            body.yields = _send(ends, yielded)
        self._enter(op)
        first, (low, high, step) = _send(ends, initial), (item.value for item in operands[:3])
        results = code.counted(body, low, high, step, first)
        self._connect(body.arguments[1:], first, body.yields)
        self._connect(results, body.arguments[1:])
        return _receive(ends, results)

    def _while(self, op: Op, initial: Sequence[Item]) -> list[Item]:
        code, carried = self._code, op.regions[0].entry.arguments
        ends = self._joins(carried, initial)
        self._settled(carried, ends, initial)
        while True:
            with code.inside() as before:
                condition, *passed = self._region(op.regions[0], self._arguments(ends))
            exits = [Join(code, *pair, Carried()) for pair in zip(op.results, passed, strict=True)]
            _widen(exits, passed)
            with code.inside() as after:
                yielded = self._region(op.regions[1], self._arguments(exits))
            if self._settled(carried, ends, yielded):
                break
        with code.inside(again=before):
            before.yields = [condition.value, *_send(exits, passed)]
        with code.inside(again=after):
            after.yields = _send(ends, yielded)
        self._enter(op)
        first, types = _send(ends, initial), [ref.type for ref in after.arguments]
        results = code.add("scf.while", types, bodies=[before, after], kind="while", initial=first)
        self._connect(before.arguments, first, after.yields)
        self._connect(after.arguments, before.yields[1:])
        self._connect(results, after.arguments)
        return _receive(exits, results)


def _divisibility(argument: Value) -> str:
    divisor = argument.attributes.get("tt.divisibility")
    return f" {{planner.alignment = {divisor} : i32}}" if isinstance(divisor, int) else ""


def _widen(ends: Sequence[Join], items: Sequence[Item]) -> bool:
    grown = [end.widen(item) for end, item in zip(ends, items, strict=True)]
    return any(grown)


def _send(ends: Sequence[Join], items: Sequence[Item]) -> list[Ref]:
    return [ref for end, item in zip(ends, items, strict=True) for ref in end.send(item)]


def _receive(ends: Sequence[Join], refs: Sequence[Ref]) -> list[Item]:
    rest = iter(refs)
    return [end.receive(lambda type_: next(rest)) for end in ends]
