"""One dumped kernel as a function in the ops of a JSON graph. Loops are unrolled."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from planner.errors import InputError, Notice
from planner.ir import Block, Function, Op, Region, Value
from planner.limits import Limits
from planner.targets.spyre.layouts.names import EXX2, STANDARD, element, parse_layout
from planner.targets.spyre.ops import REDUCTIONS
from planner.targets.spyre.read.graph_ops import (
    OP_NAMES,
    PAIR_OPERANDS,
    GraphBuilder,
    canonical_name,
)
from planner.targets.spyre.read.opspec.accesses import Access
from planner.targets.spyre.read.opspec.arguments import Argument
from planner.targets.spyre.read.opspec.buffers import Buffer, Loops, Views
from planner.targets.spyre.read.opspec.dump import UNNAMED, Dumped, LoopSpec, OpSpec
from planner.targets.spyre.read.opspec.expressions import ROW
from planner.targets.spyre.shapes import extents

_COPIES = ("identity", "clone", "shuffle", "to_dtype")
_CONSTANTS = {
    "layernormscale": {"eps": "eps"},
    "softplus": {"softplusBeta": "beta", "softplusThresh": "threshold"},
    "clamp": {"clipMin": "min", "clipMax": "max"},
}
Use = tuple[Access, int]


class _Run(NamedTuple):
    """An OpSpec on one trip of the loops round it, with each operand's shift in addresses."""

    spec: OpSpec
    inputs: list[Use]
    output: Use


def translate(dumped: Dumped, limits: Limits, warnings: list[Notice]) -> Function:
    limits.check("ops", _count(dumped.entries), dumped.location)
    return _Translator(dumped, warnings).function()


def _count(entries: Sequence[OpSpec | LoopSpec]) -> int:
    return sum(1 if isinstance(e, OpSpec) else e.trips * (_count(e.body) or 1) for e in entries)


def _unrolled(
    entries: Sequence[OpSpec | LoopSpec], trips: tuple[int, ...] = ()
) -> Iterator[tuple[OpSpec, tuple[int, ...]]]:
    """`trips` has the current trip of each loop, the innermost first."""
    for entry in entries:
        if isinstance(entry, OpSpec):
            yield entry, trips
        else:
            for trip in range(entry.trips):
                yield from _unrolled(entry.body, (trip, *trips))


def _shift(spec: OpSpec, access: Access, trips: tuple[int, ...]) -> int:
    counters = {
        name: trip for names, trip in zip(spec.tiled, trips, strict=False) for name in names
    }
    if (advance := access.arg.advance) is not None:
        only = dict.fromkeys(advance.symbols, trips[0]) if len(trips) == 1 else {}
        return advance(only | counters)
    # Older dumps tile a loop symbol itself, in those buffers that hold more than one tile.
    starts = {
        name: trip * spec.extents[name] for name, trip in counters.items() if name in spec.extents
    }
    point = {**dict.fromkeys(spec.extents, 0), ROW: 0, **starts}
    pairs = zip(access.arg.coordinates, access.arg.sizes, strict=True)
    if starts and all(coordinate(point) < size for coordinate, size in pairs):
        return access.address(starts) - access.start
    return 0


class _Translator:
    def __init__(self, dumped: Dumped, warnings: list[Notice]) -> None:
        self._dumped, self._warnings = dumped, warnings
        self._runs = list(self._find_runs())
        uses: dict[int, list[Use]] = defaultdict(list)
        pairs = set()
        for spec, inputs, output in self._runs:
            for position, (access, shift) in enumerate((*inputs, output)):
                if isinstance(access.arg.buffer, int):
                    uses[access.arg.buffer].append((access, shift))
                if PAIR_OPERANDS.get(spec.name) == position:
                    pairs.add(access.arg.buffer)
        self._builder = GraphBuilder(f"arg{index}" for index in uses)
        self._views = Views(self._builder)
        hosts = dict(enumerate(dumped.hosts))
        self._arguments = {
            index: Argument(uses[index], hosts.get(index), self._views, index in pairs)
            for index in sorted(uses)
        }
        self._buffers: dict[int | str, Buffer] = {i: a.buffer for i, a in self._arguments.items()}

    def _find_runs(self) -> Iterator[_Run]:
        accesses: dict[OpSpec, list[Access]] = {}
        for spec, trips in _unrolled(self._dumped.entries):
            if not spec.args:
                message = f"torch-spyre did not implement {spec.name}; the plan leaves it out"
                self._warnings.append(Notice(message, spec.location))
                continue
            if spec not in accesses:
                ordered = sorted(spec.args, key=lambda arg: not arg.is_input)
                accesses[spec] = [Access(arg, spec.extents) for arg in ordered]
            *inputs, output = ((a, _shift(spec, a, trips)) for a in accesses[spec])
            yield _Run(spec, inputs, output)

    def function(self) -> Function:
        for run in self._runs:
            self._builder.at(run.spec.location, origin=run.spec.origin)
            self._write(run, *self._compute(run))
        written = [argument for argument in self._arguments.values() if argument.buffer.pieces]
        results = [argument.on_exit() for argument in written]
        inputs = tuple(a.value for a in self._arguments.values() if a.value is not None)
        self._warnings += [notice for a in self._arguments.values() for notice in a.warnings()]
        end = Op("return", tuple(results), location=self._dumped.location)
        return Function(
            self._dumped.name,
            Region((Block(inputs, (*self._builder.ops, end)),)),
            tuple(value.type for value in results),
            tuple(a.attributes(value) for a, value in zip(written, results, strict=True)),
            location=self._dumped.location,
        )

    def _read(self, use: Use, wanted: Loops, others: Sequence[Use] = ()) -> Value:
        access, shift = use
        arg = access.arg
        if arg.buffer not in self._buffers:
            raise InputError(f"this reads {arg.buffer}, which no earlier op wrote", arg.location)
        buffer = self._buffers[arg.buffer]
        if (
            isinstance(arg.buffer, str)
            and arg.arrangement != buffer.arrangement
            and access.stick_loop
        ):
            message = f"this is read as {arg.arrangement}, but was written as {buffer.arrangement}"
            self._warnings.append(Notice(message, arg.location))
        if ROW not in access.loops:
            return buffer.read(access, shift, wanted)
        index = self._index_of(access, others)
        rows, rest = index[0].loops, {k: n for k, n in access.loops.items() if k != ROW}
        if rows.keys() & rest.keys():
            raise InputError("only whole rows can be gathered", arg.location)
        operands = [buffer.read(access, shift, [ROW, *rest]), self._read(index, [*rows])]
        gathered = self._builder.add("gather", self._builder.fresh("rows"), operands)
        return self._views.arrange(gathered, rows | rest, wanted)

    def _index_of(self, access: Access, uses: Sequence[Use]) -> Use:
        name = next(c.index for c in access.arg.coordinates if c.index is not None)
        for use in uses:
            if use[0].arg.name == name:
                return use
        raise InputError(f"no operand is named {name}", access.arg.location)

    def _add(self, run: _Run, kind: str, operands: Sequence[Value], **attrs: Any) -> Value:
        """The op that gives the OpSpec's result, with what the dump records of it."""
        spec, arg = run.spec, run.output[0].arg
        name = self._builder.fresh(spec.result or spec.name)
        dtype = arg.dtype if kind in ("cast", "barrier") else None
        is_restickify = spec.name.lower().startswith("restickify")
        with self._builder.noting(recorded=arg.arrangement, restickify=is_restickify or None):
            return self._builder.add(kind, name, operands, dtype, attrs)

    def _compute(self, run: _Run) -> tuple[Value, Loops]:
        """The result, and the loop that each of its dimensions follows."""
        spec, output = run.spec, run.output[0]
        kind = canonical_name(spec.name)
        indices = {c.index for access, _ in run.inputs for c in access.arg.coordinates} - {None}
        data = [use for use in run.inputs if use[0].arg.name not in indices]
        if kind == "matmul" and len(data) == 2:
            return self._matmul(run, data)
        loops = [name for name, extent in spec.extents.items() if extent > 1]
        if output.row_loop:
            loops.sort(key=lambda name: (name == output.stick_loop, name == output.row_loop))
        operands = [self._read(use, loops, run.inputs) for use in data]
        shape = [output.loops.get(name, 1) for name in loops]
        is_copy = spec.name in _COPIES or spec.name.lower().startswith("restickify")
        if ROW in output.loops or not (is_copy or spec.name in OP_NAMES) or not operands:
            shape = list(output.loops.values())
            return self._add(run, "barrier", operands, name=spec.name, shape=shape), [*output.loops]
        if kind in REDUCTIONS and len(operands) == 1:
            return self._reduce(run, kind, operands[0], loops), loops
        if is_copy:
            is_cast = element(operands[0]).bits != 1 and element(operands[0]) != output.arg.dtype
            value = self._add(run, "cast" if is_cast else "identity", operands)
        else:
            known = _CONSTANTS.get(kind, {})
            attrs = {known[key]: x for key, x in spec.constants.items() if key in known}
            value = self._add(run, spec.name, operands, **attrs)
        if any(have > wanted for have, wanted in zip(extents(value), shape, strict=True)):
            raise InputError(
                f"{spec.name} reduces nothing, but its output lacks a loop", spec.location
            )
        if list(extents(value)) != shape:
            value = self._views.add("broadcast", [value], shape=(*shape,))
        return value, loops

    def _reduce(self, run: _Run, kind: str, value: Value, loops: list[str]) -> Value:
        spec = run.spec
        axes = [axis for axis, name in enumerate(loops) if name not in run.output[0].loops]
        if not axes:
            value = self._views.reshape(value, [*extents(value), 1])
        *earlier, last = axes or [len(loops)]
        count = math.prod(extents(value)[axis] for axis in axes)
        scale = spec.constants.get("exx2scale" if kind == "exx2" else "scaling_factor", 1 / count)
        is_mean = isinstance(scale, float) and math.isclose(scale * count, 1, rel_tol=1e-3)
        if kind == "exx2":
            if earlier or not is_mean:
                raise InputError("exx2 must average over all of one dimension", spec.location)
            zero_mean = bool(spec.constants.get("useZeroMean"))
            return self._add(run, kind, [value], axis=last, zero_mean=zero_mean)
        is_scaled = kind == "mean" and not is_mean
        kind = "sum" if is_scaled else kind
        for axis in (*earlier, last) if is_scaled else earlier:
            value = self._builder.add(
                kind, self._builder.fresh(kind), [value], attrs={"axis": axis}
            )
        if not is_scaled:
            return self._add(run, kind, [value], axis=last)
        name = self._builder.fresh("scaling_factor")
        factor = self._builder.add("constant", name, [], element(value), {"value": scale})
        return self._add(run, "mul", [value, factor])

    def _matmul(self, run: _Run, data: Sequence[Use]) -> tuple[Value, Loops]:
        output = run.output[0]
        n = output.stick_loop
        left, right = data[::-1] if n in data[0][0].loops and n not in data[1][0].loops else data
        summed = [
            name for name in left[0].loops | right[0].loops if name not in (ROW, *output.loops)
        ]
        if len(summed) > 1 or n in left[0].loops:
            raise InputError("these coordinates are not those of a matmul", run.spec.location)
        k = next(iter(summed), None)
        m = next((x for x in reversed(output.loops) if x != n and x not in right[0].loops), None)
        batch = [name for name in output.loops if name not in (m, n)]
        first = self._read(left, [*batch, m, k], run.inputs)
        second = self._read(right, [*batch, k, n], run.inputs)
        return self._add(run, "matmul", [first, second]), [*batch, m, n]

    def _write(self, run: _Run, value: Value, loops: Loops) -> None:
        access, shift = run.output
        arg = access.arg
        if math.prod(extents(value)) != math.prod(access.loops.values()):
            raise InputError("the output has a loop that no operand has", arg.location)
        if isinstance(arg.buffer, str):
            if arg.arrangement not in (STANDARD, EXX2):
                parse_layout(arg.arrangement, value, arg.location)
            if arg.buffer == UNNAMED and UNNAMED in self._buffers:
                message = "intermediates have no allocation, so each read takes the latest write"
                self._warnings.append(Notice(message, self._dumped.location))
            frame, old = access.frame(), self._buffers.get(arg.buffer)
            size = math.prod(arg.sizes[:-1]) * (arg.sizes[-1] if access.stick_loop else 1)
            if old is None or not old.frame.is_like(frame) or math.prod(extents(value)) == size:
                self._buffers[arg.buffer] = Buffer(frame, self._views)
        self._buffers[arg.buffer].write(access, shift, value, loops)
        self._buffers[arg.buffer].arrangement = arg.arrangement
