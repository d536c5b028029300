from typing import NamedTuple

import pytest

from planner.cli import main
from tests.folders import CORPUS


@pytest.fixture(scope="session")
def corpus():
    """The test inputs that belong to others, read in place."""
    if not CORPUS.is_dir():
        pytest.skip("the outside corpus is absent")
    return CORPUS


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
