"""Files as text: reading them as people save them, and writing them whole or not at all."""

from __future__ import annotations

import codecs
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import IO

from planner.errors import InputError, Source
from planner.limits import Limits

ZIP_MARK = b"PK\x03\x04"


def read_source(path: str | os.PathLike[str], limits: Limits) -> Source:
    with opened(path) as file:
        data = read_bounded(file, limits)
    return to_source(str(path), data, limits)


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[BufferedReader]:
    try:
        with Path(path).open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"cannot read {str(path)!r}: {error}") from None


def read_bounded(file: IO[bytes], limits: Limits) -> bytes:
    """Stops just past the limit. One large read would reserve all that the limit allows."""
    data = bytearray()
    while len(data) <= limits.file_bytes and (piece := file.read(1 << 20)):
        data += piece
    return bytes(data)


def to_source(name: str, content: str | bytes, limits: Limits) -> Source:
    """Bytes are UTF-8, or UTF-16 with its byte-order mark. Line ends become `\\n`."""
    limits.check("file_bytes", len(content), Source(name, "").at(0))
    if isinstance(content, bytes):
        if content.startswith(ZIP_MARK):
            raise InputError("not text: this is a zip file", Source(name, "").at(0))
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        encoding = "utf-16" if wide else "utf-8"
        try:
            content = content.decode(encoding)
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(encoding, "replace")
            location = Source(name, before).at(len(before))
            raise InputError(f"not {encoding.upper()} text", location, "save it as UTF-8") from None
    source = Source(name, content.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    if "\0" in source.text:
        location = Source(name, "").at(0)
        raise InputError("not text: it holds NUL bytes", location, "save it as UTF-8")
    return source


def write_whole(path: str | os.PathLike[str], content: str | bytes) -> None:
    """A failure leaves an existing file as it was."""
    data = content.encode() if isinstance(content, str) else content
    try:
        if Path(path).exists() and not Path(path).is_file():
            Path(path).write_bytes(data)  # A device or a pipe cannot be replaced.
            return
        target = Path(path).resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".planner-") as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(data)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"cannot write {str(path)!r}: {error}") from None


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror}") from None
