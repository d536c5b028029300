"""VPTO's predicates: one bit for each byte of a register, of which a lane obeys its first."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from planner.check.arith import Action, wrap
from planner.errors import InputError
from planner.ir import Op
from planner.targets.ascend.check import cells
from planner.targets.ascend.check.cells import REGISTER, Cells
from planner.targets.ascend.check.core import Core
from planner.targets.ascend.check.numbers import Array
from planner.targets.ascend.check.syntax import defines, require_masks
from planner.targets.ascend.read.vpto import MASK_WIDTHS, mask_width, mnemonic
from planner.targets.ascend.read.words import mode

HALVES = ("LOWER", "HIGHER")
_PATTERNS: dict[str, Callable[[Array], Any]] = {
    "PAT_ALL": lambda lane: lane >= 0,
    "PAT_ALLF": lambda lane: lane < 0,
    "PAT_M3": lambda lane: lane % 3 == 0,
    "PAT_M4": lambda lane: lane % 4 == 0,
    "PAT_H": lambda lane: lane < len(lane) // 2,
    "PAT_Q": lambda lane: lane < len(lane) // 4,
    **{f"PAT_VL{n}": np.int64(n).__gt__ for n in (1, 2, 3, 4, 8, 16, 32, 64, 128)},
}


def active(predicate: Cells, width: int) -> Cells:
    """A predicate as a mask of lanes."""
    return predicate.reshape(-1, width)[:, :1]


def predicate_of(mask: Any) -> Cells:
    """The inverse: only the first bit of each lane is set."""
    bits = np.zeros((len(mask), REGISTER // len(mask)), np.uint32)
    bits[:, 0] = np.ravel(mask)
    return bits.ravel()


def _at_every_width(*names: str) -> str:
    return " ".join(f"{name}_{suffix}" for name in names for suffix in MASK_WIDTHS)


def _lanes(op: Op) -> Array:
    width = MASK_WIDTHS[op.name.rpartition("_")[2]]
    require_masks(op, width)
    return np.arange(REGISTER // width)


@defines(_at_every_width("pset", "pge"), "-> m")
def _pattern(core: Core, op: Op) -> Action:
    predicate = predicate_of(_PATTERNS[mode(op, "pattern", _PATTERNS)](_lanes(op)))
    return lambda: predicate


@defines(_at_every_width("plt"), "n -> m n")
def _prefix(core: Core, op: Op) -> Action:
    lanes = _lanes(op)

    def step(count: int) -> tuple[Cells, int]:
        count %= 1 << 32
        return predicate_of(lanes < count), wrap(max(count - len(lanes), 0), 32, signed=True)

    return step


@defines(_at_every_width("pltm"), "n n -> m")
def _prefix_of_trip(core: Core, op: Op) -> Action:
    lanes = _lanes(op)
    return lambda trip, count: predicate_of(lanes + trip % 65536 * len(lanes) < count % (1 << 32))


@defines("pand por pxor", "m m m -> m")
@defines("pnot", "m m -> m")
def _logic(core: Core, op: Op) -> Action:
    require_masks(op, mask_width(op.result))
    return lambda *bits: cells.select(bits[-1], cells.logic(mnemonic(op)[1:], *bits[:-1]))


@defines("psel", "m m m -> m")
def _choose(core: Core, op: Op) -> Action:
    require_masks(op, mask_width(op.result))
    return lambda on, off, choice: cells.select(choice, on, off)


def shuffle_pair(op: Op, width: int) -> Action:
    """`intlv` and `dintlv`, for registers and predicates alike."""

    def step(a: Cells, b: Cells) -> tuple[Cells, Cells]:
        if "dintlv" in op.name:
            pairs = np.concatenate([a, b], axis=None).reshape(-1, 2, width)
            return pairs[:, 0].ravel(), pairs[:, 1].ravel()
        merged = cells.interleave(a.reshape(-1, width), b.reshape(-1, width)).ravel()
        return merged[:REGISTER], merged[REGISTER:]

    return step


@defines(_at_every_width("pintlv", "pdintlv"), "m m -> m m")
def _interleave(core: Core, op: Op) -> Action:
    return shuffle_pair(op, REGISTER // len(_lanes(op)))


@defines("ppack punpack", "m -> m")
def _resize(core: Core, op: Op) -> Action:
    half, packs = HALVES.index(mode(op, "part", HALVES)), op.name == "pto.ppack"
    before, after = mask_width(op.operands[0]), mask_width(op.result)
    if after not in (before, before // 2 if packs else before * 2):
        raise InputError(f"{op.name} cannot turn b{8 * before} into b{8 * after}", op.location)

    def step(bits: Cells) -> Cells:
        if not packs:
            return predicate_of(bits.reshape(2, -1)[half])
        result = np.zeros((2, REGISTER // 2), np.uint32)
        result[half] = bits[::2]
        return result.ravel()

    return step


@defines("pbitcast", "m -> m")
@defines("vbitcast", "v -> v")
def _bitcast(core: Core, op: Op) -> Action:
    return lambda value: value
