"""The sites of a KTIR, linalg or Triton function."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from planner.analysis.scalars import Scalars
from planner.costs import Instruction
from planner.errors import InputError, Notice
from planner.ir import Block, Function, Kernel, Op, Value
from planner.ir.dialects.scf import BRANCHES
from planner.ir.joins import Join, joins
from planner.targets.base import Options
from planner.targets.spyre.layouts.geometry import all_layouts, is_pair, is_whole, standard_layouts
from planner.targets.spyre.layouts.names import (
    EXX2,
    SPARSE,
    STANDARD,
    Layout,
    along,
    element,
    lane_bits,
)
from planner.targets.spyre.propose.candidates import ABSORBS
from planner.targets.spyre.read import hints, linalg
from planner.targets.spyre.read.linalg import integers, is_planned
from planner.targets.spyre.read.mlir_math import MathSites
from planner.targets.spyre.read.mlir_terms import NAMED, is_math, mlir_terms
from planner.targets.spyre.rules import spaces as rules
from planner.targets.spyre.rules.sites import Outline, Site
from planner.targets.spyre.rules.spaces import ANY_STICK, Space, Way
from planner.targets.spyre.shapes import extents

_CONTROL = (*BRANCHES, "scf.for", "scf.while", "scf.yield", "scf.condition", "cf.br", "cf.cond_br")
_RESHAPES = (
    *("tensor.collapse_shape", "tensor.expand_shape", "tensor.reshape", "tensor.cast"),
    *("tt.reshape", "tt.expand_dims"),
)
_BY_NAME = (
    *("linalg.reduce", "linalg.broadcast", "linalg.map", "linalg.copy"),
    *("tt.reduce", "tt.broadcast"),
)
# For each matmul, the dimension of A that is K and the dimension of B that is N.
_MATMULS = {
    "tt.dot": (-1, -1),
    **{
        f"linalg.{batch}matmul{suffix}": dims
        for batch in ("", "batch_")
        for suffix, dims in (("", (-1, -1)), ("_transpose_a", (-2, -1)), ("_transpose_b", (-1, -2)))
    },
}
# These are known to want their lanes in order, so there is nothing to warn of.
_IN_ORDER = (
    *("ktdp.", "tensor.", "linalg.generic", "linalg.yield", "linalg.reduce", "arith.constant"),
    *("spyreop.", "tt.make_range", "tt.scan", "tt.reduce", "tt.descriptor_", "planner."),
)


def outline_mlir(kernel: Kernel, function: Function, scalars: Scalars, options: Options) -> Outline:
    return _Function(kernel, function, scalars, options).outline


class _Function:
    def __init__(
        self, kernel: Kernel, function: Function, scalars: Scalars, options: Options
    ) -> None:
        self._kernel, self._function, self._scalars = kernel, function, scalars
        self._freed = options.freed
        self._terms = mlir_terms(function)
        self.outline = Outline(self._terms)
        self._stand_ins: dict[Value, Value] = {}
        self._math = MathSites(self.outline, kernel.source, options.precision, self._planned)
        self._is_arranged = hints.is_arranged(function)
        if not self._is_arranged:
            self._memory = hints.Memory(function, scalars, self.outline.warnings)
        self._joins = {value: join for join in joins(function) for value in join.values}
        for argument in function.arguments:
            self._argument(argument)
        for block in function.body.blocks:
            self._block(block)

    def _planned(self, value: Value) -> Value:
        return self._stand_ins.get(value, value)

    def _stand_in(self, value: Value, **facts: Any) -> None:
        self._stand_ins[value] = replace(value, attributes={"stands_for": value, **facts})

    def _block(self, block: Block) -> None:
        if block is not self._function.body.entry:
            self._arrivals(block.arguments)
        for op in block.ops:
            self._note_lanes(op)
            if op.name in _CONTROL:
                self._arrivals(op.results)
            elif not (op.results and op.result in self._terms.uniform):
                self._op(op)
            for region in op.regions:
                for inner in region.blocks:
                    self._block(inner)

    def _note_lanes(self, op: Op) -> None:
        """A mask is as wide as what made it, and only LayerNorm's intrinsics read a pair."""
        operands = [self._planned(value) for value in op.operands if is_planned(value)]
        for result in op.results:
            is_mask = is_planned(result) and element(result).bits == 1 and result not in self._joins
            if is_mask and result not in self._terms.uniform and 32 in map(lane_bits, operands):
                self._stand_in(result, bits=32)
        is_reader = any(inner.name.startswith("spyreop.layernorm") for inner in op.walk())
        for value in filter(is_pair, operands):
            if not (is_reader or op.name in hints.STORES or op.name.endswith(".return")):
                message = f"%{value.name} is {EXX2}, which {op.name} cannot read"
                raise InputError(message, op.location, "only LayerNorm's intrinsics read it")

    def _gives(self, value: Value, layouts: Iterable[Layout], op: Op | None = None) -> None:
        ways = tuple(Way((), (layout,)) for layout in layouts)
        if ways[0].gives[0].arrangement == EXX2:
            self._stand_in(value, pair=True)
        name, block = op.name if op else "input", self._function.block_of[value]
        self.outline.sites.append(Site(name, value, block, op, (), (self._planned(value),), ways))

    def _takes(self, op: Op, position: int, layouts: Iterable[Layout], step: bool = False) -> None:
        site = Site(
            op.name,
            (op, position),
            self._function.block_of[op],
            op if step else None,
            operands=(self._planned(op.operands[position]),),
            ways=tuple(Way((layout,)) for layout in layouts),
            slots=((op, position),),
        )
        self.outline.sites.append(site)

    def _boundary(self, value: Value, hinted: list[Layout] | None, stored: bool) -> list[Layout]:
        if self._is_arranged:
            return standard_layouts(value)
        layouts = hinted or hints.unhinted(value, self._function, stored=stored)
        self.outline.hinted.add(layouts[0].arrangement)
        if value not in self._terms.uniform:
            self.outline.written.setdefault(value, layouts[0])
        if value in self._freed:
            return [x for x in all_layouts(self._planned(value)) if is_whole(value, x)]
        return layouts

    def _declared(self, attributes: Any, value: Value, op: Op | None = None) -> list[Layout] | None:
        at = op.location if op else value.location
        layout = None if self._is_arranged else hints.at_boundary(attributes, value, at)
        self.outline.hinted.add(layout.arrangement if layout else STANDARD)
        return layout and [layout]

    def _argument(self, argument: Value) -> None:
        hinted = self._declared(argument.attributes, argument)
        if is_planned(argument):
            self._gives(argument, self._boundary(argument, hinted, stored=False))

    def _arrivals(self, values: Sequence[Value]) -> None:
        for value in filter(is_planned, values):
            join = self._joins.get(value)
            if join is None:
                self._gives(value, standard_layouts(value))
            elif value is join.values[-1]:
                self._join(join)

    def _join(self, join: Join) -> None:
        """One layout on every edge of a loop-carried value or of a branch's result."""
        first = join.values[0]
        layouts = [layout for layout in all_layouts(first) if is_whole(first, layout)]
        site = Site(
            "join",
            join.values[-1],
            self._function.block_of[join.values[-1]],
            operands=tuple(edge.value for edge in join.edges),
            results=join.values,
            ways=tuple(Way((x,) * len(join.edges), (x,) * len(join.values)) for x in layouts),
            slots=tuple((edge.op, edge.position) for edge in join.edges),
            is_join=True,
        )
        self.outline.sites.append(site)

    def _op(self, op: Op) -> None:
        term = self._terms.of.get(op.result) if op.results else None
        sites = list(self._math.sites(term)) if term else []
        is_tensor_op = any(map(is_planned, (*op.operands, *op.results)))
        if op.name == "linalg.generic" and op.regions:
            linalg.check_generic(op)
            self._generic(op, is_fusable=bool(sites))
        elif op.name.endswith(".return") and op.name != "tt.reduce.return":
            self._return(op)
        elif is_tensor_op and not sites and (self._is_arranged or not self._known(op)):
            self._opaque(op)
        elif not term and (is_math(op) or op.name in NAMED) and op.results and op.result.type.shape:
            message = f"{op.name} is left as written: it is planned only on static tensors"
            self.outline.warnings.append(Notice(message, op.location))
        self.outline.sites += sites

    def _return(self, op: Op) -> None:
        declared = self._function.result_attributes
        for position, (value, attributes) in enumerate(zip(op.operands, declared, strict=False)):
            hinted = self._declared(attributes, value, op)
            if hinted and hinted[0].arrangement == EXX2:
                hinted.append(SPARSE)
            if is_planned(value):
                self._takes(op, position, self._boundary(value, hinted, stored=True))

    def _opaque(self, op: Op) -> None:
        """Lanes in order, on whichever stick they lie. A callee's hints hold at its calls."""
        callee = self._kernel.callee(self._function, op)
        if not (callee or self._is_arranged or op.name.startswith(_IN_ORDER)):
            message = f"{op.name} has no rule: it is a barrier that takes and gives {STANDARD}"
            self.outline.warnings.append(Notice(message, op.location))
        for position, value in enumerate(op.operands):
            if is_planned(value):
                known = callee.arguments[position : position + 1] if callee else ()
                hinted = self._declared(known[0].attributes, value, op) if known else None
                self._takes(op, position, hinted or [ANY_STICK])
        for position, value in enumerate(op.results):
            if is_planned(value):
                declared = callee.result_attributes[position : position + 1] if callee else ()
                hinted = self._declared(declared[0], value, op) if declared else None
                layouts = hinted or standard_layouts(value)
                self._gives(value, layouts, None if position else op)

    def _kept(
        self, op: Op, name: str, read: Sequence[int], offered: Iterable[Way | str], **rest: Any
    ) -> Site:
        """An op that stays, with its types: it has no room for a stagger's padding."""
        operands = tuple(self._planned(op.operands[position]) for position in read)
        results = tuple(self._planned(value) for value in op.results if is_planned(value))
        is_resizable = rest.pop("is_resizable", False)
        ways = tuple(
            way
            for way in self.outline.legal(op, name, offered)
            if is_resizable or all(map(is_whole, (*operands, *results), (*way.needs, *way.gives)))
        )
        block, slots = self._function.block_of[op], tuple((op, position) for position in read)
        return Site(name, op, block, op, operands, results, ways, slots=slots, **rest)

    def _known(self, op: Op) -> bool:
        """Adds the sites of an op that has a rule."""
        if op.name in (*hints.LOADS, *hints.STORES):
            self._access(op)
            return True
        site = self._site(op) if op.results and op.operands and is_planned(op.operands[0]) else None
        self.outline.sites += [site] if site else []
        return site is not None

    def _access(self, op: Op) -> None:
        tensors = [position for position, value in enumerate(op.operands) if is_planned(value)]
        if op.name in hints.STORES and tensors:
            position = tensors.pop()
            tile = op.operands[position]
            layouts = self._boundary(tile, self._memory.layouts(op, tile), stored=True)
            self._takes(op, position, layouts, step=True)
        elif op.results and is_planned(op.result):
            layouts = self._boundary(op.result, self._memory.layouts(op, op.result), stored=False)
            self._gives(op.result, layouts, op)
        for position in tensors:
            self._takes(op, position, [ANY_STICK])

    def _site(self, op: Op) -> Site | None:
        if op.name in _BY_NAME and (found := linalg.named_space(op, self._function)):
            space = self._with_stand_ins(found[0])
            if len({lane_bits(access.value) for access in (*space.operands, *space.results)}) > 1:
                return None
            traffic = "reduce" if space.reduced else "copy"
            return self._kept(op, op.name, found[1], rules.lanewise(space), traffic=traffic)
        if not is_planned(op.result):
            return None
        source, result = self._planned(op.operands[0]), self._planned(op.result)
        rank = len(extents(source))
        if op.name in _MATMULS and len(op.operands) == 3 and all(map(is_planned, op.operands)):
            if "indexing_maps" in op.attributes or min(len(extents(v)) for v in op.operands) < 2:
                return None
            return self._matmul(op, (*_MATMULS[op.name], -1))
        if op.name in _RESHAPES and not any(map(is_planned, op.operands[1:])):
            return self._kept(op, "view", [0], rules.reshaped(source, result))
        if op.name in ("linalg.transpose", "tt.trans"):
            order = integers(op, "permutation") or integers(op, "order") or range(rank)[::-1]
            if sorted(order) == list(range(rank)) and len(extents(result)) == rank:
                return self._kept(op, "view", [0], rules.transposed(source, result, order))
        if op.name == "tensor.extract_slice" and (cuts := self._cuts(op)) is not None:
            return self._kept(op, "view", [0], rules.sliced(source, result, cuts))
        axis = integers(op, "dim")
        if op.name == "tensor.concat" and axis and all(map(is_planned, op.operands)):
            ways = rules.concatenated([*map(self._planned, op.operands)], result, axis[0])
            return self._kept(op, "concat", range(len(op.operands)), ways, traffic="copy")
        return None

    def _cuts(self, op: Op) -> dict[int, tuple[int | None, int]] | None:
        old, new = extents(op.operands[0]), extents(op.result)
        if [len(old), len(new), *(len(clause.items) for clause in op.clauses)] != [len(old)] * 5:
            return None
        cuts: dict[int, tuple[int | None, int]] = {}
        for dim, (start, _, step) in enumerate(zip(*(c.items for c in op.clauses), strict=True)):
            if isinstance(start, Value):
                modulus, residue = self._scalars[start].congruence()
                start = residue if modulus == 0 else math.gcd(modulus, residue)
            if new[dim] != old[dim]:
                cuts[dim] = (start if isinstance(start, int) else None, 1 if step == 1 else 2)
        return cuts

    def _matmul(self, op: Op, sticks: Sequence[int], **rest: Any) -> Site:
        shapes = [extents(value) for value in op.operands]
        count = math.prod(shapes[2]) * shapes[0][sticks[0]]
        rest |= {"traffic": "matmul", "work": (Instruction("multiply_add", (), count),)}
        if all(element(v).is_float and lane_bits(v) == 16 for v in op.operands):
            needs = tuple(map(along, shapes, sticks))
            return self._kept(op, "batchmatmul", range(3), [Way(needs, needs[2:])], **rest)
        types = [element(value) for value in op.operands]
        message = f"Spyre has no matmul of {types[0]} by {types[1]} into {types[2]}"
        warning = Notice(message, op.location, f"it stays as written, on {STANDARD} operands")
        ways = [Way((ANY_STICK,) * 3, (layout,)) for layout in standard_layouts(op.result)]
        return self._kept(op, op.name, range(3), ways, warning=warning, **rest)

    def _with_stand_ins(self, space: Space) -> Space:
        operands, results = (
            tuple(access._replace(value=self._planned(access.value)) for access in accesses)
            for accesses in (space.operands, space.results)
        )
        return replace(space, operands=operands, results=results)

    def _generic(self, op: Op, is_fusable: bool) -> None:
        accesses, body = linalg.generic_accesses(op), op.regions[0].entry
        shaped = [*(value for value in op.operands if value.type.element), *op.results]
        yielded = body.ops[-1].operands if body.ops else ()
        scalars = tuple(value for value in yielded if value in self._terms.of)
        if accesses and (statistics := self._math.statistics(op)):
            self.outline.sites.append(statistics)
        if (
            accesses is None
            or self._is_arranged
            or not op.results
            or not all(map(is_planned, shaped))
        ):
            self._opaque(op)
            if scalars:
                self.outline.sites.append(
                    Site("body", body, body, None, ways=(Way(()),), scalars=scalars)
                )
            return
        if is_fusable:
            self.outline.optional.update(body.ops)
        space, read = linalg.generic_space(op, accesses, self._function)
        if linalg.is_contraction(op, space):
            left, right, total = space.operands
            n, k = total.loops[-1], space.reduced[0]
            dims = [access.dim(n if n in access.loops else k) or 0 for access in (left, right)]
            self.outline.sites.append(self._matmul(op, (*dims, -1), scalars=scalars))
            return
        read = [position for position in read if op.operands[position] not in self._terms.uniform]
        space = self._with_stand_ins(replace(space, operands=tuple(accesses[p] for p in read)))
        if self._math.is_foreign(op):
            space = replace(space, ordered=tuple(range(len(space.extents))))
        is_resizable = not space.reduced and all(p < len(linalg.inputs(op)) for p in read)
        site = self._kept(
            op,
            op.name,
            read,
            rules.lanewise(space),
            is_resizable=is_resizable,
            traffic="reduce" if space.reduced else "pointwise",
            space=space,
            scalars=scalars,
        )
        # Permutations go on input maps, so all results must come out in one order.
        ways = tuple(
            w for w in site.ways if len({x[0] for x in w.gives if x.stick is not None}) < 2
        )
        served = {way.loop for way in ways}
        others = tuple(space.way(loop, {}) for loop in space.stick_loops if loop not in served)
        self.outline.sites.append(replace(site, ways=ways))
        self.outline.sites += [replace(site, lowering=ABSORBS, ways=others)] if others else []
