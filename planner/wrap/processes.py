"""Runs a build, and ends all of it when asked to stop.

The build stays in our process group, so that it keeps the terminal. A signal for that group would
also reach whoever started us, so the build's processes are found one by one instead: on Linux, they
are those that descend from us. Elsewhere only the command itself is known.
"""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from planner.signals import shell_status, stoppable

_GRACE_SECONDS = 3  # For `make` and its like to delete half-written files.
_POLL_SECONDS = 0.05
_PR_SET_CHILD_SUBREAPER = 36


def run_to_the_end(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """The command's status, as a shell gives it."""
    not_the_builds = set(_children()[os.getpid()])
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


def _end(build: subprocess.Popen[bytes], number: int, spared: set[int]) -> int:
    """Passes the signal on, and kills what outlasts the grace. Returns the command's status."""

    def running() -> set[int]:
        own = {build.pid} if _reap(build) is None else set()
        return own | _descendants(spared)

    is_told = number == signal.SIGINT and _has_the_terminal()  # Ctrl-C goes to the whole group.
    if not is_told:
        _send(number, running())
    deadline = time.monotonic() + _GRACE_SECONDS
    while running() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    status = _reap(build)
    killed: set[int] = set()
    while left := running() - killed:  # One may fork as it is killed.
        _send(signal.SIGKILL, left)
        killed |= left
        time.sleep(_POLL_SECONDS)
    return -number if status is None else status


def _has_the_terminal() -> bool:
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _send(number: int, pids: Iterable[int]) -> None:
    """Oldest first, as far as their numbers tell, so that a shell does not start its next step."""
    for pid in sorted(pids):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _descendants(spared: set[int]) -> set[int]:
    """But for the `spared` children, and theirs."""
    children = _children()
    pending = [pid for pid in children[os.getpid()] if pid not in spared]
    found = set()
    while pending:
        pid = pending.pop()
        found.add(pid)
        pending += children.pop(pid, [])
    return found


def _children() -> defaultdict[int, list[int]]:
    """The running processes, by their parents."""
    children: defaultdict[int, list[int]] = defaultdict(list)
    if os.path.realpath("/proc/self") != f"/proc/{os.getpid()}":
        return children  # There is no /proc, or it numbers the processes of another namespace.
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):  # It has just ended.
            # "PID (NAME) STATE PARENT ...", and NAME may hold anything.
            state, parent, *_ = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            if state != b"Z":
                children[int(parent)].append(int(folder.name))
    return children
