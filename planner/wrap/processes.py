"""Runs a build, and ends all of it when asked to stop.

The build stays in our process group, so that it keeps the terminal. A signal for that group would
also reach whoever started us, so the build's processes are found one by one instead: they are those
that descend from us. Only on Linux does that include one whose parent has ended.
"""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from planner.signals import shell_status, stoppable

_GRACE_SECONDS = 3  # For `make` and its like to delete half-written files.
_POLL_SECONDS = 0.05
_PR_SET_CHILD_SUBREAPER = 36


def run_to_the_end(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """The command's status, as a shell gives it."""
    not_the_builds = set(psutil.Process().children())
    # An interrupt could land just after a wait, and lose the status that it found.
    with _adopting_orphans(), stoppable(interrupt=False) as stop:
        build = subprocess.Popen(command, env=environment, close_fds=False)
        while _reap(build) is None and stop.number is None:
            time.sleep(_POLL_SECONDS)
        status = build.wait() if stop.number is None else _end(build, stop.number, not_the_builds)
    return shell_status(status)


@contextmanager
def _adopting_orphans() -> Iterator[None]:
    """A shell that is stopped leaves its children running. This makes them ours, not init's."""

    def adopt(wanted: bool) -> None:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(wanted), 0, 0, 0)

    adopt(True)
    try:
        yield
    finally:
        adopt(False)


def _reap(build: subprocess.Popen[bytes]) -> int | None:
    """As `build.poll()`, but the orphans that have ended do not stay as zombies either."""
    with suppress(ChildProcessError):  # No child is left.
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, status = ended
            if pid == build.pid:
                build.returncode = os.waitstatus_to_exitcode(status)
    return build.poll()


def _end(build: subprocess.Popen[bytes], number: int, spared: set[psutil.Process]) -> int:
    """Passes the signal on, and kills what outlasts the grace. Returns the command's status."""
    is_told = number == signal.SIGINT and _has_the_terminal()  # Ctrl-C goes to the whole group.
    if not is_told:
        _send(number, _descendants(spared))
    deadline = time.monotonic() + _GRACE_SECONDS
    while _descendants(spared) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        _reap(build)
    status = _reap(build)
    killed: list[psutil.Process] = []
    while left := [each for each in _descendants(spared) if each not in killed]:
        _send(signal.SIGKILL, left)
        killed += left
        time.sleep(_POLL_SECONDS)  # One may have forked just before.
        _reap(build)
    return -number if status is None else status


def _has_the_terminal() -> bool:
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _send(number: int, processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):  # It has ended, or is another user's.
            process.send_signal(number)


def _descendants(spared: set[psutil.Process]) -> list[psutil.Process]:
    """But for the `spared` children and theirs. Parents come first, so they start no more."""
    found = []
    for child in set(psutil.Process().children()) - spared:
        with suppress(psutil.Error):
            found += [child, *child.children(recursive=True)]
    return found
