"""VPTO's aligned, block-strided and indexed accesses."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from planner.check.arith import Action
from planner.check.interpreter import cannot_execute, results_of
from planner.costs.modes import Mode
from planner.ir import Op
from planner.targets.ascend.check import access, cells
from planner.targets.ascend.check.cells import BLOCK, ONE, POISON, REGISTER, Cells
from planner.targets.ascend.check.core import Core, fault
from planner.targets.ascend.check.memory import Pointer
from planner.targets.ascend.check.numbers import Array, element_of
from planner.targets.ascend.check.predicates import active
from planner.targets.ascend.check.syntax import defines, require_masks
from planner.targets.ascend.read.vpto import MASK_WIDTHS, mnemonic
from planner.targets.ascend.read.words import mode, mode_word

_BYTE = np.arange(REGISTER)
_BLOCKS = REGISTER // BLOCK
_ZERO = -1


class _Load(NamedTuple):
    """Each byte of each register comes from `sources[register][byte]` in memory, or is zero."""

    alignment: int
    footprint: int
    sources: tuple[Array, ...]


def _by_element(width: int, elements: Array) -> Array:
    return access.byte_offsets(elements * width, width).ravel()


def _load_modes() -> tuple[dict[str, _Load], dict[str, _Load]]:
    single = {
        "NORM": _Load(BLOCK, REGISTER, (_BYTE,)),
        "BRC_BLK": _Load(BLOCK, BLOCK, (_BYTE % BLOCK,)),
        "UNPK4": _Load(BLOCK, 64, (np.where(_BYTE % 4, _ZERO, _BYTE // 4),)),
    }
    block_pairs = tuple(_by_element(BLOCK, 2 * np.arange(_BLOCKS) + odd) for odd in (0, 1))
    double = {"BDINTLV": _Load(BLOCK, 512, block_pairs)}
    for name, width in MASK_WIDTHS.items():
        suffix, lane = name.upper(), np.arange(REGISTER // width)
        doubled = _by_element(width, lane // 2)
        even, odd = (_by_element(width, 2 * lane + first) for first in (0, 1))
        single[f"BRC_{suffix}"] = _Load(width, width, (_BYTE % width,))
        single[f"UNPK_{suffix}"] = _Load(
            BLOCK, 128, (np.where(_BYTE // width % 2, _ZERO, doubled),)
        )
        double[f"DINTLV_{suffix}"] = _Load(BLOCK, 512, (even, odd))
        if width > 1:
            spread = _by_element(width, lane * width // BLOCK)
            single[f"E2B_{suffix}"] = _Load(_BLOCKS * width, _BLOCKS * width, (spread,))
        if width < 4:
            single[f"US_{suffix}"] = _Load(BLOCK, 128, (doubled,))
            single[f"DS_{suffix}"] = _Load(BLOCK, 512, (even,))
    return single, double


_SINGLE_LOADS, _DOUBLE_LOADS = _load_modes()
# By mode: the bytes of a register's lane, and how many of them are stored.
_STORES = {"PK_B16": (2, 1), "PK_B32": (4, 2), "PK_B64": (8, 4), "PK4_B32": (4, 1)} | {
    f"{stem}_{name.upper()}": (width, width)
    for stem in ("NORM", "1PT")
    for name, width in MASK_WIDTHS.items()
}
_INTERLEAVES = {f"INTLV_{name.upper()}": width for name, width in MASK_WIDTHS.items()}


def _finish(op: Op, results: list[Any], moved: Pointer) -> Any:
    """A post-update form also gives the pointer, moved on."""
    return results_of(op, [*results, moved][: len(op.results)])


def _novel_mode(core: Core, op: Op, kind: str) -> Mode | None:
    """The op's mode, if the code's machine has it otherwise than A5."""
    found = core.novelties.modes.get(f"{kind}.{mode_word(op, 'dist') or 'NORM'}")
    registers = 2 if op.name.endswith("x2") else 1
    if found is not None and len(found.elements) != registers:
        raise fault(op, f"moves {registers} registers, and its mode {len(found.elements)}")
    return found


def _novel_load(novel: Mode) -> _Load:
    width, sources = novel.width or 1, []
    for elements in novel.elements:
        data = _by_element(width, np.array(elements)).reshape(-1, width)
        zeros = np.full((len(data), width * (novel.spread - 1)), _ZERO)
        sources.append(np.hstack([data, zeros]).ravel())
    return _Load(novel.alignment, novel.footprint or novel.reach, tuple(sources))


def _novel_store(core: Core, op: Op, novel: Mode) -> Action:
    width = novel.width or element_of(op.operands[0].type).width
    lane = width * novel.spread
    every_lane = (range(REGISTER // width),)
    starts = np.concatenate(novel.elements if novel.width else every_lane) * width
    count = len(starts) // len(novel.elements)
    if novel.masked:
        require_masks(op, min(lane, 4))

    def step(*operands: Any) -> Pointer | None:
        *registers, base, offset, predicate = operands
        moved = base.plus(offset)
        pointer = base if op.results else moved
        core.require_aligned(op, pointer, novel.alignment)
        data = np.vstack([each.reshape(-1, lane)[:count, :width] for each in registers])
        mask = active(predicate, lane)[:count] if novel.masked else np.full((len(data), 1), ONE)
        access.write_lanes(core, op, pointer, starts, data, mask, ordered=False)
        return moved if op.results else None

    return step


@defines("vlds", "p n -> v p?")
@defines("vldsx2", "p n -> v v p?")
def _load(core: Core, op: Op) -> Action:
    modes = _SINGLE_LOADS if op.name == "pto.vlds" else _DOUBLE_LOADS
    if novel := _novel_mode(core, op, "loads"):
        alignment, footprint, sources = _novel_load(novel)
    elif (mode_word(op, "dist") or "").startswith("SPLT"):
        raise cannot_execute(op, "in a SPLT mode, which no manual defines")
    else:
        alignment, footprint, sources = modes[mode(op, "dist", modes, "NORM")]
    updates = len(op.results) > len(sources)

    def step(base: Pointer, offset: int) -> Any:
        moved = base.plus(offset)
        pointer = base if updates else moved
        core.require_aligned(op, pointer, alignment)
        data = np.append(core.read(op, pointer, footprint, ordered=False), cells.ZERO)
        return _finish(op, [data[source] for source in sources], moved)

    return step


@defines("vsts", "v p n m -> p?")
def _store(core: Core, op: Op) -> Action:
    if novel := _novel_mode(core, op, "stores"):
        return _novel_store(core, op, novel)
    dist = mode(op, "dist", _STORES, f"NORM_B{8 * element_of(op.operands[0].type).width}")
    (width, kept), one_point = _STORES[dist], dist.startswith("1PT")
    if not one_point:
        require_masks(op, min(width, 4))

    def step(register: Cells, base: Pointer, offset: int, predicate: Cells) -> Pointer:
        moved = base.plus(offset)
        pointer = base if op.results else moved
        lanes = register.reshape(-1, width)[:, :kept]
        core.require_aligned(op, pointer, width if one_point else BLOCK)
        if one_point:
            core.write(op, pointer, width, lanes[0], ordered=False)
        else:
            access.write_dense(core, op, pointer, lanes, active(predicate, width), ordered=False)
        return moved

    return step


@defines("vstsx2", "v v p n m ->")
def _store_pair(core: Core, op: Op) -> Action:
    if novel := _novel_mode(core, op, "stores"):
        return _novel_store(core, op, novel)
    width = _INTERLEAVES[mode(op, "dist", _INTERLEAVES)]

    def step(low: Cells, high: Cells, base: Pointer, offset: int, ignored: Cells) -> None:
        core.require_aligned(op, base.plus(offset))
        data = cells.interleave(low.reshape(-1, width), high.reshape(-1, width))
        core.write(op, base.plus(offset), data.size, data, ordered=False)

    return step


def _block_mask(lanes: Cells) -> Cells:
    """A block is active if any of its lanes is."""
    rows = lanes.reshape(_BLOCKS, -1)
    return np.where((rows == 1).any(axis=1, keepdims=True), ONE, cells.lane_poison(rows))


@defines("vsldb", "p n n m -> v p?")
@defines("vsstb", "v p n n m -> p?")
def _blocks(core: Core, op: Op) -> Action:
    loads = op.name == "pto.vsldb"
    width = element_of((op.result if loads else op.operands[0]).type).width
    updates = len(op.results) > loads
    require_masks(op, width)
    alignment = core.novelties.numbers.get(f"{mnemonic(op)}_alignment", BLOCK)

    def step(*operands: Any) -> Any:
        *register, base, stride, first, predicate = operands
        moved = base.plus_bytes(first % 65536 * BLOCK)
        pointer, starts = base if updates else moved, np.arange(_BLOCKS) * (stride % 65536) * BLOCK
        lanes = active(predicate, width)
        mask = _block_mask(lanes)
        core.require_aligned(op, pointer, alignment)
        if loads:
            data = access.read_lanes(core, op, pointer, starts, BLOCK, mask, ordered=False)
            # The manuals disagree on whether any lane but the first turns a block on.
            is_disputed = (mask == ONE) & (lanes[:: BLOCK // width] == 0)
            return _finish(op, [np.where(is_disputed, data | cells.POISON, data)], moved)
        if (lanes != mask.repeat(BLOCK // width, axis=0)).any():
            problem = "has a partly active block, and the manuals disagree on what it then writes"
            core.warn(op, problem, "it is simulated lane by lane; store whole blocks only")
        starts = (starts[:, None] + np.arange(0, BLOCK, width)).ravel()
        data = register[0].reshape(-1, width)
        access.write_lanes(core, op, pointer, starts, data, lanes, ordered=False)
        return moved

    return step


def _index_width(op: Op, indices: int, width: int) -> int:
    """Indices have 16 bits for 8- and 16-bit data, and 32 bits for 32-bit data."""
    element = element_of(op.operands[indices].type)
    if op.name == "pto.vgather2_bc" and width < 4:
        raise cannot_execute(op, "on data narrower than 32 bits, which no manual defines")
    if element.is_float or element.width != max(width, 2):
        raise fault(op, f"needs indices of {8 * max(width, 2)} bits, not {element}")
    return element.width


@defines("vgather2 vgather2_bc", "p v m -> v")
def _gather(core: Core, op: Op) -> Action:
    width = element_of(op.operands[0].type).width
    lane = _index_width(op, 1, width)
    require_masks(op, lane)

    def step(base: Pointer, indices: Cells, predicate: Cells) -> Cells:
        core.require_aligned(op, base)
        mask = active(predicate, lane)
        starts = access.indices_of(op, indices.reshape(-1, lane), mask) * width
        data = access.read_lanes(core, op, base, starts, width, mask, ordered=False)
        return data if width == lane else np.hstack([data, np.zeros_like(data)])

    return step


@defines("vgatherb", "p v m -> v")
def _gather_blocks(core: Core, op: Op) -> Action:
    require_masks(op, 4)

    def step(base: Pointer, indices: Cells, predicate: Cells) -> Cells:
        mask = active(predicate, 4)[:_BLOCKS]
        starts = access.indices_of(op, indices.reshape(-1, 4)[:_BLOCKS], mask)
        for start in (0, *starts[cells.may_be_on(mask)]):
            core.require_aligned(op, base.plus_bytes(int(start)))
        return access.read_lanes(core, op, base, starts, BLOCK, mask, ordered=False)

    return step


@defines("vscatter", "v p v m ->")
def _scatter(core: Core, op: Op) -> Action:
    width = element_of(op.operands[0].type).width
    lane = _index_width(op, 2, width)
    if width == lane:  # Bytes obey bit 2i, which b8 and b16 both name.
        require_masks(op, lane)

    def step(register: Cells, base: Pointer, indices: Cells, predicate: Cells) -> None:
        core.require_aligned(op, base)
        mask, data = active(predicate, lane), register.reshape(-1, lane)[:, :width]
        starts = access.indices_of(op, indices.reshape(-1, lane), mask) * width
        access.write_lanes(core, op, base, starts, data, mask, ordered=False)

    return step


@defines("plds", "p n -> m p?")
def _load_predicate(core: Core, op: Op) -> Action:
    footprints = {"NORM": BLOCK, "US": BLOCK // 2, "DS": 2 * BLOCK}
    size = footprints[mode(op, "dist", footprints)]

    def step(base: Pointer, offset: int) -> Any:
        moved = base.plus_bytes(offset)
        pointer = base if len(op.results) > 1 else moved
        core.require_aligned(op, pointer, min(size, BLOCK))
        data = core.read(op, pointer, size, ordered=False)
        bits = np.unpackbits(cells.to_bytes(data), bitorder="little") | (data & POISON).repeat(8)
        return _finish(op, [bits[_BYTE * size // BLOCK]], moved)

    return step


@defines("psts", "m p n -> p?")
def _store_predicate(core: Core, op: Op) -> Action:
    every = 2 if mode(op, "dist", ("NORM", "PK")) == "PK" else 1

    def step(predicate: Cells, base: Pointer, offset: int) -> Pointer:
        moved = base.plus_bytes(offset)
        pointer, bits = base if op.results else moved, predicate[::every].reshape(-1, 8)
        core.require_aligned(op, pointer, len(bits))
        data = np.packbits(bits & ONE, axis=1, bitorder="little") | cells.lane_poison(bits)
        core.write(op, pointer, data.size, data, ordered=False)
        return moved

    return step
