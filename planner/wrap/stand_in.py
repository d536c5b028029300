"""One call of `ptoas`. Whatever goes wrong on our side, it ends as the original call would have."""

from __future__ import annotations

import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

from planner.signals import shell_status, stoppable
from planner.wrap import folder as shared
from planner.wrap.invocation import Invocation

_NOT_FOUND = 127


def main(program: str, arguments: list[str]) -> NoReturn:
    """`program` is the stand-in that was started."""
    call = _Call(Path(program), arguments)
    with stoppable() as stop:
        try:
            call.try_ours()
        except KeyboardInterrupt:  # On its way here, it has killed our child.
            sys.exit(shell_status(-(stop.number or signal.SIGINT)))
        except Exception as error:  # Even a fault of ours must not break the build.
            call.note(shared.FELL_BACK, f"a fault in the planner: {error!r}")
    call.run_original()


class _Call:
    def __init__(self, program: Path, arguments: list[str]) -> None:
        self._started = time.monotonic()
        self._folder, self._arguments = program.parent.parent, arguments
        self._input: str | None = None
        self._settings = shared.read_settings(self._folder)
        self._environment = _unwrapped(self._settings.ptoas_bin)
        self._real = self._find_real(by_variable=program.parent.name == shared.IN_VARIABLE)

    def _find_real(self, *, by_variable: bool) -> str:
        """The one that the caller would have got, by the way in which it found us."""
        named, folders = self._settings.ptoas_bin, os.get_exec_path(self._environment)
        on_path = [str(Path(folder, "ptoas")) for folder in folders]
        by_name = [named, *(str(Path(folder, named)) for folder in folders)] if named else []
        for path in (*by_name, *on_path) if by_variable else (*on_path, *by_name):
            if Path(path).is_file() and os.access(path, os.X_OK) and not shared.folder_of(path):
                return str(Path(path).absolute())
        self.note(shared.PASSED_THROUGH, "there is no real ptoas")
        sys.stderr.write("planner wrap: error: there is no ptoas on PATH or in PTOAS_BIN\n")
        sys.exit(_NOT_FOUND)

    def note(self, outcome: str, reason: str | None, **more: Any) -> None:
        call = {
            "outcome": outcome,
            "reason": reason,
            "input": self._input,
            "arguments": self._arguments,
            "seconds": round(time.monotonic() - self._started, 3),
        }
        shared.record(self._folder, self._settings.log, call | more)

    def run_original(self) -> NoReturn:
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these; exec keeps that.
            signal.signal(number, signal.SIG_DFL)
        os.execve(self._real, [self._real, *self._arguments], self._environment)

    def try_ours(self) -> None:
        """Exits if it has answered the call, and returns if the original is to run."""
        invocation = Invocation(self._arguments)
        self._input = invocation.input
        if invocation.asks_version:
            self._print_version()
        if reason := invocation.why_not_ours():
            self.note(shared.PASSED_THROUGH, reason)
            return
        import tempfile

        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            self._compile(invocation, Path(scratch))

    def _print_version(self) -> NoReturn:
        """TileLang's cache is keyed by the first line, so other options must give another one."""
        status, out, err = self._run_real(self._arguments)
        first, newline, rest = out.partition(b"\n")
        self.note(shared.PASSED_THROUGH, "--version")
        _finish(status, b"%b (%b)%b%b" % (first, self._settings.stamp.encode(), newline, rest), err)

    def _compile(self, invocation: Invocation, scratch: Path) -> None:
        original = invocation.input or ""
        (scratch / "input").mkdir()
        ours = scratch / "input" / Path(original).name  # Symbols and messages may use the name.
        report = self._plan(original, ours, scratch / "report.json", invocation.may_alias)
        if report["outcome"] in (shared.FELL_BACK, shared.PASSED_THROUGH):
            self.note(**report)
            return
        status, out, err = self._run_real(invocation.with_input(ours))
        if status:
            said = _first_error(err.replace(os.fsencode(ours), b"<our output>"))
            self.note(shared.FELL_BACK, f"ptoas rejected our output: {said or f'status {status}'}")
            return
        self.note(**report)
        _finish(status, out, err)

    def _plan(self, original: str, ours: Path, report: Path, may_alias: bool) -> dict[str, Any]:
        import subprocess

        job = map(str, (os.getpid(), self._folder, original, ours, report, int(may_alias)))
        timeout = self._settings.timeout
        try:
            done = subprocess.run(
                [*self._settings.worker, *job],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            return {"outcome": shared.FELL_BACK, "reason": f"out of time after {timeout:g} s"}
        if done.returncode:
            last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            reason = f"the planner crashed: {last or f'status {done.returncode}'}"
            return {"outcome": shared.FELL_BACK, "reason": reason}
        return dict(json.loads(report.read_bytes()))

    def _run_real(self, arguments: list[str]) -> tuple[int, bytes, bytes]:
        import subprocess

        command = [self._real, *arguments]
        done = subprocess.run(command, env=self._environment, capture_output=True, close_fds=False)
        return done.returncode, done.stdout, done.stderr


def _unwrapped(ptoas_bin: str | None) -> dict[str, str]:
    """The real `ptoas` may be a script that looks for `ptoas` in its turn."""
    environment = dict(os.environ)
    if "PATH" in environment:
        kept = (f for f in os.get_exec_path() if not shared.folder_of(str(Path(f, "ptoas"))))
        environment["PATH"] = os.pathsep.join(kept)
    if shared.folder_of(environment.get("PTOAS_BIN", "")):
        del environment["PTOAS_BIN"]
        if ptoas_bin is not None:
            environment["PTOAS_BIN"] = ptoas_bin
    return environment


def _first_error(messages: bytes) -> str:
    lines = messages.decode(errors="replace").splitlines()
    return next((line for line in lines if "error" in line.lower()), lines[0] if lines else "")


def _finish(status: int, out: bytes, err: bytes) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for stream, data in ((sys.stdout, out), (sys.stderr, err)):
        if stream is not None:
            stream.buffer.write(data)
            stream.flush()
    sys.exit(shell_status(status))
