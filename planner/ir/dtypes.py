"""The one table of element types, and the ways in which people spell them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, NamedTuple, cast

import numpy as np


class DType(NamedTuple):
    """`held_as` names the type with the same bits in NumPy or `ml_dtypes`, if they have one."""

    bits: int
    is_float: bool
    held_as: str | None = None

    @property
    def numpy(self) -> np.dtype[Any] | None:
        return None if self.held_as is None else _numpy_dtype(self.held_as)


@cache
def _numpy_dtype(name: str) -> np.dtype[Any]:
    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes  # Only when needed: version 0.7 takes longer to load than a kernel to plan.

    scalar: type[np.generic] = getattr(ml_dtypes, name)
    return np.dtype(scalar)


def float_limits(held: np.dtype[Any]) -> np.finfo[Any]:
    if hasattr(np, held.name):
        return np.finfo(held)
    import ml_dtypes

    return cast("np.finfo[Any]", ml_dtypes.finfo(held))  # type: ignore[no-untyped-call]


_NAMED = {
    "index": DType(64, False, "int64"),
    "i1": DType(1, False, "bool"),
    "f64": DType(64, True, "float64"),
    "f32": DType(32, True, "float32"),
    "tf32": DType(32, True, "float32"),
    "f16": DType(16, True, "float16"),
    "bf16": DType(16, True, "bfloat16"),
    "f8E4M3FN": DType(8, True, "float8_e4m3fn"),
    "f8E4M3FNUZ": DType(8, True, "float8_e4m3fnuz"),
    "f8E4M3": DType(8, True, "float8_e4m3"),
    "f8E5M2": DType(8, True, "float8_e5m2"),
    "f8E5M2FNUZ": DType(8, True, "float8_e5m2fnuz"),
    "f8E8M0FNU": DType(8, True, "float8_e8m0fnu"),
    "f4E2M1FN": DType(4, True, "float4_e2m1fn"),
    "!pto.hif8": DType(8, True),
    "!pto.f4E2M1x2": DType(8, True),
    "!pto.f4E1M2x2": DType(8, True),
    "!pto.bf16x2": DType(32, True),
    "!spyreop.df16": DType(16, True),
}
_INTEGER = re.compile(r"([su]?)i([1-9][0-9]{0,3})")
_OTHER_FLOAT = re.compile(r"(?:bf|f|tf)([1-9][0-9]{0,2})(?:E\w+)?")


@lru_cache(maxsize=1024)
def dtype_named(name: str) -> DType | None:
    """By MLIR's name; None for a type that is not a number. Signless integers read as signed."""
    if name in _NAMED:
        return _NAMED[name]
    if integer := _INTEGER.fullmatch(name):
        bits, kind = int(integer[2]), "uint" if integer[1] == "u" else "int"
        if bits == 1:
            return _NAMED["i1"]
        held = f"{kind}{bits}" if bits in (8, 16, 32, 64) else None
        return DType(bits, False, held)
    other = _OTHER_FLOAT.fullmatch(name)
    return DType(int(other[1]), True) if other else None


_LIBRARY = re.compile(r"^(?:torch|numpy|np|jnp|tl|ml_dtypes|!?pto)\.")
_STEMS = {"bfloat": "bf", "float": "f", "fp": "f", "uint": "ui", "u": "ui", "int": "si", "s": "si"}
_STEM = re.compile(rf"^({'|'.join(_STEMS)})(?=\d)")
_WORDS = {"half": "f16", "float": "f32", "double": "f64", "bool": "i1", "f8e4m3": "f8e4m3fn"}


def _folded(text: str) -> str:
    word = _LIBRARY.sub("", text.strip().lower()).replace("_", "")
    word = _STEM.sub(lambda stem: _STEMS[stem[1]], word)
    return _WORDS.get(word, word)


def mlir_dtype(text: str, known: Iterable[str]) -> str | None:
    """The one of `known` that the text means: `float16`, `fp16` and `torch.float16` are `f16`.

    `int32` is `si32`, or `i32` where that is unknown.
    """
    spellings = {_folded(name): name for name in known}
    word = _folded(text)
    return spellings.get(word) or spellings.get(word.replace("si", "i"))
