"""The kernels of a dump, as records. Keywords that planning does not need are skipped."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from planner.errors import InputError, Location, Source, suggest
from planner.ir import Type
from planner.limits import Limits
from planner.slips import refuse_slip
from planner.targets.spyre.layouts.names import ARRANGEMENTS, F16, F32, FP8, I32, STANDARD
from planner.targets.spyre.read.opspec.expressions import Expression, called, quietly
from planner.targets.spyre.shapes import checked

_FORMATS = {
    **dict.fromkeys(("SEN169_FP16", "IEEE_FP16", "BFLOAT16"), F16),
    **dict.fromkeys(("IEEE_INT32", "SENUINT32"), I32),
    "IEEE_FP32": F32,
    "SEN143_FP8": FP8,
}
UNNAMED = "an unnamed buffer"
_ENTRIES = ("OpSpec", "LoopSpec", "UnimplementedOp")
# Read where they are present. Misspelt, they would be skipped like any other keyword.
_OPTIONAL = (
    *("allocation", "device_tile_advance_expr", "element_arrangement"),
    *("debug_handle", "op_info", "tiled_symbols"),
)


@dataclass(frozen=True, eq=False)
class TensorArg:
    """`buffer` is an argument's index, or an intermediate's allocation."""

    is_input: bool
    buffer: int | str
    name: str | None
    dtype: Type
    sizes: tuple[int, ...]
    coordinates: tuple[Expression, ...]
    advance: Expression | None
    arrangement: str
    location: Location


@dataclass(frozen=True, eq=False)
class OpSpec:
    """`tiled` has the symbols that each enclosing loop advances, the innermost loop first."""

    name: str
    extents: Mapping[str, int]
    constants: Mapping[str, Any]
    tiled: tuple[tuple[str, ...], ...]
    args: tuple[TensorArg, ...]
    result: str | None
    origin: str | None
    location: Location


class LoopSpec(NamedTuple):
    trips: int
    body: tuple[OpSpec | LoopSpec, ...]
    location: Location


class Host(NamedTuple):
    """What a stand-alone script's header says of one argument."""

    shape: tuple[int, ...]
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    arrangement: str


class Dumped(NamedTuple):
    name: str
    entries: tuple[OpSpec | LoopSpec, ...]
    hosts: tuple[Host, ...]
    location: Location


def read_dump(source: Source, limits: Limits) -> list[Dumped]:
    # Python's parser builds the whole tree before anything can be counted.
    limits.check_words(sum(map(source.text.count, ",;([{\n")), source.at(0))
    try:
        with quietly():
            module = ast.parse(source.text)
        return _Reader(source, module, limits).kernels()
    except SyntaxError as error:
        at = source.at_line(error.lineno or 1, error.offset or 1)
        raise InputError(f"not valid Python: {error.msg}", at, "give the whole dump") from None
    except (RecursionError, MemoryError):
        raise InputError("the dump is nested too deeply to read", source.at(0)) from None


def _is_entry(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and called(node.func) in _ENTRIES


class _Reader:
    def __init__(self, source: Source, module: ast.Module, limits: Limits) -> None:
        self._limits = limits
        self._source = source
        self._module = module
        self._header = {
            called(statement.targets[0]): statement.value
            for statement in module.body
            if isinstance(statement, ast.Assign)
        }

    def kernels(self) -> list[Dumped]:
        found = list(self._lists(self._module, None))
        if not found:
            hint = "a dump has `ops = [OpSpec(...), ...]`, or passes that list to async_compile"
            raise InputError("there is no list of OpSpecs", self._source.at(0), hint)
        hosts = self._hosts() if len(found) == 1 else ()
        default = self._literal(self._header.get("KERNEL_NAME"), str, "kernel")
        kernels: dict[str, Dumped] = {}
        for name, listed in found:
            name = name or default
            name = f"{name}_{len(kernels)}" if name in kernels else name
            kernels[name] = Dumped(name, self._entries(listed), hosts, self._at(listed))
        return list(kernels.values())

    def _lists(self, node: ast.AST, name: str | None) -> Iterator[tuple[str | None, ast.expr]]:
        if isinstance(node, ast.List | ast.Tuple) and any(map(_is_entry, node.elts)):
            yield name, node
            return
        if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
            name = str(node.args[0].value)
        for child in ast.iter_child_nodes(node):
            yield from self._lists(child, name)

    def _at(self, node: ast.expr) -> Location:
        return self._source.at_line(node.lineno, node.col_offset + 1)

    def _literal(self, node: ast.expr | None, kind: type, default: Any = None) -> Any:
        if node is None:
            return default
        try:
            value = ast.literal_eval(node)
        except (ValueError, TypeError):
            value = node
        if value is not None and not isinstance(value, kind):
            raise InputError(f"expected a literal {kind.__name__} here", self._at(node))
        return default if value is None else value

    def _items(self, node: ast.expr) -> list[ast.expr]:
        if not isinstance(node, ast.List | ast.Tuple):
            raise InputError("expected a list here", self._at(node))
        return node.elts

    def _pairs(self, node: ast.expr | None) -> list[tuple[ast.expr, ast.expr]]:
        if node is None:
            return []
        if not isinstance(node, ast.Dict):
            raise InputError("expected a dict here", self._at(node))
        return [(k, v) for k, v in zip(node.keys, node.values, strict=True) if k is not None]

    def _expression(self, node: ast.expr) -> Expression:
        return Expression(node, self._at(node))

    def _integers(self, node: ast.expr, least: int = 1) -> tuple[int, ...]:
        numbers = tuple(self._expression(item)({}) for item in self._items(node))
        if any(number < least for number in numbers):
            raise InputError(f"these numbers must be {least} or more", self._at(node))
        if least > 0:
            self._check_size(numbers, node)
        return numbers

    def _check_size(self, shape: Sequence[int], node: ast.expr) -> None:
        try:
            checked(shape)
        except ValueError as error:
            raise InputError(str(error), self._at(node)) from None

    def _keywords(self, node: ast.expr, kind: str, *required: str) -> dict[str, ast.expr]:
        if not isinstance(node, ast.Call) or called(node.func) != kind:
            raise InputError(f"expected {kind}(...) here", self._at(node))
        for word in node.keywords:
            refuse_slip("keyword", word.arg or "", (*required, *_OPTIONAL), self._at(word.value))
        keywords = {
            word.arg: word.value
            for word in node.keywords
            if word.arg and not (isinstance(word.value, ast.Constant) and word.value.value is None)
        }
        for name in required:
            if name not in keywords:
                raise InputError(f"this {kind} has no {name}=", self._at(node))
        return keywords

    def _hosts(self) -> tuple[Host, ...]:
        if "SHAPES" not in self._header or "LAYOUTS" not in self._header:
            return ()
        shapes, layouts = (self._items(self._header[name]) for name in ("SHAPES", "LAYOUTS"))
        if len(shapes) != len(layouts):
            raise InputError(
                "SHAPES and LAYOUTS differ in length", self._at(self._header["SHAPES"])
            )
        hosts = []
        for entry, layout in zip(shapes, layouts, strict=True):
            words = self._keywords(layout, "SpyreTensorLayout", "device_size", "stride_map")
            shape = self._integers(next(iter(self._items(entry)), entry))
            sizes, strides = (
                self._integers(words["device_size"]),
                self._integers(words["stride_map"], -1),
            )
            hosts.append(Host(shape, sizes, strides, self._arrangement(words)))
        return tuple(hosts)

    def _entries(self, listed: ast.expr, depth: int = 1) -> tuple[OpSpec | LoopSpec, ...]:
        self._limits.check("nesting", depth, self._at(listed))
        entries: list[OpSpec | LoopSpec] = []
        for node in self._items(listed):
            kind, at = called(node.func) if isinstance(node, ast.Call) else "", self._at(node)
            if kind == "LoopSpec":
                words = self._keywords(node, kind, "count", "body")
                trips = self._expression(words["count"])({})
                entries.append(LoopSpec(trips, self._entries(words["body"], depth + 1), at))
            elif kind == "UnimplementedOp":
                name = self._literal(self._keywords(node, kind).get("op"), str, kind)
                entries.append(OpSpec(name, {}, {}, (), (), None, None, at))
            else:
                entries.append(self._op(node))
        return tuple(entries)

    def _op(self, node: ast.expr) -> OpSpec:
        words = self._keywords(node, "OpSpec", "op", "iteration_space", "args")
        extents = {}
        for key, entry in self._pairs(words["iteration_space"]):
            extent = entry.elts[0] if isinstance(entry, ast.Tuple) and entry.elts else entry
            symbol = next(iter(self._expression(key).symbols), "")
            extents[symbol] = self._expression(extent)({})
            if extents[symbol] < 1:
                raise InputError(f"the extent of {symbol} must be 1 or more", self._at(extent))
            self._check_size([extents[symbol]], extent)
        args = tuple(map(self._tensor, self._items(words["args"])))
        if [arg.is_input for arg in args].count(False) != 1:
            raise InputError("an OpSpec must have exactly one output", self._at(node))
        info = {self._literal(key, str): entry for key, entry in self._pairs(words.get("op_info"))}
        constants = {
            self._literal(key, str): _number(entry)
            for key, entry in self._pairs(info.get("constants"))
        }
        name, tiled = self._literal(words["op"], str), self._tiled(words.get("tiled_symbols"))
        result, origin = self._provenance(words.get("debug_handle"))
        return OpSpec(name, extents, constants, tiled, args, result, origin, self._at(node))

    def _tiled(self, node: ast.expr | None) -> tuple[tuple[str, ...], ...]:
        """Older dumps have a flat list, one symbol a loop from the outermost."""
        levels = self._items(node) if node else []
        if not all(isinstance(level, ast.List | ast.Tuple) for level in levels):
            return tuple(tuple(self._expression(level).symbols) for level in reversed(levels))
        return tuple(
            tuple(name for item in self._items(level) for name in self._expression(item).symbols)
            for level in levels
        )

    def _provenance(self, node: ast.expr | None) -> tuple[str | None, str | None]:
        """Inductor's name for the result, and the ATen op and line of Python behind it."""
        if not isinstance(node, ast.Call):
            return None, None
        words = self._keywords(node, called(node.func))
        chain = self._literal(words.get("ir_chain"), tuple, ())
        parts = [self._literal(words.get("aten_op"), str)]
        if isinstance(place := words.get("source"), ast.Call):
            inner = self._keywords(place, called(place.func))
            file, line = self._literal(inner.get("file"), str), inner.get("start_line")
            parts.append(file and f"{file}:{self._literal(line, int, 1)}")
        return str(chain[-1]) if chain else None, ", ".join(filter(None, parts)) or None

    def _arrangement(self, words: Mapping[str, ast.expr]) -> str:
        if (node := words.get("element_arrangement")) is None:
            return STANDARD
        refuse_slip("arrangement", called(node), ARRANGEMENTS, self._at(node))
        return called(node)

    def _tensor(self, node: ast.expr) -> TensorArg:
        required = ("is_input", "arg_index", "device_dtype", "device_size", "device_coordinates")
        words = self._keywords(node, "TensorArg", *required)
        dtype = called(words["device_dtype"])
        if dtype not in _FORMATS:
            at = self._at(words["device_dtype"])
            raise InputError(f"there is no data format {dtype}", at, suggest(dtype, _FORMATS))
        sizes = self._integers(words["device_size"])
        coordinates = tuple(map(self._expression, self._items(words["device_coordinates"])))
        if len(sizes) != len(coordinates) or not sizes:
            message = "device_coordinates needs an entry for each of device_size"
            raise InputError(message, self._at(words["device_coordinates"]))
        index, name = self._literal(words["arg_index"], int), self._literal(words.get("name"), str)
        allocation = " ".join(
            f"{self._literal(key, str)} {ast.unparse(entry)}"
            for key, entry in self._pairs(words.get("allocation"))
        )
        advance = words.get("device_tile_advance_expr")
        return TensorArg(
            self._literal(words["is_input"], bool),
            index if index >= 0 else allocation or name or UNNAMED,
            name,
            _FORMATS[dtype],
            sizes,
            coordinates,
            self._expression(advance) if advance else None,
            self._arrangement(words),
            self._at(node),
        )


def _number(node: ast.expr) -> Any:
    """Python prints an infinity as the bare name `inf`."""
    text = ast.unparse(node).removeprefix("float('").removesuffix("')")
    try:
        return float({"True": "1", "False": "0"}.get(text, text))
    except ValueError:
        return text
