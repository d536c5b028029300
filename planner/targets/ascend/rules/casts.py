"""Casts between element types, each one `vcvt` for a register.

A widening `vcvt` reads every second or fourth lane of a register, and a narrowing one writes them.
So a frame here is a layout of the narrow side, and each of its parts is one wide register.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from planner.errors import Notice
from planner.targets.ascend.facts.data import Datum, Known, joint_classes
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.machine import integer, is_integer, unsigned, width_of
from planner.targets.ascend.hardware.trees import Ref
from planner.targets.ascend.layouts.lanes import (
    CACHED,
    UNDEFINED,
    Layout,
    deinterleavings,
    dense,
    registers_for,
    tidy,
)
from planner.targets.ascend.rules.folding import as_numbers, known_registers
from planner.targets.ascend.rules.program import VectorProgram
from planner.targets.ascend.rules.steps import Lowering, Needs, Reader, Seed, Step

Converter = Callable[[Sequence[Ref], str], Ref]
"""Builds one `vcvt` from the operands' registers and the part."""

_FP8 = ("f8E4M3FN", "f8E5M2")
_FP4 = ("!pto.f4E2M1x2", "!pto.f4E1M2x2")


class Modes(NamedTuple):
    """Whether a `vcvt` takes a rounding mode, and a saturation mode."""

    rounds: bool
    saturates: bool


# The conversions that the hardware has: the result types of each source type.
_PAIRS = {
    Modes(rounds=False, saturates=False): {
        **dict.fromkeys(("f16", "bf16", *_FP8, "!pto.hif8"), ("f32",)),
        **dict.fromkeys(_FP4, ("!pto.bf16x2",)),
        "ui8": ("ui16", "ui32", "f16"),
        "si8": ("si16", "si32", "f16"),
        "ui16": ("ui32",),
        "si16": ("si32", "f32"),
    },
    Modes(rounds=True, saturates=False): {
        "f16": ("si32",),
        "si16": ("f16",),
        "si32": ("f32",),
        "!pto.bf16x2": _FP4,
    },
    Modes(rounds=False, saturates=True): {
        **dict.fromkeys(("ui16", "si16"), ("ui8",)),
        **dict.fromkeys(("ui32", "si32"), ("ui8", "ui16", "si16")),
    },
    Modes(rounds=True, saturates=True): {
        "f32": ("f16", "bf16", "si16", "si32", *_FP8, "!pto.hif8"),
        "f16": ("si16", "si8", "ui8", "!pto.hif8"),
        "bf16": ("f16", "si32"),
    },
}


def hardware_modes(source: str, result: str) -> Modes | None:
    """None if no `vcvt` connects the two."""
    return next((m for m, pairs in _PAIRS.items() if result in pairs.get(source, ())), None)


@lru_cache(CACHED)
def _parts(narrow: Layout, ratio: int) -> tuple[Layout, tuple[tuple[int, int], ...]]:
    """The wide registers, and the narrow register and part that each is."""
    origins = [(row, part) for row in range(len(narrow)) for part in range(ratio)]
    origins = [(row, part) for row, part in origins if (narrow.rows[row, part::ratio] >= 0).any()]
    rows = np.array([narrow.rows[row, part::ratio] for row, part in origins])
    return Layout(rows, narrow.width * ratio), tuple(origins)


@lru_cache(CACHED)
def _mergers(wide: Layout, ratio: int) -> tuple[Layout, ...]:
    """The narrow layouts whose parts are these registers: apart, or woven into ascending order."""
    found, count = [], len(wide)
    # `together` wide registers make one narrow one, and stand `apart` rows from each other.
    for together, apart in ((1, 1), (2, 1), (2, 2), (4, 1), (4, 2)):
        if together > ratio or count % (together * apart):
            continue
        groups = wide.rows.reshape(-1, together, apart, wide.rows.shape[1])
        woven = np.full((len(groups), apart, wide.rows.shape[1], ratio), UNDEFINED)
        woven[..., :: ratio // together] = groups.transpose(0, 2, 3, 1)
        rows = woven.reshape(count // together, -1)
        if together == 1 or all((np.diff(row[row >= 0]) > 0).all() for row in rows):
            found.append(tidy(rows, wide.width // ratio))
    return tuple(found)


class Cast(Step):
    """A cast that `keeps_bits` is free wherever each wide lane already holds the right bytes."""

    def __init__(
        self,
        program: VectorProgram,
        result: Datum,
        operands: Sequence[Datum],
        converter: Converter,
        *,
        keeps_bits: bool = False,
    ) -> None:
        super().__init__(program.op, [result], [Reader(d, result.first) for d in operands])
        self._converter = converter
        self._keeps_bits = keeps_bits
        self._narrow, self._wide = sorted((operands[0].width, result.width))
        self._ratio = self._wide // self._narrow
        self._widens = result.width > self._narrow

    def gives_reduction(self) -> bool:
        return self._keeps_bits and super().gives_reduction()

    def seeds(self) -> Iterator[Seed]:
        result = self.results[0]
        plain = result.holding(dense(result.lanes, self._wide))
        yield Seed(_mergers(plain, self._ratio)[0], plain=True)
        # A cast to twice the width deals lanes out to two parts, and one to four times to four.
        for layout in deinterleavings(result.lanes, self._wide, most_parts=self._ratio):
            yield from map(Seed, _mergers(result.holding(layout), self._ratio))
        if result.count < result.lanes:
            yield Seed(_mergers(dense(result.count, self._wide), self._ratio)[0], spreads=False)

    def frames(self, datum: Datum, layout: Layout) -> Iterator[Layout]:
        if datum.is_mask and layout.width != self.operands[0].width:
            return
        least = registers_for(self.results[0].count, self._wide)
        for frame in super().frames(datum, layout):
            if layout.width > self._narrow:
                yield from _mergers(frame, self._ratio)
            elif frame.width == self._narrow:
                wide = _parts(frame, self._ratio)[0].canonical[0]
                if len(wide) <= max(least, len(frame)):  # Else the registers would be half empty.
                    yield frame

    def kind(self) -> Hashable:
        if self.results[0].known is not None:
            return None
        return self._converter, self._keeps_bits, self._narrow, self._wide

    def lowerings(self, frame: Layout) -> Iterator[Lowering]:
        result = self.results[0]
        wide, origins = _parts(frame, self._ratio)
        apart = all(part == 0 for _, part in origins)
        if self._widens or self._ratio == 1:
            needs = Needs()
            rows = list(zip(*(reader.read(frame, needs) for reader in self.readers), strict=True))
            registers = [self._convert(rows[row], part) for row, part in origins]
            yield self.lowering("convert", needs, wide, registers)
            if self._keeps_bits and apart and not self.readers[0].datum.generated:
                needs = Needs()
                registers = self.readers[0].read(frame, needs, zeros=self._ratio)
                yield self.lowering("zeros in place", needs, wide, registers)
        else:
            yield self._narrowed(frame, wide, origins, apart)
        if result.known is not None:
            layout = wide.canonical[0] if self._widens else frame
            built = known_registers(result, result.known, layout)
            yield self.lowering("constant lanes", Needs(), layout, built)

    def _convert(self, operands: Sequence[Ref], part: int) -> Ref:
        name = isa.part_name(part, self._ratio) if self._ratio > 1 else ""
        return self._converter(operands, name)

    def _narrowed(
        self, frame: Layout, wide: Layout, origins: Sequence[tuple[int, int]], apart: bool
    ) -> Lowering:
        needs = Needs()
        operands = [reader.read(wide, needs) for reader in self.readers]
        if self._keeps_bits and apart:
            return self.lowering("low bits in place", needs, frame, operands[0])
        sources = zip(*operands, strict=True)
        pieces: list[list[Ref]] = [[] for _ in range(len(frame))]
        living = self.results[0].living(wide).occupied
        for (row, part), source, used in zip(origins, sources, living, strict=True):
            if used:
                pieces[row].append(self._convert(source, part))
        element = unsigned(self._narrow)
        registers = [
            isa.balanced(lambda a, b: isa.binary("vor", element, a, b), parts) if parts else None
            for parts in pieces
        ]
        name = "convert" if apart else "convert and merge"
        return self.lowering(name, needs, frame, registers, zeros=self._ratio if apart else 1)


def converted(
    program: VectorProgram,
    datum: Datum,
    result: str,
    *,
    signed: bool = False,
    rounding: str = "R",
    saturate: bool = False,
    mask: Datum | None = None,
) -> Datum:
    """`result` and the source are types that one `vcvt` connects, or both are integers."""
    source, known = datum.element or "", None
    source = integer(datum.width, signed) if is_integer(source) else source
    spelled, keeps_bits = result, False
    if is_integer(source) and is_integer(result) and not saturate:  # It extends or truncates.
        width = width_of(result)
        if datum.known is not None and datum.known.offset is None and mask is None:
            known = Known(as_numbers(datum.known.lanes, datum.width, signed) % (1 << 8 * width))
        if known and datum.splat:
            return program.integer_splat(int(known.lanes[0]), datum.lanes, result)
        extends_sign = signed and width > datum.width
        source, spelled = integer(datum.width, extends_sign), integer(width, extends_sign)
        keeps_bits = not extends_sign and mask is None
    modes = hardware_modes(source, spelled)
    if modes is None:
        raise program.impossible(f"A5 has no conversion from {source} to {spelled}")
    rounds, saturates = modes
    if rounds and rounding != "R" and (rounding == "H" or spelled in _FP8):
        reading = "is simulated as R" if rounding == "H" else "is documented only by the verifier"
        program.warnings.append(
            Notice(f"rounding {rounding} to {spelled} {reading}", program.op.location)
        )
    saturation = "SAT" if saturate else "NOSAT"
    attributes = (rounding if rounds else "", saturation if saturates else "")
    pair = [name.replace("!pto.bf16x2", "bf16") for name in (source, spelled)]
    converter = _converter(*pair, *attributes)
    inputs = [datum, *filter(None, [mask])]
    made = program.vector(result, joint_classes(inputs), known)
    return program.add(Cast(program, made, inputs, converter, keeps_bits=keeps_bits))[0]


@cache
def _converter(source: str, result: str, rounding: str, saturation: str) -> Converter:
    """Equal casts get one function, and so are of one kind."""

    def converter(operands: Sequence[Ref], part: str) -> Ref:
        a, active = operands[0], operands[1] if len(operands) > 1 else isa.ALL
        if active == isa.NOTHING:
            return isa.ZERO
        return isa.convert(a, source, result, part, rounding, saturation, mask=active)

    return converter


def widening_difference(
    program: VectorProgram, inputs: Sequence[Datum], mask: Datum | None
) -> Datum:
    """`vexpdif` on f16 widens as a cast does."""
    operands = [*inputs, *filter(None, [mask])]
    result = program.vector("f32", joint_classes(operands))
    return program.add(Cast(program, result, operands, _exponential_difference))[0]


def _exponential_difference(operands: Sequence[Ref], part: str) -> Ref:
    a, b, active = operands[0], operands[1], operands[2] if len(operands) > 2 else isa.ALL
    if active == isa.NOTHING:
        return isa.ZERO
    return isa.op("vexpdif", "f16", "vvm>w", a, b, active, part=part)
