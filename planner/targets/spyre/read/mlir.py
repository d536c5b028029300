"""Reads a KTIR, linalg or Triton function into the vocabulary of `ops.py`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from planner.analysis.scalars import Scalars
from planner.errors import InputError, Notice
from planner.ir import Block, Function, Kernel, Op, Value
from planner.ir.attributes import Attributes
from planner.ir.dialects import scf, shaped
from planner.ir.dialects.linalg import Structured
from planner.ir.joins import joins
from planner.targets.spyre import ops
from planner.targets.spyre.layouts.geometry import is_pair, standard_layouts
from planner.targets.spyre.layouts.names import (
    ANY_STICK,
    EXX2,
    SPARSE,
    STANDARD,
    Layout,
    element,
    lane_bits,
)
from planner.targets.spyre.layouts.spaces import Access, Space
from planner.targets.spyre.read import hints, ktdp, linalg, spyreop
from planner.targets.spyre.read.linalg import integers, is_planned
from planner.targets.spyre.read.mlir_terms import NAMED, has_opaque_regions, is_math, mlir_terms
from planner.targets.spyre.shapes import extents

_CONTROL = (
    *(*scf.BRANCHES, "scf.for", "scf.while", "scf.yield", "scf.condition"),
    *("cf.br", "cf.cond_br"),
)
_RESHAPES = (
    *("tensor.collapse_shape", "tensor.expand_shape", "tensor.reshape", "tensor.cast"),
    *("tt.reshape", "tt.expand_dims"),
)
_BY_NAME = (
    *("linalg.reduce", "linalg.broadcast", "linalg.map", "linalg.copy"),
    *("tt.reduce", "tt.broadcast"),
)
# These are known to want their lanes in order, so there is nothing to warn of.
_IN_ORDER = (
    *("ktdp.", "tensor.", "linalg.generic", "linalg.yield", "linalg.reduce", "arith.constant"),
    *("spyreop.", "tt.make_range", "tt.scan", "tt.reduce", "tt.descriptor_", "planner."),
)


def mlir_program(kernel: Kernel, function: Function, scalars: Scalars) -> ops.SpyreFunction:
    return _FunctionReader(kernel, function, scalars).program


class _FunctionReader:
    def __init__(self, kernel: Kernel, function: Function, scalars: Scalars) -> None:
        self._kernel, self._function, self._scalars = kernel, function, scalars
        self._terms = mlir_terms(function)
        self.program = ops.SpyreFunction(self._terms)
        self._planned, self._add = self.program.planned, self.program.ops.append
        self._is_arranged = hints.is_arranged(function)
        if not self._is_arranged:
            self._memory = hints.Memory(function, scalars, self.program.warnings)
        self.program.warnings += hints.unread_layouts(function)
        self._joins = {value: join for join in joins(function) for value in join.values}
        for argument in function.arguments:
            hinted = self._declared(argument.attributes, argument)
            if is_planned(argument):
                self._add(self._entering(argument, hinted))
        for block in function.body.blocks:
            self._block(block)

    def _block(self, block: Block) -> None:
        if block is not self._function.body.entry:
            self._arrivals(block.arguments)
        for op in block.ops:
            self._note_lanes(op)
            if op.name in _CONTROL:
                self._arrivals(op.results)
            elif not (op.results and op.result in self._terms.uniform):
                self._op(op)
            if has_opaque_regions(op):
                continue
            for region in op.regions:
                for inner in region.blocks:
                    self._block(inner)

    def _stand_in(self, value: Value, facts: Attributes) -> None:
        self.program.stand_ins[value] = replace(value, attributes={"stands_for": value, **facts})

    def _note_lanes(self, op: Op) -> None:
        """A mask is as wide as what made it, and only LayerNorm's intrinsics read a pair."""
        operands = [self._planned(value) for value in op.operands if is_planned(value)]
        for result in op.results:
            is_mask = is_planned(result) and element(result).bits == 1 and result not in self._joins
            if is_mask and result not in self._terms.uniform and 32 in map(lane_bits, operands):
                self._stand_in(result, {"bits": 32})
        for value in filter(is_pair, operands):
            is_reader = any(inner.name.startswith("spyreop.layernorm") for inner in op.walk())
            if not (is_reader or op.name in ktdp.STORES or self._is_return(op)):
                message = f"%{value.name} is {EXX2}, which {op.name} cannot read"
                raise InputError(message, op.location, "only LayerNorm's intrinsics read it")

    def _op(self, op: Op) -> None:
        term = self._terms.of.get(op.result) if op.results else None
        if generic := linalg.as_generic(op):
            self._generic(generic)
            if term:
                self._add(ops.Elementwise(term))
        elif term:
            self._add(ops.Elementwise(term, self._unplanned(op) if op.name in NAMED else None))
        elif self._is_return(op):
            self._return(op)
        elif any(map(is_planned, (*op.operands, *op.results))):
            known = None if self._is_arranged else self._known(op)
            self._add(known or self._unplanned(op))
        elif (is_math(op) or op.name in NAMED) and op.results and op.result.type.shape:
            message = f"{op.name} is left as written: it is planned only on static tensors"
            self.program.warnings.append(Notice(message, op.location))

    # Where values enter and leave.

    def _source(
        self, value: Value, layouts: Sequence[Layout], op: Op | None, is_boundary: bool = False
    ) -> ops.Source:
        if layouts[0].arrangement == EXX2:
            self._stand_in(value, {"pair": True})
        return ops.Source(self._planned(value), layouts, op, is_boundary)

    def _sink(self, op: Op, position: int, layouts: Sequence[Layout]) -> ops.Sink:
        value = self._planned(op.operands[position])
        return ops.Sink(op.name, value, ops.Slot(op, position), layouts)

    def _stated(self, value: Value, hinted: list[Layout] | None, stored: bool) -> list[Layout]:
        if self._is_arranged:
            return standard_layouts(value)
        layouts = hinted or hints.unhinted(value, self._function, stored=stored)
        self.program.has_hints |= layouts[0].arrangement != STANDARD
        return layouts

    def _entering(
        self, value: Value, hinted: list[Layout] | None, op: Op | None = None
    ) -> ops.Source:
        layouts = self._stated(value, hinted, stored=False)
        return self._source(value, layouts, op, is_boundary=not self._is_arranged)

    def _leaving(self, op: Op, position: int, hinted: list[Layout] | None) -> ops.Sink:
        sink = self._sink(op, position, self._stated(op.operands[position], hinted, stored=True))
        return replace(sink, is_boundary=not self._is_arranged, is_store=op.name in ktdp.STORES)

    def _declared(
        self, attributes: Attributes, value: Value, op: Op | None = None
    ) -> list[Layout] | None:
        at = op.location if op else value.location
        layout = None if self._is_arranged else hints.at_boundary(attributes, value, at)
        if layout is None:
            return None
        self.program.has_hints |= layout.arrangement != STANDARD
        return [layout]

    def _arrivals(self, values: Sequence[Value]) -> None:
        for value in filter(is_planned, values):
            join = self._joins.get(value)
            if join is None:
                self._add(self._source(value, standard_layouts(value), None))
            elif value is join.values[-1]:
                self._add(join)

    def _is_return(self, op: Op) -> bool:
        """The function's own, and not that of a region, as `tt.scan.return` is."""
        function = self._function
        return op.name.endswith(".return") and function.owner[function.block_of[op]] is None

    def _return(self, op: Op) -> None:
        declared = self._function.result_attributes
        for position, (value, attributes) in enumerate(zip(op.operands, declared, strict=False)):
            hinted = self._declared(attributes, value, op)
            if hinted and hinted[0].arrangement == EXX2:
                hinted.append(SPARSE)
            if is_planned(value):
                self._add(self._leaving(op, position, hinted))

    def _unplanned(self, op: Op) -> ops.Unplanned:
        """Lanes in order, on whichever stick they lie. A callee's hints hold at its calls."""
        callee = self._kernel.callee(self._function, op)
        taken = dict(enumerate(a.attributes for a in callee.arguments)) if callee else {}
        given = dict(enumerate(callee.result_attributes)) if callee else {}
        ends: list[ops.Source | ops.Sink] = []
        for position, value in enumerate(op.operands):
            if is_planned(value):
                hinted = self._declared(taken.get(position, {}), value, op)
                ends.append(self._sink(op, position, hinted or [ANY_STICK]))
        for position, value in enumerate(op.results):
            if is_planned(value):
                layouts = self._declared(given.get(position, {}), value, op)
                step = op if position == 0 else None
                ends.append(self._source(value, layouts or standard_layouts(value), step))
        if callee or self._is_arranged:
            return ops.Unplanned(ends)
        if not op.name.startswith(_IN_ORDER):
            return ops.Unplanned(ends, ops.no_rule(op.name, op))
        return ops.Unplanned(ends, self._unplanned_cast(op))

    def _unplanned_cast(self, op: Op) -> Notice | None:
        """A cast in a body staggers lanes, which only the maps of a planned generic make up for."""
        structured = Structured.of(op)
        if structured is None or not op.regions or linalg.moves_lanes(structured):
            return None
        terms = (self._terms.of.get(v) for inner in structured.body.ops for v in inner.results)
        if not any(term and term.kind in ("widen", "narrow") for term in terms):
            return None
        message = f"this {op.name} is left as written, but on the device its cast staggers lanes"
        return Notice(message, op.location, "cast in an op of its own, on a static tensor")

    def _access(self, op: Op) -> ops.Unplanned:
        tensors = [position for position, value in enumerate(op.operands) if is_planned(value)]
        ends: list[ops.Source | ops.Sink] = []
        if op.name in ktdp.STORES and tensors:
            stored = tensors.pop()
            ends.append(self._leaving(op, stored, self._memory.layouts(op, op.operands[stored])))
        elif op.results and is_planned(op.result):
            ends.append(self._entering(op.result, self._memory.layouts(op, op.result), op))
        return ops.Unplanned([*ends, *(self._sink(op, at, [ANY_STICK]) for at in tensors)])

    # The ops that have a rule.

    def _ends(
        self, op: Op, read: Sequence[Value]
    ) -> tuple[Op, tuple[Value, ...], tuple[Value, ...]]:
        results = filter(is_planned, op.results)
        return op, tuple(map(self._planned, read)), tuple(map(self._planned, results))

    def _known(self, op: Op) -> ops.SpyreOp | None:
        if op.name in (*ktdp.LOADS, *ktdp.STORES):
            return self._access(op)
        if not (op.results and op.operands and is_planned(op.operands[0])):
            return None
        if op.name in _BY_NAME:
            return self._loops(op, linalg.named_space(op, self._function))
        if asked := spyreop.requested(op):
            if asked.name in spyreop.ONLY_16_BITS and lane_bits(op.result) != 16:
                message = f"the device has no {asked.name} of {element(op.result)}"
                self.program.warnings.append(Notice(message, op.location, "cast it to f16 first"))
            return self._loops(op, linalg.request_space(op))
        if not is_planned(op.result):
            return None
        first, rank = op.operands[:1], len(extents(op.operands[0]))
        are_all_planned = all(map(is_planned, op.operands))
        if op.name in linalg.MATMULS and len(op.operands) == 3 and are_all_planned:
            are_matrices = all(len(extents(value)) >= 2 for value in op.operands)
            found = linalg.named_contraction(op) if are_matrices else None
            return ops.Matmul(*self._ends(op, op.operands), *found) if found else None
        if op.name in _RESHAPES and not any(map(is_planned, op.operands[1:])):
            return ops.Reshaping(*self._ends(op, first))
        if op.name in ("linalg.transpose", "tt.trans"):
            order = integers(op, "permutation") or integers(op, "order") or range(rank)[::-1]
            if sorted(order) == list(range(rank)) and len(extents(op.result)) == rank:
                return ops.Transposing(*self._ends(op, first), tuple(order))
        if op.name == "tensor.extract_slice" and len(extents(op.result)) == rank:
            return ops.Slice(*self._ends(op, first), self._cuts(shaped.Window(op)))
        if (concat := shaped.Concat.of(op)) and are_all_planned:
            return ops.Concatenation(*self._ends(op, op.operands), concat.dim)
        return None

    def _cuts(self, window: shaped.Window) -> dict[int, ops.Cut]:
        old, new = extents(window.whole), extents(window.op.result)
        cuts = {}
        dims = zip(old, new, window.offsets, window.strides, strict=False)
        for dim, (before, after, start, step) in enumerate(dims):
            if isinstance(start, Value):
                modulus, residue = self._scalars[start].congruence()
                start = residue if modulus == 0 else math.gcd(modulus, residue)
            if after != before:
                cuts[dim] = ops.Cut(start, step if isinstance(step, int) else None)
        return cuts

    def _with_stand_ins(self, space: Space) -> Space:
        operands, results = (
            tuple(Access(self._planned(value), loops) for value, loops in accesses)
            for accesses in (space.operands, space.results)
        )
        return replace(space, operands=operands, results=results)

    def _loops(self, op: Op, space: Space | None) -> ops.Loops | None:
        if space is None:
            return None
        space = self._with_stand_ins(space)
        if len({lane_bits(access.value) for access in (*space.operands, *space.results)}) > 1:
            return None  # It casts, but has no maps to hold the stagger.
        return ops.Loops(*self._ends(op, [access.value for access in space.operands]), space)

    def _generic(self, generic: Structured) -> None:
        op, body, accesses = generic.op, generic.body, linalg.generic_accesses(generic)
        tensors = [*(value for value in op.operands if value.type.element), *op.results]
        scalars = tuple(value for value in scf.yielded(body) if value in self._terms.of)
        if accesses:
            self._two_sums(generic, accesses)
        is_static = bool(op.results) and all(map(is_planned, tensors))
        if accesses is None or self._is_arranged or not is_static:
            self._add(self._unplanned(op))
            if scalars:
                self._add(ops.Yields(body, scalars))
            return
        space, read = linalg.generic_space(generic, accesses, self._function)
        if contraction := linalg.generic_contraction(generic, space):
            self._add(ops.Matmul(*self._ends(op, op.operands[:3]), *contraction, scalars))
            return
        read = [position for position in read if op.operands[position] not in self._terms.uniform]
        space = self._with_stand_ins(replace(space, operands=tuple(accesses[p] for p in read)))
        can_grow = not space.reduced and all(position < len(generic.inputs) for position in read)
        ends = self._ends(op, [op.operands[position] for position in read])
        self._add(ops.LoopsWithBody(*ends, space, body, tuple(read), scalars, can_grow))

    def _two_sums(self, generic: Structured, accesses: Sequence[Access]) -> None:
        starts = [self._terms.constants.get(value) for value in generic.outputs]
        if len(generic.op.results) != 2 or starts != [0, 0]:
            return
        sizes = linalg.loop_extents(accesses)
        count = math.prod(sizes[loop] for loop in linalg.reduced_loops(generic))
        if accesses[-1].loops == accesses[-2].loops and count > 1:
            self._add(ops.TwoSums(generic.body, count))
