"""An output that names an input does not destroy it: the input is first copied beside itself.

    $ planner emit k.pto -o k.pto
    warning: the output k.pto is also an input; what it held is kept as k.pto.orig

`text.py` reports here each file that it reads or writes, so no command lists its inputs. Files are
told apart by inode, which sees through every link and spelling of a path.
"""

from __future__ import annotations

import filecmp
import itertools
import os
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from planner.errors import Notice

_Identity = tuple[int, int, int, int]


def _identity(status: os.stat_result) -> _Identity:
    """The inode of a deleted file is used again, so its time and size count too."""
    return status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size


@dataclass
class _Files:
    """Those of one command or, in Python, of the process."""

    warn: Callable[[Notice], None]
    read: set[_Identity] = field(default_factory=set)
    written: set[_Identity] = field(default_factory=set)


_files = _Files(lambda notice: warnings.warn(notice.message, stacklevel=1))


@contextmanager
def one_command(warn: Callable[[Notice], None]) -> Iterator[None]:
    """Within it, only what is read from now on is an input, and `warn` is told of each copy."""
    global _files
    before, _files = _files, _Files(warn)
    try:
        yield
    finally:
        _files = before


def note_read(descriptor: int) -> None:
    _files.read.add(_identity(os.fstat(descriptor)))


def replace(path: str | os.PathLike[str], draft: Path) -> None:
    """Puts `draft` in the place of the file that `path` leads to."""
    target = Path(path).resolve()
    if target.exists():
        draft.chmod(target.stat().st_mode)
        if _is_input(target) and not filecmp.cmp(target, draft, shallow=False):
            keep_copy(path, f"the output {path} is also an input")
    _files.written.add(_identity(draft.stat()))
    draft.replace(target)


def _is_input(path: Path) -> bool:
    """Our own output is not, or a tuner that reloads its best plan would pile up copies."""
    identity = _identity(path.stat())
    return identity in _files.read and identity not in _files.written


def keep_copy(path: str | os.PathLike[str], reason: str) -> None:
    """As NAME.orig, or NAME.orig.2 and so on. A search for kernels finds none of these."""
    original = Path(path).resolve() if Path(path).is_symlink() else Path(path)
    copy = _new_file(f"{original}.orig")
    try:
        shutil.copy2(original, copy)
    except BaseException:
        copy.unlink()
        raise
    _files.warn(Notice(f"{reason}; what it held is kept as {copy}"))


def _new_file(name: str) -> Path:
    path, numbers = Path(name), itertools.count(2)
    while True:
        try:
            path.touch(mode=0o600, exist_ok=False)
        except FileExistsError:
            path = Path(f"{name}.{next(numbers)}")
        else:
            return path
