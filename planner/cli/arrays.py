"""A kernel's arguments and results, as NumPy's `.npz`."""

from __future__ import annotations

import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from planner.binaries import ARRAYS, ZIP, kind_of
from planner.errors import InputError
from planner.limits import Limits
from planner.text import opened, write_whole

_WIDEST_ELEMENT = 8
_HOW_TO_SAVE = "write it with numpy.savez(path, arg0=..., arg1=...)"
# RuntimeError is for a password, or a compression that Python lacks.
_DAMAGE = (OSError, ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error)


def read_arrays(path: str, limits: Limits) -> dict[str, NDArray[Any]]:
    with opened(path) as file:
        kind = kind_of(file.peek())
        if kind not in (ARRAYS, ZIP):
            found = f"{kind.name}, " if kind else ""
            raise InputError(f"{path} is {found}not an .npz archive", hint=_HOW_TO_SAVE)
        try:
            return _unpacked(file, limits)
        except _DAMAGE as error:
            raise InputError(f"cannot read {path}: {error}", hint=_HOW_TO_SAVE) from None


def _unpacked(file: BinaryIO, limits: Limits) -> dict[str, NDArray[Any]]:
    with zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.check("tensor_elements", size // _WIDEST_ELEMENT)
    file.seek(0)
    with np.load(file, allow_pickle=False) as arrays:
        members = {key: arrays[key] for key in arrays.files}
    for key, member in members.items():
        if not isinstance(member, np.ndarray):
            raise ValueError(f"this is a zip file whose member {key} is not an array")
    return members


def write_arrays(path: str, arrays: Mapping[str, NDArray[Any]]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    write_whole(path, buffer.getvalue())
