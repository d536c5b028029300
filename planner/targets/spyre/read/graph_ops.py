"""The ops of a Spyre graph: their attributes, and the dtype and shape that each gives.

JSON graphs and OpSpec dumps are both built here, so both are checked alike. Every
attribute is filled in, axes count from 0, and an op's numeric operands share one dtype.
"""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from planner.errors import InputError, Location, suggest
from planner.ir import Op, Type, Value
from planner.targets.spyre.layouts.geometry import is_pair
from planner.targets.spyre.layouts.names import (
    BF16,
    BOOL,
    F16,
    F32,
    FP8,
    I32,
    QFP8CH,
    QFP8WT,
    element,
    lane_bits,
)
from planner.targets.spyre.ops import COMPARISONS, ELEMENTWISE, REDUCTIONS
from planner.targets.spyre.shapes import Shape, extents, infer_shape

PAIR_OPERANDS = {"layernormscale": 0, "layernormnorm": 1}
"""The ops that read the result of `exx2`, and as which operand."""
_INDEXED = ("gather", "index_put")
_LOGICAL = ("and", "or", "not")
_NAMED = ("barrier", "host")
_VIEWS = ("reshape", "transpose", "slice", "broadcast", "identity")
_ARITY: dict[str, int | None] = {
    **dict.fromkeys(("constant", "iota"), 0),
    **{name: row.arity for name, row in ELEMENTWISE.items()},
    **dict.fromkeys((*REDUCTIONS, *_VIEWS, "softmax"), 1),
    **dict.fromkeys(("matmul", "gather"), 2),
    "index_put": 3,
    **dict.fromkeys(("concat", *_NAMED), None),
}
_NEEDS_FLOATS = (
    *(name for name, row in ELEMENTWISE.items() if row.needs_floats),
    *("mean", "exx2", "softmax"),
)
_REQUIRED = object()
# Each attribute's kind, and its default.
_ATTRIBUTES: dict[str, dict[str, tuple[type, Any]]] = {
    **{name: {"axis": (int, -1)} for name in (*REDUCTIONS, "softmax", "concat")},
    "exx2": {"axis": (int, -1), "zero_mean": (bool, False)},
    "cast": {"own": (bool, False), "packing": (str, None)},
    "constant": {"value": (float, _REQUIRED), "shape": (tuple, ())},
    "iota": {"shape": (tuple, _REQUIRED), "axis": (int, -1)},
    "gelu": {"approximate": (str, "none")},
    "softplus": {"beta": (float, 1.0), "threshold": (float, 20.0)},
    "pow": {"exponent": (float, _REQUIRED)},
    "clamp": {"min": (float, None), "max": (float, None)},
    "layernormscale": {"eps": (float, 1e-5)},
    "reshape": {"shape": (tuple, _REQUIRED)},
    "broadcast": {"shape": (tuple, _REQUIRED)},
    "transpose": {"permutation": (tuple, None)},
    "slice": {"axis": (int, -1), "start": (int, 0), "stop": (int, None), "step": (int, 1)},
    "gather": {"axis": (int, 0)},
    "index_put": {"dim": (int, 0)},
    "barrier": {"name": (str, "barrier"), "shape": (tuple, None), "attributes": (dict, "{}")},
    "host": {"name": (str, _REQUIRED), "shape": (tuple, None), "attributes": (dict, "{}")},
}
_CHOICES = {"approximate": ("none", "tanh"), "packing": (QFP8CH, QFP8WT)}
_KIND_NAMES = {
    int: "an integer",
    float: "a number",
    bool: "true or false",
    str: "a string",
    tuple: "a list of integers",
    dict: "an object",
}
# Other spellings, torch-spyre's among them.
_ALIASES = {
    **{"realdiv": "div", "where3": "where", "select": "where", "gelufwd": "gelu", "clip": "clamp"},
    **{"relufwd": "relu", "equal": "eq", "notequal": "ne", "lesserthan": "lt", "amax": "max"},
    **{"lesserequal": "le", "greaterthan": "gt", "greaterequal": "ge", "amin": "min"},
    **{"cat": "concat", "embedding": "gather", "permute": "transpose", "view": "reshape"},
    **dict.fromkeys(("batchmatmul", "batchmatmulfp8", "bmm"), "matmul"),
}
_CASTS = {"dl16tofp32": F32, "fp32todl16": F16, "fp8todl16": F16, "qfp8ch": FP8, "qfp8wt": FP8}
OP_NAMES = (*_ARITY, *_ALIASES, *_CASTS)


def canonical_name(name: str) -> str:
    return "cast" if name in _CASTS else _ALIASES.get(name, name)


class GraphBuilder:
    """Collects ops in order. `taken` are names that the ops it adds by itself must avoid."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.ops: list[Op] = []
        self._taken = set(taken)
        self._suffixes: Counter[str] = Counter()
        self._promoted: dict[tuple[Value, Type], Value] = {}
        self._constants: set[Value] = set()
        self._location: Location | None = None
        self._notes: Mapping[str, Any] = {}

    def at(self, location: Location | None, **notes: Any) -> None:
        """Where the next ops come from. `notes` join their attributes."""
        self._location = location
        self._notes = {key: note for key, note in notes.items() if note is not None}

    @contextmanager
    def noting(self, **notes: Any) -> Iterator[None]:
        """Further notes, for the ops added meanwhile."""
        before = self._notes
        self.at(self._location, **{**before, **notes})
        yield
        self._notes = before

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            self._suffixes[stem] += 1
            name = f"{stem}_{self._suffixes[stem]}"
        self._taken.add(name)
        return name

    def add(
        self,
        kind: str,
        name: str,
        operands: Sequence[Value],
        dtype: Type | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> Value:
        attrs = dict(attrs or {})
        if kind in ("qfp8ch", "qfp8wt"):
            attrs["packing"] = kind
        kind, dtype = canonical_name(kind), dtype or _CASTS.get(kind)
        if kind in ("max", "min") and len(operands) == 2:
            kind = f"{kind}imum"
        if kind not in _ARITY:
            hint = suggest(kind, OP_NAMES) or "write an op that the device lacks as a `host` step"
            raise InputError(f"there is no op {kind}", self._location, hint)
        arity = _ARITY[kind]
        if arity not in (None, len(operands)) or (kind == "concat" and not operands):
            wanted = "at least 1" if arity is None else arity
            raise self._error(f"{kind} takes {wanted} inputs, but {name} has {len(operands)}")
        attrs = self._attributes(kind, attrs)
        self._check_statistics(kind, operands)
        operands = self._promote(kind, operands)
        try:
            shape = infer_shape(kind, [extents(operand) for operand in operands], attrs)
        except ValueError as error:
            raise self._error(f"{name}: {error}") from None
        inferred = self._dtype(kind, operands, dtype)
        if dtype not in (None, inferred):
            message = f"{name} is {inferred}, not {dtype}"
            raise self._error(message, "leave dtype out, and add a cast to change it")
        if kind == "softmax":
            return self._softmax(name, operands[0], attrs["axis"])
        return self._append(kind, name, operands, inferred, shape, attrs)

    def _append(
        self,
        kind: str,
        name: str,
        operands: Sequence[Value],
        dtype: Type,
        shape: Shape,
        attrs: Mapping[str, Any],
    ) -> Value:
        facts: dict[str, Any] = {}
        if kind == "exx2" or (kind in _VIEWS and is_pair(operands[0])):
            facts["pair"] = True
        if dtype == BOOL and operands and kind not in _NAMED:
            made_from = operands[0] if kind in _INDEXED else operands[-1]
            facts["bits"] = max(16, lane_bits(made_from))
        result = Value(name, Type("tensor", shape, dtype), self._location, facts)
        if kind == "constant":
            self._constants.add(result)
        attributes = {**attrs, **self._notes}
        self.ops.append(Op(kind, tuple(operands), (result,), attributes, (), self._location))
        return result

    def _error(self, message: str, hint: str | None = None) -> InputError:
        return InputError(message, self._location, hint)

    def _attributes(self, kind: str, written: Mapping[str, Any]) -> dict[str, Any]:
        known = _ATTRIBUTES.get(kind, {})
        for key in written:
            if key not in known:
                raise self._error(f"{kind} has no attribute {key}", suggest(key, known))
        attributes = {}
        for key, (sort, default) in known.items():
            given = written.get(key)
            if given is None and default is _REQUIRED:
                raise self._error(
                    f"{kind} needs the attribute {key}", f'add "attrs": {{"{key}": ...}}'
                )
            attributes[key] = default if given is None else self._attribute(key, sort, given)
        if attributes.get("beta") == 0:
            raise self._error("the beta of softplus cannot be 0")
        return attributes

    def _attribute(self, key: str, sort: type, given: Any) -> Any:
        if key in _CHOICES:
            for choice in _CHOICES[key]:
                if choice.lower() == str(given).lower():
                    return choice
            raise self._error(f"{key} cannot be {given}", suggest(str(given), _CHOICES[key]))
        if sort is float and (isinstance(given, int) or given in ("inf", "-inf", "nan")):
            given = float(str(int(given) if isinstance(given, bool) else given))
        if sort is tuple and isinstance(given, list | tuple):
            if all(type(item) is int for item in given):
                return tuple(given)
        elif sort is dict and isinstance(given, dict):
            return json.dumps(given)  # As text it cannot change, and the kernel can hold it.
        elif type(given) is sort:
            return given
        raise self._error(f"{key} must be {_KIND_NAMES[sort]}, not {given!r}")

    def _check_statistics(self, kind: str, operands: Sequence[Value]) -> None:
        expected = PAIR_OPERANDS.get(kind)
        for position, operand in enumerate(operands):
            if position == expected and not is_pair(operand):
                raise self._error(f"{kind} needs the result of exx2, which {operand.name} is not")
            if is_pair(operand) and position != expected and kind not in ("reshape", "transpose"):
                message = f"{operand.name} is EXX2, which {kind} cannot read"
                raise self._error(message, "only layernormscale and layernormnorm read it")

    def _promote(self, kind: str, operands: Sequence[Value]) -> Sequence[Value]:
        """As in PyTorch, operands are cast to the widest; a constant follows the tensors."""
        if kind in ("cast", "gather", "matmul", *_NAMED, *_VIEWS) or not operands:
            return operands
        if kind == "index_put":
            cache, indices, rows = operands
            return [cache, indices, self._as_wide_as(self._cast(rows, element(cache)), cache)]
        if kind in _LOGICAL:
            return [self._cast(operand, BOOL) for operand in operands]
        skipped = 1 if kind == "where" else 0
        numbers = operands[skipped:]
        if FP8 in map(element, numbers) and kind != "concat":
            message = f"{kind} cannot read fp8: it feeds only matmul and a cast to f16"
            raise self._error(message)
        tensors = [element(v) for v in numbers if v not in self._constants]
        common = _widest(tensors or [element(v) for v in numbers])
        if not common.is_float:
            common = _widest([element(v) for v in numbers])
        if not common.is_float and kind in _NEEDS_FLOATS:
            common = F32
        if common == BOOL and kind not in ("where", "concat", "max", "min"):
            common = F16
        if common == BOOL and kind == "concat":
            computed = [mask for mask in operands if mask not in self._constants] or operands
            return [self._as_wide_as(mask, computed[-1]) for mask in operands]
        conditions = [self._cast(operand, BOOL) for operand in operands[:skipped]]
        return [*conditions, *(self._cast(operand, common) for operand in numbers)]

    def _cast(self, value: Value, dtype: Type) -> Value:
        if element(value) == dtype:
            return value
        if (value, dtype) not in self._promoted:
            name = self.fresh(f"{value.name}_{dtype}")
            with self.noting(recorded=None):
                self._promoted[value, dtype] = self.add("cast", name, [value], dtype)
        return self._promoted[value, dtype]

    def _as_wide_as(self, value: Value, other: Value) -> Value:
        """Masks that share an array need one width, so one of another is compared again."""
        if lane_bits(value) == lane_bits(other):
            return value
        floats = self._cast(value, F32 if lane_bits(other) == 32 else F16)
        return self._cast(floats, BOOL)

    def _dtype(self, kind: str, operands: Sequence[Value], written: Type | None) -> Type:
        types = [element(operand) for operand in operands]
        if kind == "cast":
            if written is None:
                raise self._error("cast needs a dtype", 'add "dtype": "f32"')
            if FP8 in (written, types[0]) and {written, types[0]} - {FP8, F16, BF16}:
                message = f"there is no cast from {types[0]} to {written}"
                raise self._error(message, "fp8 is cast from and to f16; go through it")
            return written
        if (kind == "iota" and written == BOOL) or (kind == "matmul" and BOOL in types):
            raise self._error(f"there is no {kind} of bool", "use numbers, and compare the result")
        if kind in ("constant", "iota", *_NAMED):
            return written or next(iter(types), I32 if kind == "iota" else F32)
        if kind in _INDEXED and types[1] != I32:
            raise self._error(f"the indices {operands[1].name} are {types[1]}, not integers")
        if kind == "matmul":
            if types[0] != types[1] and {*types} != {F16, BF16}:
                message = f"matmul cannot multiply {types[0]} by {types[1]}"
                raise self._error(message, "cast one operand")
            return F16 if types[0] == FP8 else types[0]
        if kind in COMPARISONS:
            return BOOL
        return types[1] if kind == "where" else types[0]

    def _softmax(self, name: str, x: Value, axis: int) -> Value:
        peak = self.add("max", self.fresh(f"{name}_max"), [x], attrs={"axis": axis})
        shifted = self.add("sub", self.fresh(f"{name}_shifted"), [x, peak])
        powers = self.add("exp", self.fresh(f"{name}_exp"), [shifted])
        total = self.add("sum", self.fresh(f"{name}_sum"), [powers], attrs={"axis": axis})
        return self.add("div", name, [powers, total])


def _widest(types: Sequence[Type]) -> Type:
    if F16 in types and BF16 in types:
        return F32
    return max(types, key=lambda type_: (type_.is_float, type_.bits or math.inf))
