"""Files as text: reading them as people save them, and writing them whole or not at all."""

from __future__ import annotations

import codecs
import difflib
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import IO

from planner import overwrites
from planner.arguments import expect
from planner.binaries import HEAD_BYTES, kind_of
from planner.errors import InputError, Source
from planner.limits import Limits

_CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x19]")
_STREAMS = {"/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}


def read_source(path: str | os.PathLike[str], limits: Limits) -> Source:
    with opened(path) as file:
        data = read_bounded(file, limits)
    return to_source(str(path), data, limits)


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[BufferedReader]:
    _check_path(path, "read")
    try:
        with Path(path).open("rb") as file:
            overwrites.note_read(file.fileno())
            yield file
    except OSError as error:
        hint = _similar_file(Path(path)) if isinstance(error, FileNotFoundError) else None
        raise InputError(f"cannot read {path}: {error.strerror}", hint=hint) from None
    except ValueError as error:
        raise InputError(f"cannot read {str(path)!r}: {error}") from None


def _check_path(path: str | os.PathLike[str], verb: str) -> None:
    """`Path` would take an empty one, as from a shell variable that is not set, for `.`."""
    expect("path", path, str | os.PathLike, "a path")
    if path == "":
        raise InputError(f"cannot {verb} a file whose name is empty")


def _similar_file(missing: Path) -> str | None:
    try:
        names = [path.name for path in missing.parent.iterdir() if path.name != missing.name]
    except OSError:
        return None
    close = difflib.get_close_matches(missing.name, names, n=1, cutoff=0.8)
    return f"did you mean {missing.parent / close[0]}?" if close else None


def read_bounded(file: IO[bytes], limits: Limits) -> bytes:
    """Stops just past the limit. One large read would reserve all that the limit allows."""
    data = bytearray()
    while len(data) <= limits.file_bytes and (piece := file.read(1 << 20)):
        data += piece
    return bytes(data)


def to_source(name: str, content: str | bytes, limits: Limits) -> Source:
    """Bytes are UTF-8, or UTF-16 with its byte-order mark. Line ends become `\\n`."""
    start = Source(name, "").at(0)
    if isinstance(content, bytes) and (kind := kind_of(content)):
        raise InputError(f"cannot be read as text: this is {kind.name}", start, kind.hint)
    limits.check("file_bytes", len(content), start)
    text = _decoded(name, content) if isinstance(content, bytes) else content
    source = Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    if source.text.count("\0", 0, HEAD_BYTES) > 1:
        raise InputError("not text: this is a binary file, with NUL bytes", start)
    if (offset := source.text.find("\0")) >= 0:
        raise InputError("text cannot hold NUL bytes", source.at(offset))
    return source


def _decoded(name: str, content: bytes) -> str:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = "utf-16" if wide else "utf-8"
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        if not wide and _CONTROL_BYTE.search(content[:HEAD_BYTES]):
            raise InputError("not text: this is a binary file", Source(name, "").at(0)) from None
        before = error.object[: error.start].decode(encoding, "replace")
        location = Source(name, before).at(len(before))
        raise InputError(f"not {encoding.upper()} text", location, "save it as UTF-8") from None


def write_whole(path: str | os.PathLike[str], content: str | bytes) -> None:
    """A failure leaves an existing file as it was. If that is an input, a copy of it is kept."""
    data = content.encode() if isinstance(content, str) else content
    with writing(path):
        _refuse_folder(path)
        if (descriptor := _descriptor(path)) is not None:
            with os.fdopen(descriptor, "wb", closefd=False) as stream:
                stream.write(data)
        elif _is_special(path):
            Path(path).write_bytes(data)
        else:
            with _folder_beside(path) as folder:
                draft = Path(folder, "draft")
                draft.write_bytes(data)
                overwrites.replace(path, draft)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fails as `write_whole` would, so that long work is not done in vain."""
    with writing(path):
        _refuse_folder(path)
        if _descriptor(path) is None and not _is_special(path):
            _folder_beside(path).cleanup()


def _refuse_folder(path: str | os.PathLike[str]) -> None:
    if Path(path).is_dir() or str(path).endswith(os.sep):
        raise InputError(f"cannot write {path}: it is a folder", hint="name a file in it")


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turns a failure into a message."""
    _check_path(path, "write")
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        folder = Path(path).parent
        is_missing = isinstance(error, FileNotFoundError) and not folder.exists()
        hint = f"make the folder {folder} first" if is_missing else None
        raise InputError(f"cannot write {path}: {error.strerror}", hint=hint) from None
    except (ValueError, RuntimeError) as error:  # A NUL in the path, or links in a circle.
        raise InputError(f"cannot write {str(path)!r}: {error}") from None


def _descriptor(path: str | os.PathLike[str]) -> int | None:
    """The open stream that a path names. To replace its file would undo a shell's `>>`."""
    named = re.fullmatch(r"/dev/fd/([0-9]{1,9})", _STREAMS.get(str(path), str(path)))
    return int(named[1]) if named else None


def _is_special(path: str | os.PathLike[str]) -> bool:
    """A device or a pipe, which cannot be replaced."""
    return Path(path).exists() and not Path(path).is_file()


def _folder_beside(path: str | os.PathLike[str]) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(dir=Path(path).resolve().parent, prefix=".planner-")


def check_folder(path: Path) -> Path:
    """Fails if no file can be put in it. Returns the nearest folder that exists already."""
    with writing(path):
        existing = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
        tempfile.TemporaryFile(dir=existing).close()
    return existing


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror}") from None
