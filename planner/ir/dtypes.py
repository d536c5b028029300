"""The one table of element types, and the ways in which people spell them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np


class DType(NamedTuple):
    """`numpy` is None where NumPy has no type with the same bits."""

    bits: int
    is_float: bool
    numpy: np.dtype[Any] | None = None


def _float(bits: int, scalar: type) -> DType:
    return DType(bits, True, np.dtype(scalar))


_NAMED = {
    "index": DType(64, False, np.dtype(np.int64)),
    "i1": DType(1, False, np.dtype(np.bool_)),
    "f64": _float(64, np.float64),
    "f32": _float(32, np.float32),
    "tf32": _float(32, np.float32),
    "f16": _float(16, np.float16),
    "bf16": _float(16, ml_dtypes.bfloat16),
    "f8E4M3FN": _float(8, ml_dtypes.float8_e4m3fn),
    "f8E4M3FNUZ": _float(8, ml_dtypes.float8_e4m3fnuz),
    "f8E4M3": _float(8, ml_dtypes.float8_e4m3),
    "f8E5M2": _float(8, ml_dtypes.float8_e5m2),
    "f8E5M2FNUZ": _float(8, ml_dtypes.float8_e5m2fnuz),
    "f8E8M0FNU": _float(8, ml_dtypes.float8_e8m0fnu),
    "f4E2M1FN": _float(4, ml_dtypes.float4_e2m1fn),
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
        bits, kind = int(integer[2]), "u" if integer[1] == "u" else "i"
        if bits == 1:
            return _NAMED["i1"]
        held = np.dtype(f"{kind}{bits // 8}") if bits in (8, 16, 32, 64) else None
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
