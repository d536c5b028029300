"""Ending on request. SIGTERM and SIGHUP unwind as Ctrl-C does, so one clean-up serves all three."""

from __future__ import annotations

import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_REQUESTS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
# `timeout` signals a process and then its group. Such an echo must not cut the clean-up short.
_ECHO_SECONDS = 1.0
_WATCH_SECONDS = 0.2


class Stop:
    """`number` is the signal that asked for it, once one has.

    No dataclass, whose import would slow every call that passes through `wrap`.
    """

    number: int | None = None


@contextmanager
def stoppable(*, interrupt: bool = True) -> Iterator[Stop]:
    """A request is noted and, with `interrupt`, raises `KeyboardInterrupt`.

    A signal that we were started to ignore, as by `nohup`, stays ignored.
    """
    stop, before, raised_at = Stop(), {}, -math.inf

    def handle(number: int, _frame: object) -> None:
        nonlocal raised_at
        stop.number = stop.number or number
        if interrupt and time.monotonic() - raised_at > _ECHO_SECONDS:
            raised_at = time.monotonic()
            raise KeyboardInterrupt

    if threading.current_thread() is threading.main_thread():  # No other may set a handler.
        for number in _REQUESTS:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                before[number] = signal.signal(number, handle)
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def holding_ctrl_c() -> Iterator[None]:
    """Workers started within it inherit the block, or Ctrl-C before `serve` prints tracebacks."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # Its start would unblock the signal.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def serve(parent: int) -> None:
    """For a worker: leave Ctrl-C to the parent, and end if that is gone, however it went."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def shell_status(returncode: int) -> int:
    """Python gives a death by signal N as -N, and a shell as 128 + N."""
    return returncode if returncode >= 0 else 128 - returncode
