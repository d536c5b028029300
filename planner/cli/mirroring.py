"""Where `batch -o` puts each kernel's code: the inputs' folders are mirrored, and no two share.

in/a/k.pto  in/b/k.pto  in/b/k.json   ->   out/a/k  out/b/k.pto  out/b/k.json

Each stem then gets its target's suffix. No suffix ends in another, so the files differ too.
"""

from __future__ import annotations

import itertools
import os
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from planner.errors import InputError
from planner.text import check_folder, writing


def output_stems(names: Sequence[str], folder: Path) -> dict[str, Path]:
    """By each kernel's name. A folder that cannot be written is refused now, before any work."""
    paths = _paths(names)
    root = Path(os.path.commonpath([path.parent for path in paths.values()]))
    if os.path.realpath(folder) == str(root):
        raise InputError(f"{folder} holds the kernels themselves", hint="emit to another folder")
    key = _caseless if _ignores_case(check_folder(folder)) else str
    inputs = sorted(set(paths.values()))
    sharing = Counter(key(path.with_suffix("")) for path in inputs)
    wanted = [p if sharing[key(p.with_suffix(""))] > 1 else p.with_suffix("") for p in inputs]
    stems = dict(zip(inputs, _numbered(wanted, key), strict=True))
    return {name: folder / stems[path].relative_to(root) for name, path in paths.items()}


def _paths(names: Sequence[str]) -> dict[str, Path]:
    """A link counts as its file, unless that is in the batch under another name too."""
    real = {name: Path(os.path.realpath(name)) for name in names}
    own = {name: Path(os.path.realpath(Path(name).parent), Path(name).name) for name in names}
    aliases = Counter(file for file, _ in {(real[name], own[name]) for name in names})
    return {name: own[name] if aliases[real[name]] > 1 else real[name] for name in names}


def _numbered(wanted: Sequence[Path], key: Callable[[Path], str]) -> list[Path]:
    """The first to want a stem gets it, and the others the first free STEM-2, STEM-3..."""
    reserved, given, stems = set(map(key, wanted)), set(), []
    for stem in wanted:
        if key(stem) in given:
            others = (Path(f"{stem}-{number}") for number in itertools.count(2))
            stem = next(other for other in others if key(other) not in reserved)
        reserved.add(key(stem))
        given.add(key(stem))
        stems.append(stem)
    return stems


def _ignores_case(folder: Path) -> bool:
    """As the disks of macOS and Windows do, and some that are mounted on Linux."""
    with writing(folder), tempfile.NamedTemporaryFile(dir=folder, prefix=".planner-") as probe:
        return (folder / Path(probe.name).name.upper()).exists()


def _caseless(path: Path) -> str:
    return unicodedata.normalize("NFD", str(path)).casefold()
