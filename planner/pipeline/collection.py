"""Pauses Python's collector of cycles during a stage.

Planning makes many small objects that all stay alive, and the collector's passes over them free
nothing, but take a sixth of the time.
"""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOCK = threading.Lock()


@contextmanager
def paused() -> Iterator[None]:
    """The thread that pauses it resumes it, so overlapping calls cannot keep it off for ever."""
    with _LOCK:
        was_running = gc.isenabled()
        gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
