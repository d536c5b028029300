"""Plants one-line faults in a copy of the planner, one at a time, and says which the tests catch.

python scripts/plant_faults.py            # all of them
python scripts/plant_faults.py wrapping   # those whose file or text has this in it
"""

import argparse
import compileall
import importlib
import io
import multiprocessing
import os
import shlex
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

import pytest
from planted import FAULTS, Fault

ROOT = Path(__file__).resolve().parents[1]
CAUGHT, MISSED, STALE, BROKEN = "caught", "MISSED", "STALE", "BROKEN"
_SLOW_TO_IMPORT = ("hypothesis", "ml_dtypes", "ortools.sat.python.cp_model", "pydantic", "typer")
_TESTS_FAILED = 1  # Any other status but 0 means that pytest could not run them.


def copy_project(folder: Path) -> Path:
    """The tests look for the corpus beside the project."""
    copy = folder / "project"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*"))
    (folder / "shared").symlink_to(ROOT.parent / "shared")
    return copy


class Failures:
    """A plug-in for pytest."""

    def __init__(self) -> None:
        self.tests: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.tests.append(report.nodeid)


def _run_here(copy: Path, arguments: list[str]) -> tuple[int, list[str]]:
    os.chdir(copy)
    os.environ["PYTHONPATH"] = str(copy)
    sys.path.insert(0, str(copy))
    # Without this, a fault as long as its line could outlive its removal in cached bytecode.
    sys.dont_write_bytecode = True
    failures = Failures()
    with redirect_stdout(io.StringIO()):
        status = pytest.main(["--assert=plain", "--tb=no", *arguments], [failures])
    return int(status), failures.tests


def run_tests(copy: Path, arguments: list[str]) -> tuple[int, list[str]]:
    """pytest's status, and the tests that failed. A fork has the libraries, but not the planner."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(_run_here, copy, arguments).result()


def plant(copy: Path, fault: Fault) -> tuple[str, str]:
    """The verdict, and the test that caught the fault or else the reason."""
    path = copy / "planner" / fault.file
    if not path.exists():
        return STALE, "that file no longer exists"
    text = path.read_text()
    if (count := text.count(fault.right)) != 1:
        return STALE, f"that text occurs {count} times, not once"
    path.write_text(text.replace(fault.right, fault.wrong))
    try:
        status, failed = run_tests(copy, ["-x", *shlex.split(fault.tests)])
    finally:
        path.write_text(text)
    if status == _TESTS_FAILED and failed:
        return CAUGHT, failed[0]
    if status == 0:
        return MISSED, f"these pass: {fault.tests}"
    return BROKEN, f"pytest ended with status {status} on {fault.tests}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="plant only the faults that have one of these")
    words = parser.parse_args().words or [""]
    faults = [f for f in FAULTS if any(word in f.file or word in f.right for word in words)]
    for library in _SLOW_TO_IMPORT:
        importlib.import_module(library)
    tally: Counter[str] = Counter()
    catchers: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        copy = copy_project(Path(folder))
        compileall.compile_dir(copy / "planner", quiet=2)
        for fault in faults:
            verdict, detail = plant(copy, fault)
            tally[verdict] += 1
            if verdict == CAUGHT:
                catchers.append(detail)
            print(f"{verdict:7}{fault.file}: {fault.right} -> {fault.wrong}\n{'':7}{detail}")
            sys.stdout.flush()
        status, failed = run_tests(copy, catchers) if catchers else (0, [])
    print(f"{len(faults)} faults: " + ", ".join(f"{n} {v.lower()}" for v, n in tally.items()))
    if status:
        print("These do not pass without a fault either, so they show nothing:", *failed, sep="\n")
    return int(bool(status) or tally[CAUGHT] < len(faults))


if __name__ == "__main__":
    sys.exit(main())
