"""Where the benchmarks find other projects' kernels, and the neutral tools that judge the code."""

import csv
import importlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

_SHARED = Path(__file__).resolve().parents[2] / "shared"


def corpus() -> Path:
    folder = _SHARED / "corpus"
    if not folder.is_dir():
        sys.exit(f"error: this benchmark reads other projects' kernels from {folder}")
    return folder


def tool(name: str) -> ModuleType:
    sys.path.append(str(corpus().with_name("tools")))
    return importlib.import_module(name)


def index(name: str) -> list[dict[str, str]]:
    """The rows of a folder's table of cases."""
    return list(csv.DictReader((corpus() / name / "index.csv").read_text("utf-8").splitlines()))


class Case(NamedTuple):
    """An Ascend kernel, PTOAS's code for it, and its scalar arguments by position."""

    name: str
    source: Path
    theirs: Path
    entry: str | None
    arguments: dict[int, int]


def long_case(row: dict[str, str]) -> Case:
    """From a row of `index("ascend-long")`."""
    folder, name = corpus() / "ascend-long", row["case"]
    pairs = (word.split("=") for word in row["arguments"].split())
    arguments = {int(position): int(number) for position, number in pairs}
    return Case(name, folder / f"{name}.pto", folder / f"{name}.ptoas.vpto.mlir", None, arguments)


def runtime_cases(pattern: str) -> Iterator[Case]:
    for folder in sorted((corpus() / "ascend" / "runtime").glob(pattern)):
        entry = json.loads((folder / "case.json").read_text("utf-8"))["entry"]
        yield Case(folder.name, folder / "kernel.pto", folder / "ptoas.vpto.mlir", entry, {})
