"""The legal ways to make one access, and why the others are not.

Every way leaves the same memory: where lanes of a store coincide, the last in row-major order wins.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from planner.algebra.proofs import is_natural
from planner.algebra.unknowns import spell
from planner.costs import Instruction
from planner.ir import Op
from planner.targets.base import Rejection
from planner.targets.memref.emit.builder import Builder
from planner.targets.memref.emit.code import Body, Line, Ref, shape_of
from planner.targets.memref.facts.forms import Term, Wrap, varying
from planner.targets.memref.facts.indices import ONE
from planner.targets.memref.rules import copies, elements
from planner.targets.memref.rules.pointers import Access

LAYOUTS = ("strided", "wrapped", "slices", "elements")
_Move = Callable[[Builder, Access, Ref | None], list[Instruction]]


class Way(NamedTuple):
    """`layout` is one of `LAYOUTS`."""

    lowering: str
    layout: str
    instructions: tuple[Instruction, ...]
    note: str | None = None


@dataclass(eq=False)
class Site:
    """One access in the emitted code. `line` has a body for each of its `ways`."""

    op: Op
    bases: tuple[Ref, ...]
    writes: bool
    facts: dict[str, Any]
    line: Line = field(default_factory=lambda: Line(""))
    ways: list[Way] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)


def offer(code: Builder, access: Access, parallel_scatter: bool) -> Site:
    return _Offer(code, access).build(parallel_scatter)


def are_distinct(access: Access) -> bool:
    """Whether no two lanes can have one address: each stride clears all the smaller ones."""
    lanes = access.pointer.lanes
    if lanes.terms or access.pointer.which:
        return False
    sizes = zip(access.shape, access.mask.highs, lanes.strides, strict=True)
    rest = [(high, -step if is_natural(-step) else step) for size, high, step in sizes if size > 1]
    reach = ONE
    while rest:
        extent, stride = min(rest, key=lambda mode: mode[1].bounds()[0])
        if not is_natural(stride - reach):
            return False
        rest.remove((extent, stride))
        reach += stride * (int(extent.bounds()[1]) - 1)
    return True


def _because(what: str, terms: Sequence[Term]) -> str:
    axes = varying(terms)
    where = f"axis {axes[0]}" if len(axes) == 1 else f"axes {' and '.join(map(str, axes))}"
    origins = dict.fromkeys(term.origin for term in terms if varying([term]))
    return f"{what} along {where} ({'; '.join(origins)})"


class _Offer:
    def __init__(self, code: Builder, access: Access) -> None:
        self._code = code
        self._access = access
        self._fine = fine = copies.split_digits(access)
        self._stores = access.value is not None
        self._bodies: list[Body] = []
        self._irregular = varying((*fine.pointer.terms, *fine.mask.terms))
        reasons = []
        if fine.pointer.terms:
            reasons.append(_because("its offsets are irregular", fine.pointer.terms))
        if varying(fine.mask.terms):
            reasons.append(_because("its mask is no box", fine.mask.terms))
        if fine.pointer.which:
            reasons.append("its lanes lie in several buffers")
        self._reason = ", and ".join(reasons)
        self._site = Site(access.op, access.pointer.bases, self._stores, self._facts())

    def _facts(self) -> dict[str, Any]:
        fine = self._fine
        strides = fine.pointer.lanes.strides
        moves = [
            "*" if k in varying(fine.pointer.terms) else spell(s) for k, s in enumerate(strides)
        ]
        mask = "lanes" if varying(fine.mask.terms) else "none" if fine.mask.is_full else "box"
        layout = f"({','.join(map(str, fine.shape or (1,)))}):({','.join(moves or '0')})"
        return {"layout": layout, "mask": mask, "unstructured_because": self._reason or None}

    def build(self, parallel_scatter: bool) -> Site:
        access, code = self._access, self._code
        if access.shape and not access.atomic:
            self._copies()
        self._elements(parallel_scatter)
        types = [value.type for value in self._bodies[0].yields]
        code.add("", types, bodies=self._bodies, kind="choice", effect=True)
        self._site.line = code.body.lines[-1]
        return self._site

    def _reject(self, lowering: str, reason: str, promises: Sequence[str] = ()) -> None:
        self._site.rejections.append(Rejection(self._access.op, lowering, reason, tuple(promises)))

    def _keep(self, body: Body, way: Way) -> None:
        self._bodies.append(body)
        self._site.ways.append(way)

    def _add(self, lowering: str, layout: str, access: Access, move: _Move, note: str = "") -> None:
        code, buffer, instructions = self._code, None, list[Instruction]()
        with code.inside() as body:
            if access.op.results:
                buffer, instructions = copies.allocate(code, access)
            instructions += move(code, access, buffer)
            if buffer is not None:
                loaded = copies.as_tensor(code, buffer)
                body.yields = [code.reshape(loaded, shape_of(access.op.result.type))]
        self._keep(body, Way(lowering, layout, tuple(instructions), note or None))

    def _copies(self) -> None:
        fine = self._fine
        strides = zip(fine.shape, fine.pointer.lanes.strides, strict=True)
        still = [k for k, (size, stride) in enumerate(strides) if size > 1 and stride == 0]
        repeats = [k for k in still if self._stores and k not in self._irregular]
        overlap = f"its lanes coincide along axis {next(iter(repeats), 0)}, and a copy has no order"
        if self._reason or repeats:
            self._reject("strided", self._reason or overlap)
            self._site.facts["unstructured_because"] = self._reason or overlap
        else:
            self._add("strided", "strided", fine, copies.strided)
        long = [axis for axis, size in enumerate(fine.shape) if size > 1]
        axis = next(iter(self._irregular or long), 0)
        obstacle = None
        if len(self._irregular) > 1 or fine.pointer.which:
            obstacle = self._reason
        elif set(repeats) - {axis}:
            obstacle = overlap
        elif self._stores and long and axis != long[0] and not are_distinct(fine):
            obstacle = (
                f"going along axis {axis} first could change which of two equal addresses wins"
            )
        sliced = obstacle or (None if len(long) > 1 else "each slice would be one element")

        def slices(code: Builder, access: Access, buffer: Ref | None) -> list[Instruction]:
            return copies.slices(code, access, buffer, axis)

        if sliced:
            self._reject("slices", sliced)
        else:
            self._add("slices", "slices", fine, slices)
        wraps = [term.source for term in fine.pointer.terms if isinstance(term.source, Wrap)]
        if not wraps:
            return
        if obstacle or len(fine.pointer.terms) > 1 or varying(fine.mask.terms):
            self._reject("wrapped", obstacle or self._reason)
        else:
            self._wrapped(wraps[0], fine.shape[axis], slices if len(long) > 1 else self._ordered)

    def _wrapped(self, wrap: Wrap, size: int, fallback: _Move) -> None:
        conditions = copies.wrap_conditions(wrap, size)
        open_ = [(a, b) for a, b in conditions if not is_natural(a - b)]
        if not open_:
            self._add("wrapped", "wrapped", self._fine, copies.wrapped)
            return
        texts = [f"{spell(a)} >= {spell(b)}" for a, b in open_]
        arguments = [f"%{ref.name}" for ref in self._code.entry.arguments]
        promisable = all(spell(a) in arguments and b.constant is not None for a, b in open_)
        needs = " and ".join(texts)
        self._reject(
            "wrapped", f"it wraps at most once only if {needs}", texts if promisable else ()
        )
        if any(is_natural(b - a - 1) for a, b in open_):
            return

        def guarded(code: Builder, access: Access, buffer: Ref | None) -> list[Instruction]:
            with code.inside() as then:
                instructions = copies.wrapped(code, access, buffer)
            with code.inside() as otherwise:
                # Unpriced, but listed so that `--forbid` sees them.
                instructions += [one._replace(amount=0) for one in fallback(code, access, buffer)]
            test = code.all_of(code.indices.at_least(open_))
            code.add(f"scf.if {test}", bodies=[then, otherwise], kind="if")
            return [Instruction("test"), *instructions]

        note = f"is tested at run time for {needs}, and priced as if that held"
        self._add("guarded-wrapped", "wrapped", self._fine, guarded, note)

    def _per_lane(self, name: str, *tags: str) -> list[Instruction]:
        mask = self._access.mask
        count = math.prod(mask.shape)
        tests = [Instruction("test", amount=count)] if not mask.is_full else []
        return [Instruction(name, tags, count), *tests]

    def _ordered(self, code: Builder, access: Access, buffer: Ref | None) -> list[Instruction]:
        elements.ordered(code, access, buffer)
        if access.atomic:
            return self._per_lane("atomic")
        return self._per_lane("scatter") if self._stores else self._per_lane("gather", "ordered")

    def _elements(self, parallel_scatter: bool) -> None:
        access, code = self._access, self._code
        if access.op.results and not (access.atomic and access.shape):
            name = "atomic" if access.atomic else "gather" if access.shape else "scalar"
            with code.inside() as body:
                body.yields = [elements.gather(code, access)]
            self._keep(body, Way(name, "elements", tuple(self._per_lane(name))))
        elif not access.shape:
            with code.inside() as body:
                elements.ordered(code, access, None)
            self._keep(body, Way("scalar", "elements", tuple(self._per_lane("scalar"))))
        if not access.shape:
            return
        name = "atomic" if access.atomic else "scatter" if self._stores else "gather-loop"
        self._add(name, "elements", access, self._ordered)
        if name != "scatter":
            return
        if not are_distinct(self._fine):
            self._reject("parallel-scatter", "its offsets are not proved distinct")
        elif not parallel_scatter:
            self._reject("parallel-scatter", "it is offered only with --parallel-scatter")
        else:
            with code.inside() as body:
                elements.parallel_scatter(code, access)
            instructions = tuple(self._per_lane("scatter", "parallel"))
            self._keep(body, Way("parallel-scatter", "elements", instructions))
