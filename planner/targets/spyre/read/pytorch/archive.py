"""Takes the JSON out of a `.pt2` file. Its weights and pickles are never opened."""

from __future__ import annotations

import lzma
import re
import zipfile
import zlib
from dataclasses import dataclass
from typing import Any, BinaryIO

from planner.binaries import EXPORTED_PROGRAM, HEAD_BYTES, ZIP, kind_of
from planner.errors import InputError
from planner.ir.document import Document
from planner.limits import Limits
from planner.text import read_bounded, to_source

_MODEL = re.compile(r"([^/]+/)?models/([^/]+)\.json")
_SCHEMA = 8
_HOW_TO_SAVE = "write it with torch.export.save(torch.export.export(model, inputs), path)"


@dataclass(frozen=True)
class Archive:
    """`tensors` says where each weight and constant is stored, by its name."""

    model: dict[str, Any]
    tensors: dict[str, Any]


def read_archive(name: str, file: BinaryIO, limits: Limits) -> Archive:
    try:
        kind = kind_of(file.read(HEAD_BYTES))
        with zipfile.ZipFile(file) as archive:
            has_model = any(map(_MODEL.fullmatch, archive.namelist()))
            if kind and kind not in (ZIP, EXPORTED_PROGRAM) and not has_model:
                raise InputError(f"{name} is {kind.name}, and not a kernel", hint=kind.hint)
            return _contents(name, archive, limits)
    except (
        *(zipfile.BadZipFile, zlib.error, lzma.LZMAError),
        *(EOFError, NotImplementedError, OSError, RuntimeError, ValueError),
    ) as error:
        raise InputError(f"cannot unzip {name}: {error}", hint="is the file truncated?") from None


def _contents(name: str, archive: zipfile.ZipFile, limits: Limits) -> Archive:
    members = archive.namelist()

    def json_of(member: str) -> dict[str, Any]:
        limits.check("file_bytes", archive.getinfo(member).file_size)
        with archive.open(member) as file:
            source = to_source(f"{name}/{member}", read_bounded(file, limits), limits)
        return Document(source, limits).data

    models = [match for member in members if (match := _MODEL.fullmatch(member))]
    if not models:
        message = f"{name} is a zip file, but is truncated or holds no exported program"
        raise InputError(message, hint=_HOW_TO_SAVE)
    if len(models) > 1:
        raise InputError(f"{name} holds {len(models)} programs", hint="save each to its own file")
    model, (folder, stem) = json_of(models[0].group()), models[0].groups("")
    version = model.get("schema_version")
    if not isinstance(version, dict) or version.get("major") != _SCHEMA:
        message = f"{name} is not in version {_SCHEMA} of PyTorch's export format"
        raise InputError(message, hint=f"with a current PyTorch, {_HOW_TO_SAVE}")
    tensors: dict[str, Any] = {}
    for kind in ("weights", "constants"):
        member = f"{folder}data/{kind}/{stem}_{kind}_config.json"
        if member in members and isinstance(config := json_of(member).get("config"), dict):
            tensors |= config
    return Archive(model, tensors)
