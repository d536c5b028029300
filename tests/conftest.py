import os
from pathlib import Path
from typing import NamedTuple

import pytest

from planner.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def corpus():
    """The test inputs that belong to others, read in place."""
    if not (SHARED / "corpus").is_dir():
        (pytest.fail if os.environ.get("PLANNER_NEEDS_CORPUS") else pytest.skip)(
            "../shared/corpus is absent"
        )
    return SHARED / "corpus"


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""

    def run(*arguments):
        status = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as end:
            status = end.code or 0
        return Finished(status, *capsys.readouterr())

    return run
