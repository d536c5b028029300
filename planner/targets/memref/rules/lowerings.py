"""The legal lowerings of one access, and why the others are not.

Each rule of `_RULES` yields a `Lowering`, a `Rejection`, or nothing where it has no bearing.
Every lowering leaves the same memory: where lanes of a store coincide, the last in row-major order
wins.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from planner.algebra.integers import Integer
from planner.algebra.proofs import is_natural
from planner.algebra.unknowns import spell
from planner.costs import Instruction
from planner.ir import Op, Value
from planner.ir.dialects import scf
from planner.ir.dialects.triton import lanes_of
from planner.targets.base import Options, Rejection
from planner.targets.memref.facts.accesses import Access, Structure, bytes_of
from planner.targets.memref.facts.patterns import Wrap, varying
from planner.targets.memref.rules import copies, elements, in_place
from planner.targets.memref.rules.fusion import Fusion
from planner.targets.memref.rules.steps import CHOICE, Buffers, Lowering, Path, Read, Step
from planner.targets.memref.rules.tensor_builder import TensorBuilder

_Offers = Iterator[Lowering | Rejection]
_Move = Callable[[TensorBuilder, Access, Value | None], list[Instruction]]
"""Moves an access's lanes, for a load into the given buffer, and gives the price of that."""


class _Request(NamedTuple):
    """`fusion` is that of a store, and `is_only_read` says if a view will do for a load."""

    code: TensorBuilder
    structure: Structure
    options: Options
    fusion: Fusion | None
    is_only_read: bool


def offer(
    code: TensorBuilder,
    access: Access,
    source: Op,
    options: Options,
    fusion: Fusion | None,
    is_only_read: bool,
) -> Step:
    """Adds the choice among all the legal lowerings. `source` is the op as the user wrote it."""
    structure = Structure(access)
    request = _Request(code, structure, options, fusion, is_only_read)
    offers = [one for rule in _RULES for one in rule(request)]
    lowerings = tuple(one for one in offers if isinstance(one, Lowering))
    if fusion and fusion.ops and structure.row_layout:
        lowerings = tuple(_after_computing(one, fusion) for one in lowerings)
    regions = [lowering.region for lowering in lowerings]
    types = [value.type for value in scf.yielded(regions[0].entry)]
    return Step(
        op=source,
        choice=code.op(CHOICE, (), types, regions=regions),
        lowerings=lowerings,
        rejections=tuple(one._replace(op=source) for one in offers if isinstance(one, Rejection)),
        bases=access.pointer.bases,
        writes=access.writes,
        layout=structure.layout,
        mask=structure.mask_kind,
        unstructured_because=structure.copy_obstacle,
    )


def _after_computing(lowering: Lowering, fusion: Fusion) -> Lowering:
    """Where a store could be direct and is not, each op that would fuse fills a local buffer."""
    if lowering.path is Path.DIRECT:
        return lowering
    types = (op.result.type for op in fusion.ops)
    count = sum(math.prod(lanes_of(type_)) * bytes_of(type_.scalar) for type_ in types)
    passes = Instruction("byte", ("computed",), count)
    return replace(lowering, instructions=(*lowering.instructions, passes))


def _moving(
    code: TensorBuilder,
    name: str,
    layout: str,
    access: Access,
    move: _Move,
    full_blocks: bool = False,
) -> Lowering:
    """A store goes straight to memory. Whatever has a result fills a local buffer."""
    with code.inside() as body:
        buffer = copies.allocate(code, access.shape, access.element) if access.op.results else None

        if full_blocks:
            instructions = _if_full(code, access, lambda lanes: move(code, lanes, buffer))
        else:
            instructions = [*copies.pad(code, access, buffer), *move(code, access, buffer)]
        if buffer is not None:
            loaded = copies.as_tensor(code, buffer)
            code.yields([code.reshape(loaded, lanes_of(access.op.result.type))])
    return Lowering(name, layout, body.region(), tuple(instructions), full_blocks=full_blocks)


def _may_be_full(access: Access) -> bool:
    """Whether it is worth asking at run time."""
    mask = access.mask
    if mask.is_full or varying(mask.terms):
        return False
    is_cut_below = any(is_natural(low - 1) for low in mask.lows)
    is_cut_above = any(is_natural(n - h - 1) for n, h in zip(mask.shape, mask.highs, strict=True))
    return not (is_cut_below or is_cut_above)


def _if_full(
    code: TensorBuilder, access: Access, build: Callable[[Access], list[Instruction]]
) -> list[Instruction]:
    """Most blocks of most launches are full, so the price is that of a full one."""
    test = code.is_full(access.mask)
    assert test is not None
    with code.inside() as full:
        instructions = build(access.unmasked)
    with code.inside() as ragged:
        fallback = build(access)
    code.branch(test, full, ragged)
    return [Instruction("guard"), *instructions, *copies.unpriced(fallback, instructions)]


def _strided(request: _Request) -> _Offers:
    code, structure = request.code, request.structure
    if not structure.can_copy:
        return
    if obstacle := structure.copy_obstacle:
        yield Rejection(structure.access.op, "strided", obstacle)
        return
    yield _moving(code, "strided", "strided", structure.nested, copies.strided)
    if _may_be_full(structure.nested):
        yield _moving(code, "strided", "strided", structure.nested, copies.padded, True)


def _slices(request: _Request) -> _Offers:
    code, structure = request.code, request.structure
    axis = structure.slice_axis
    if not structure.can_copy:
        return
    if obstacle := structure.slice_obstacle:
        yield Rejection(structure.access.op, "slices", obstacle)
    elif structure.run > 1:
        by_runs = partial(copies.run_by_run, axis=axis, run=structure.run)
        yield _moving(code, "slices", "slices", structure.nested, by_runs)
    elif len(structure.long_axes) < 2:
        yield Rejection(structure.access.op, "slices", "each slice would be one element")
    else:
        yield _moving(code, "slices", "slices", structure.nested, partial(copies.slices, axis=axis))


def _view(request: _Request) -> _Offers:
    code, access = request.code, request.structure.access
    if access.writes or request.structure.row_layout != "strided" or not request.is_only_read:
        return
    is_contiguous = access.pointer.lanes.strides[access.inner_axis] == 1
    if not is_contiguous or not (access.mask.is_full or _may_be_full(access)):
        return
    with code.inside() as body:
        instructions = in_place.view(code, access)
    lowering = Lowering("strided", "strided", body.region(), tuple(instructions), Buffers.UNWRITTEN)
    yield replace(lowering, path=Path.VIEW, full_blocks=not access.mask.is_full)


def _in_place(request: _Request) -> _Offers:
    """Its region is left unused, because the stores that read it have loads of their own."""
    code, access, layout = request.code, request.structure.access, request.structure.row_layout
    if access.writes or layout is None:
        return
    with code.inside() as body:
        code.yields([elements.gather(code, access)])
    instructions = in_place.price(code, access, "inplace")
    yield Lowering(
        layout, layout, body.region(), instructions, Buffers.UNWRITTEN, path=Path.IN_PLACE
    )


def _direct(request: _Request) -> _Offers:
    code, structure, fusion = request.code, request.structure, request.fusion
    access, layout = structure.access, structure.row_layout
    if fusion is None or layout is None or not (fusion.ops or fusion.loads):
        return
    if layout == "strided" and structure.copy_obstacle:
        layout = "slices"
    for full_blocks in (False, True) if _may_be_full(access) else (False,):
        reads: list[Read] = []
        store = partial(in_place.direct, code, fusion=fusion, reads=reads)
        with code.inside() as body:
            instructions = _if_full(code, access, store) if full_blocks else store(access)
        lowering = Lowering(layout, layout, body.region(), tuple(instructions), path=Path.DIRECT)
        yield replace(lowering, full_blocks=full_blocks, reads=tuple(reads))


def _wrapped(request: _Request) -> _Offers:
    code, structure = request.code, request.structure
    access = structure.nested
    wraps = [term.source for term in access.pointer.terms if isinstance(term.source, Wrap)]
    if not (wraps and structure.can_copy):
        return
    obstacle = structure.slice_obstacle
    if obstacle is None and (len(access.pointer.terms) > 1 or varying(access.mask.terms)):
        obstacle = structure.irregularity
    if obstacle:
        yield Rejection(access.op, "wrapped", obstacle)
        return
    conditions = copies.wrap_conditions(wraps[0], access.shape[structure.slice_axis])
    unproved = [(a, b) for a, b in conditions if not is_natural(a - b)]
    if not unproved:
        yield _moving(code, "wrapped", "wrapped", access, copies.wrapped)
        return
    texts = tuple(f"{spell(a)} >= {spell(b)}" for a, b in unproved)
    arguments = [f"%{argument.name}" for argument in code.entry.arguments]
    can_promise = all(spell(a) in arguments and b.constant is not None for a, b in unproved)
    needs = " and ".join(texts)
    reason = f"it wraps at most once only if {needs}"
    yield Rejection(access.op, "wrapped", reason, texts if can_promise else ())
    if not any(is_natural(b - a - 1) for a, b in unproved):
        guarded = _moving(code, "guarded-wrapped", "wrapped", access, _guarded(structure, unproved))
        yield replace(
            guarded, note=f"is tested at run time for {needs}, and priced as if that held"
        )


def _guarded(structure: Structure, conditions: Sequence[tuple[Integer, Integer]]) -> _Move:
    """The wrapped pair if each `a >= b` holds, and else a lowering that is always right."""

    def move(code: TensorBuilder, access: Access, buffer: Value | None) -> list[Instruction]:
        with code.inside() as then:
            instructions = copies.wrapped(code, access, buffer)
        with code.inside() as otherwise:
            if len(structure.long_axes) > 1:
                fallback = copies.slices(code, access, buffer, structure.slice_axis)
            else:
                fallback = _ordered(code, access, buffer)
        test = code.all_of(code.indices.at_least(conditions))
        assert test is not None
        code.branch(test, then, otherwise)
        return [Instruction("test"), *instructions, *copies.unpriced(fallback)]

    return move


def _per_lane(access: Access, name: str, *tags: str) -> tuple[Instruction, ...]:
    count = math.prod(access.shape)
    if access.mask.is_full:
        return (Instruction(name, tags, count),)
    return Instruction(name, tags, count), Instruction("test", amount=count)


def _ordered(code: TensorBuilder, access: Access, buffer: Value | None) -> list[Instruction]:
    elements.ordered(code, access, buffer)
    if access.atomic:
        return [*_per_lane(access, "atomic")]
    if access.writes:
        return [*_per_lane(access, "scatter")]
    return [*_per_lane(access, "gather", "ordered")]


def _scalar(request: _Request) -> _Offers:
    code, access = request.code, request.structure.access
    if access.shape:
        return
    with code.inside() as body:
        if access.op.results:
            code.yields([elements.gather(code, access)])
        else:
            elements.ordered(code, access, None)
    name = "atomic" if access.atomic else "scalar"
    yield Lowering(name, "elements", body.region(), _per_lane(access, name))


def _gather(request: _Request) -> _Offers:
    code, access = request.code, request.structure.access
    if not access.shape or access.writes:
        return
    with code.inside() as body:
        code.yields([elements.gather(code, access)])
    instructions = _per_lane(access, "gather")
    yield Lowering("gather", "elements", body.region(), instructions, Buffers.UNWRITTEN)
    loop = _moving(code, "gather-loop", "elements", access, _ordered)
    yield replace(loop, buffers=Buffers.WRITTEN)


def _scatter(request: _Request) -> _Offers:
    code, access = request.code, request.structure.access
    if access.shape and access.writes:
        yield _moving(code, "atomic" if access.atomic else "scatter", "elements", access, _ordered)


def _parallel_scatter(request: _Request) -> _Offers:
    code, structure, options = request.code, request.structure, request.options
    access, name = structure.access, "parallel-scatter"
    if not (access.writes and structure.can_copy):
        return
    if not structure.has_distinct_lanes:
        yield Rejection(access.op, name, "its offsets are not proved distinct")
    elif not options.parallel_scatter:
        yield Rejection(access.op, name, "it is offered only with --parallel-scatter")
    else:
        with code.inside() as body:
            elements.parallel_scatter(code, access)
        yield Lowering(name, "elements", body.region(), _per_lane(access, "scatter", "parallel"))


_RULES = (
    *(_strided, _slices, _wrapped, _view, _in_place, _direct),
    *(_scalar, _gather, _scatter, _parallel_scatter),
)
