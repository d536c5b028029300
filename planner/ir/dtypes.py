"""Element types as people write them: `float16`, `fp16` and `torch.float16` are all `f16`."""

from __future__ import annotations

import re
from collections.abc import Iterable

_LIBRARY = re.compile(r"^(?:torch|numpy|np|jnp|tl|ml_dtypes|!?pto)\.")
_STEMS = {"bfloat": "bf", "float": "f", "fp": "f", "uint": "ui", "u": "ui", "int": "si", "s": "si"}
_STEM = re.compile(rf"^({'|'.join(_STEMS)})(?=\d)")
_WORDS = {"half": "f16", "float": "f32", "double": "f64", "bool": "i1", "f8e4m3": "f8e4m3fn"}


def _folded(text: str) -> str:
    word = _LIBRARY.sub("", text.strip().lower()).replace("_", "")
    word = _STEM.sub(lambda stem: _STEMS[stem[1]], word)
    return _WORDS.get(word, word)


def mlir_dtype(text: str, known: Iterable[str]) -> str | None:
    """The one of `known` that the text means. `int32` is `si32`, or `i32` where that is unknown."""
    spellings = {_folded(name): name for name in known}
    word = _folded(text)
    return spellings.get(word) or spellings.get(word.replace("si", "i"))
