"""Writes a planned graph as a whole KTIR kernel on device shapes."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from planner.errors import Source
from planner.ir import Function, Value
from planner.ir.text import Edits
from planner.solver import Candidate
from planner.targets.spyre.emit.device import Device, Held
from planner.targets.spyre.emit.device_steps import write_repair, write_step
from planner.targets.spyre.emit.text import Tensor, shaped
from planner.targets.spyre.fusion.terms import Terms
from planner.targets.spyre.layouts.affine import affine_map, loops
from planner.targets.spyre.layouts.geometry import Geometry, on_device
from planner.targets.spyre.layouts.names import EXX2, Layout
from planner.targets.spyre.layouts.wiring import Wiring
from planner.targets.spyre.propose.candidates import Placed, Repair
from planner.targets.spyre.shapes import extents


def emit_kernel(terms: Terms, wiring: Wiring, chosen: Sequence[Candidate]) -> str:
    """The function takes an address for each input, and then for each output."""
    return _Kernel(terms, wiring, chosen).text()


def _in_source_order(function: Function, chosen: Sequence[Candidate]) -> list[Candidate]:
    """Each step where the source has it, just after whatever else it needs."""
    giver: dict[object, Candidate] = {}
    for candidate in chosen:
        for form in candidate.gives:
            giver.setdefault(form, candidate)
    position: dict[object, int] = {op: n for n, op in enumerate(function.body.entry.ops)}
    ordered: dict[Candidate, None] = {}

    def visit(candidate: Candidate) -> None:
        if candidate not in ordered:
            for form in candidate.needs:
                visit(giver[form])
            ordered[candidate] = None

    sites = [candidate for candidate in chosen if isinstance(candidate.detail, Placed)]
    for candidate in sorted(sites, key=lambda c: position.get(c.choice, len(position))):
        visit(candidate)
    return list(ordered)


class _Kernel:
    def __init__(self, terms: Terms, wiring: Wiring, chosen: Sequence[Candidate]) -> None:
        self._function = function = terms.function
        self._namer = Edits(Source("", ""))
        self._device = Device(terms, wiring, self._namer)
        self._addresses: list[str] = []
        self._origin = self._namer.fresh("c0")
        ways = {c.choice: c.detail.way for c in chosen if isinstance(c.detail, Placed)}
        end = function.body.entry.ops[-1]
        outputs = [
            (value, ways[end, index].needs[0], function.result_attributes[index])
            for index, value in enumerate(end.operands)
        ]
        self._device.lines.append(f"{self._origin} = arith.constant 0 : index")
        for value, layout, attributes in outputs:
            self._device.prefer(value, layout, _geometry(value, layout, attributes))
        for argument in function.arguments:
            self._load(argument, ways[argument].gives[0])
        for candidate in _in_source_order(function, chosen):
            if isinstance(candidate.detail, Repair):
                write_repair(self._device, candidate.detail)
            elif candidate.lowering not in ("input", "output"):
                write_step(self._device, *candidate.detail)
        for value, layout, attributes in outputs:
            self._store(value, layout, _geometry(value, layout, attributes))

    def text(self) -> str:
        name = self._function.name
        symbol = name if re.fullmatch(r"[A-Za-z_][\w$.]*", name, re.ASCII) else json.dumps(name)
        arguments = ", ".join(f"{address}: index" for address in self._addresses)
        head = f"func.func @{symbol}({arguments}) attributes {{grid = [1]}} {{"
        return "\n".join([head, *(f"  {line}" for line in self._device.lines), "  return", "}\n"])

    def _load(self, value: Value, layout: Layout) -> None:
        geometry = _geometry(value, layout, value.attributes)
        tensor = self._device.tensor(value, geometry)
        tile, tile_type = self._tile(value, layout, geometry, tensor, "input")
        self._device.lines.append(
            f"{tensor.name} = ktdp.load {tile} : {tile_type} -> {tensor.type}"
        )
        self._device.hold(value, Held((tensor,), geometry, layout))

    def _store(self, value: Value, layout: Layout, geometry: Geometry) -> None:
        if layout.arrangement == EXX2:
            tensor = self._device.packed(value, geometry)
        else:
            tensor = self._device.exactly(value, layout, geometry)
        tile, tile_type = self._tile(value, layout, geometry, tensor, "output")
        self._device.lines.append(f"ktdp.store {tensor.name}, {tile} : {tensor.type}, {tile_type}")

    def _tile(
        self, value: Value, layout: Layout, geometry: Geometry, tensor: Tensor, role: str
    ) -> tuple[str, str]:
        address, view, tile = (
            self._namer.fresh(f"{value.name}_{part}") for part in ("address", "view", "tile")
        )
        self._addresses.append(address)
        sizes, rank = geometry.sizes, len(geometry.sizes)
        strides = [math.prod(sizes[axis + 1 :]) for axis in range(rank)]
        bounds = ", ".join(f"d{n} >= 0, -d{n} + {size - 1} >= 0" for n, size in enumerate(sizes))
        box = f"affine_set<({', '.join(map(str, loops(sizes)))}) : ({bounds})>"
        memref = shaped("memref", sizes, tensor.element)
        tile_type = shaped("!ktdp.access_tile", sizes, "index")
        self._device.lines += [
            f"{view} = ktdp.construct_memory_view {address}, "
            f"sizes: {list(sizes)}, strides: {strides} {{",
            f"  coordinate_set = {box},",
            "  memory_space = #ktdp.memory_space<global>,",
            f'  element_arrangement = "{layout.arrangement}", planner.role = "{role}",',
            f"  planner.shape = {list(extents(value))}, planner.dims = {list(geometry.dims)}",
            f"}} : {memref}",
            f"{tile} = ktdp.construct_access_tile {view}[{', '.join([self._origin] * rank)}] {{",
            f"  access_tile_set = {box},",
            f"  access_tile_order = {affine_map(rank, loops(sizes))}",
            f"}} : {memref} -> {tile_type}",
        ]
        return tile, tile_type


def _geometry(value: Value, layout: Layout, attributes: Mapping[str, Any]) -> Geometry:
    """An OpSpec dump says in which order an argument's dimensions are stored."""
    return on_device(value, layout, attributes.get("device_dims"))
