"""The layouts that MLIR writes on descriptors, memory views, arguments and results."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from planner.analysis.scalars import Scalars
from planner.errors import InputError, Location, Notice
from planner.ir import Function, Op, Value
from planner.ir.attributes import Attributes
from planner.ir.text import parse_type
from planner.targets.spyre.layouts.geometry import group
from planner.targets.spyre.layouts.names import (
    EXX2,
    QFP8WT,
    SPARSE,
    STANDARD,
    Layout,
    along,
    parse_layout,
)
from planner.targets.spyre.read import ktdp
from planner.targets.spyre.read.ktdp import LOADS, MARKERS, STORES
from planner.targets.spyre.shapes import extents

ARRANGED = "planner.arranged"
_IDENTITY, _FLOORDIV, _MOD, _SPLAT = range(4)
_ALIASES = ("builtin.unrealized_conversion_cast", "ktdp.construct_distributed_memory_view")
_TILES = (ktdp.ACCESS_TILE, ktdp.INDIRECT_TILE)
_VIEWS = (ktdp.MEMORY_VIEW, ktdp.DESCRIPTOR)
_PHYSICAL = ("phys_src", "phys_op", "phys_arg")
_ABOUT_LAYOUT = re.compile(r"layout|arrangement|stick|phys_|stride_map|device_size|dim_map", re.I)


class Hint(NamedTuple):
    layout: Layout
    rank: int
    location: Location | None


def _is_arrangement(key: str) -> bool:
    """`element_arrangement`, with or without a dialect in front."""
    return key.rpartition(".")[2] == "element_arrangement"


def written_arrangement(attributes: Attributes) -> str | None:
    return next((str(text) for key, text in attributes.items() if _is_arrangement(key)), None)


def unread_layouts(function: Function) -> Iterator[Notice]:
    """Attributes that seem to say how data lies, and that are not read where they stand."""
    places: list[tuple[Iterable[str], Location | None]] = [
        (function.attributes, function.location),
        *((argument.attributes, argument.location) for argument in function.arguments),
        *((attributes, function.location) for attributes in function.result_attributes),
    ]
    unread = []
    for op in function.walk():
        keys = list(op.attributes)
        if op.name in MARKERS:
            unread += [(key, op.location) for key in keys if key not in _PHYSICAL]
            continue
        if op.name in _VIEWS and isinstance(nested := op.attributes.get(ktdp.LAYOUT), Mapping):
            unread += [(key, op.location) for key in nested if key not in _PHYSICAL]
            keys.remove(ktdp.LAYOUT)
        places.append((keys, op.location))
    unread += [(key, at) for keys, at in places for key in keys if _ABOUT_LAYOUT.search(key)]
    hint = f"layouts are read from element_arrangement, and from {ktdp.LAYOUT} on a view"
    for key, location in unread:
        if not (_is_arrangement(key) or key.startswith("planner.")):
            yield Notice(f"the attribute {key} is not understood, so it is ignored", location, hint)


def is_arranged(function: Function) -> bool:
    """Whether this is a kernel that we wrote, whose permutations are all in its text."""
    return ARRANGED in function.attributes or any(
        "planner.role" in op.attributes for op in function.walk()
    )


def unhinted(value: Value, function: Function, *, stored: bool) -> list[Layout]:
    """Memory is row-major, so the stick is on the last dimension.

    Statistics may be sparse: whatever is stored, and a vector that only ever meets larger tensors.
    """
    shape = extents(value)
    is_statistic = len(shape) == 1 and all(
        any(len(other.type.shape) > 1 for other in (*op.operands, *op.results))
        for op in function.users[value]
    )
    default = along(shape, -1)
    return [default, SPARSE] if (stored or is_statistic) and default != SPARSE else [default]


def _parsed(text: str, value: Value, location: Location | None, stick: int | None = -1) -> Layout:
    if value.type.element is None:
        raise InputError(f"%{value.name} is {value.type}, which has no arrangement", location)
    if value.type.element.name.endswith("_fused") and text.upper() == EXX2:
        return SPARSE
    return parse_layout(text, value, location, stick)


def _check_whole(value: Value, layout: Layout, extent: int, location: Location | None) -> None:
    size = group(value, layout)
    if layout.arrangement not in (STANDARD, EXX2) and (extent % size or not extent):
        message = (
            f"%{value.name} has {extent or 'an unknown number of'} elements along its stick, "
            f"but {layout.arrangement} permutes whole groups of {size}"
        )
        raise InputError(message, location, f"give it a static extent that is a multiple of {size}")


def at_boundary(attributes: Attributes, value: Value, at: Location | None) -> Layout | None:
    """The hint on a function's argument or result."""
    text = written_arrangement(attributes)
    if text is None or (value.type.name != "tensor" and value.type.element is not None):
        return None
    layout = _parsed(text, value, at)
    if layout.stick is not None:
        _check_whole(value, layout, extents(value)[layout.stick], at)
    return layout


def _in_full(memory: Value) -> Value:
    """Triton may print a descriptor's type short, as `<128x64xf16>`."""
    type_ = memory.type
    return memory if type_.name else replace(memory, type=parse_type(f"!tt.tensordesc{type_}"))


def _marked_stick(marker: Op, memories: Sequence[Value]) -> int | None:
    """The stick dimension that `phys_src`, `phys_op` and `phys_arg` describe."""

    def fault(message: str) -> InputError:
        hint = "each physical dimension has a phys_src, a phys_op (0 identity, 1 floordiv, 2 mod) "
        return InputError(message, marker.location, hint + "and a phys_arg")

    if len(memories) != 1:
        raise fault(f"{marker.name} takes one descriptor")
    arrays = [ktdp.layout_attributes(marker).get(key) for key in _PHYSICAL]
    lists = [a for a in arrays if isinstance(a, tuple) and all(isinstance(n, int) for n in a)]
    if len(lists) != 3 or len({len(a) for a in lists}) != 1 or not lists[0]:
        raise fault("phys_src, phys_op and phys_arg must be integer arrays of one length, not 0")
    shape = _in_full(memories[0]).type.shape
    dims, kinds, arguments = lists
    uses: dict[int, dict[int, int]] = {}
    for dim, kind, argument in zip(dims, kinds, arguments, strict=True):
        if not 0 <= dim < len(shape):
            raise fault(f"phys_src names dimension {dim}, but the descriptor has {len(shape)}")
        if not _IDENTITY <= kind <= _SPLAT:
            raise fault(f"there is no phys_op {kind}")
        if kind != _IDENTITY and argument < 1:
            raise fault(f"the phys_arg of dimension {dim} must be above 0")
        if kind == _MOD and (shape[dim] or argument) < argument:
            raise fault(f"the block is {shape[dim]} wide, narrower than its stick of {argument}")
        if kind == _SPLAT:
            continue
        earlier = uses.setdefault(dim, {})
        partner = {_FLOORDIV: _MOD, _MOD: _FLOORDIV}.get(kind)
        if earlier and earlier != {partner: argument}:
            raise fault(
                f"dimension {dim} may repeat only as one floordiv and one mod, by one number"
            )
        earlier[kind] = argument
    if _SPLAT in kinds:
        return None
    return int(next((dim for dim in reversed(uses) if _MOD in uses[dim]), dims[-1]))


class Memory:
    """The hints on one function's memory, followed to its loads and stores."""

    def __init__(self, function: Function, scalars: Scalars, warnings: list[Notice]) -> None:
        self._function = function
        self._scalars = scalars
        self._warnings = warnings
        self.hints: dict[Value, Hint] = {}
        for argument in function.arguments:
            text = written_arrangement(argument.attributes)
            if text is not None and argument.type.name != "tensor":
                self._attach(argument, text, -1, argument.location)
        for op in function.walk():
            text = written_arrangement(ktdp.layout_attributes(op))
            if op.name in MARKERS:
                stick = _marked_stick(op, op.operands)
                self._attach(op.operands[0], text, stick, op.location)
            elif op.name in _VIEWS and ktdp.LAYOUT in op.attributes:
                stick = _marked_stick(op, op.results)
                self._attach(op.result, text, stick, op.location)
            elif text is not None and op.results and op.result.type.name != "tensor":
                self._attach(op.result, text, -1, op.location)
            elif text is not None:
                hint = "put it on a descriptor's marker, a memory view, an argument or a result"
                raise InputError(f"{op.name} cannot carry an arrangement", op.location, hint)

    def _attach(
        self, memory: Value, text: str | None, stick: int | None, at: Location | None
    ) -> None:
        if memory.type.name == "!tt.ptr":
            way_out = "put it on the tt.spyre_tensor_layout of the descriptor"
            raise InputError("a pointer has no shape to arrange", at, way_out)
        aliases = [memory]
        for value in aliases:
            linked = [self._function.producer.get(value), *self._function.users[value]]
            for op in linked:
                if op is not None and op.name in _ALIASES:
                    ends = (*op.operands, *op.results)
                    aliases += [v for v in ends if v.type.shape and v not in aliases]
        earlier = self.hints.get(memory)
        if text is None and earlier is not None:
            text = earlier.layout.arrangement
        whole = _in_full(memory)
        hint = Hint(_parsed(text or STANDARD, whole, at, stick), len(whole.type.shape), at)
        compatible = (STANDARD, hint.layout.arrangement)
        if earlier is not None and earlier.layout.arrangement not in compatible:
            raise InputError(f"%{memory.name} is already {earlier.layout.arrangement}", at)
        self.hints.update(dict.fromkeys(aliases, hint))
        known = (*MARKERS, *_ALIASES, *_TILES, *LOADS, *STORES)
        for op in (op for value in aliases for op in self._function.users[value]):
            if op.name not in known and hint.layout.arrangement != STANDARD:
                message = f"the arrangement of %{memory.name} cannot be followed through {op.name}"
                raise InputError(message, op.location, "load and store it where it is hinted")

    def layouts(self, access: Op, tile: Value) -> list[Layout] | None:
        """What a load gives or a store takes; None where the text does not say."""
        handle = next((v for v in access.operands if v is not tile), None)
        indexer = self._function.producer.get(handle) if handle else None
        if indexer is None or indexer.name not in _TILES:
            indexer = access
        memory = next((v for v in indexer.operands if v is not tile), None)
        hint = self.hints.get(memory) if memory else None
        if hint is None:
            return None
        (arrangement, stick), shape = hint.layout, extents(tile)
        if stick is None:
            return [hint.layout, SPARSE] if access.name in STORES else [hint.layout]
        if stick == 0 and access.name.endswith(("gather", "scatter")):
            message = "the indexed dimension cannot be the stick dimension"
            raise InputError(message, access.location, "put the descriptor's stick on dimension 1")
        dim = stick + len(shape) - hint.rank
        _check_whole(tile, hint.layout, shape[dim] if dim >= 0 else 1, access.location)
        if arrangement != STANDARD:
            self._check_start(indexer, tile, hint)
        if arrangement == QFP8WT:
            message = "QFP8WT cannot be written on logical shapes: it is taken as it lies"
            self._warnings.append(Notice(message, hint.location))
        return [along(shape, dim if dim >= 0 else None, arrangement)]

    def _check_start(self, indexer: Op, tile: Value, hint: Hint) -> None:
        size, indices = group(tile, hint.layout), ktdp.subscripts(indexer)
        start = indices[hint.layout.stick or 0] if len(indices) >= hint.rank else None
        modulus, residue = (0, start) if isinstance(start, int) else (1, 0)
        if isinstance(start, Value):
            modulus, residue = self._scalars[start].congruence()
        need = f"a tile of {hint.layout.arrangement} must start at a multiple of {size}"
        if modulus % size:
            way_out = f'promise it with --assume "%NAME % {size} == 0"'
            self._warnings.append(Notice(f"{need}, which is not proved", indexer.location, way_out))
        elif residue % size:
            raise InputError(need, indexer.location)
