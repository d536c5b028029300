"""How much each kernel of a suite counts: how often it runs, say."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from planner.arguments import expect
from planner.costs.table import check_cost
from planner.errors import InputError, suggest
from planner.limits import Limits
from planner.text import read_source

Weights = Mapping[str, float] | str | os.PathLike[str]


def weights_of(names: Sequence[str], given: Weights | None, limits: Limits) -> list[float]:
    """1 unless a pattern names the kernel. Of several that do, the last counts."""
    if isinstance(given, str | os.PathLike):
        given = read_weights(given, limits)
    expect("weights", given or {}, Mapping, "a mapping from kernels to numbers, or a CSV file")
    weights = [1.0] * len(names)
    for pattern, weight in (given or {}).items():
        check_cost(weight, f"the weight of {pattern}")
        named = [index for index, name in enumerate(names) if _means(str(pattern), name)]
        if not named:
            parts = (part for name in names for part in PurePath(name).parts)
            hint = suggest(str(pattern), parts)
            raise InputError(f"the weight of {pattern} is for no kernel of this study", hint=hint)
        for index in named:
            weights[index] = float(weight)
    if names and not any(weights):
        raise InputError("every kernel has the weight 0")
    return weights


def _means(pattern: str, name: str) -> bool:
    """The end of its path, with or without its suffix, or of a folder that it is in."""
    path = PurePath(name)
    paths = (path, path.parent / path.stem, *path.parents)
    return bool(PurePath(pattern).parts) and any(
        each == PurePath(pattern) or each.match(pattern) for each in paths
    )


def read_weights(path: str | os.PathLike[str], limits: Limits) -> dict[str, float]:
    """Rows of a kernel and its weight, perhaps under a header."""
    source, weights = read_source(path, limits), {}
    reader = csv.reader(io.StringIO(source.text), skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith("#") and cells[-1].lower() != "weight":
                kernel, weight = cells
                weights[kernel] = float(weight)
    except (ValueError, csv.Error):
        at = source.at_line(reader.line_num)
        raise InputError("expected a kernel, a comma and its weight", at) from None
    return weights
