"""No two inputs of a batch share an output."""

import json
import shutil
from pathlib import Path

import pytest

from planner.cli import mirroring
from planner.studies.batch import EMITTED_SUFFIXES

CONV = Path("models/custom/conv_block.json").resolve()


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stems(names):
    found = mirroring.output_stems(names.split(), Path("out"))
    return " ".join(str(found[name].relative_to("out")) for name in names.split())


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a/k.pto b/k.pto", "a/k b/k"),
        ("k.pto k.json j.pto", "k.pto k.json j"),
        ("k.pto k.json k.pto.mlir", "k.pto k.json k.pto-2"),
        ("k.pto-2.mlir k.pto.mlir k.json k.pto", "k.pto-2 k.pto-3 k.json k.pto"),
        ("k k.pto", "k k.pto"),
        ("k.pto ./k.pto", "k k"),
    ],
)
def test_stems(names, expected):
    assert stems(names) == expected


@pytest.mark.parametrize(
    ("names", "heeding_case", "ignoring_case"),
    [
        ("K.pto k.pto", "K k", "K.pto k.pto-2"),
        ("K.pto k.json", "K k", "K.pto k.json"),
        ("A/k.pto a/k.pto", "A/k a/k", "A/k.pto a/k.pto-2"),
        ("e\u0301.pto \xe9.pto", "e\u0301 \xe9", "e\u0301.pto \xe9.pto-2"),
    ],
)
def test_case_matters_as_it_does_on_the_disk(monkeypatch, names, heeding_case, ignoring_case):
    Path("probe").touch()
    assert mirroring._ignores_case(Path()) == Path("PROBE").exists()
    for ignores, expected in ((False, heeding_case), (True, ignoring_case)):
        monkeypatch.setattr(mirroring, "_ignores_case", lambda _, answer=ignores: answer)
        assert stems(names) == expected


def test_a_link_beside_its_file_gets_an_output_of_its_own():
    Path("link.pto").symlink_to("k.pto")
    assert (stems("link.pto"), stems("link.pto k.pto")) == ("k", "link k")


def test_no_suffix_ends_in_another():
    suffixes = [*EMITTED_SUFFIXES.values(), ".planned.mlir"]
    assert sum(a.endswith(b) for a in suffixes for b in suffixes) == len(suffixes)


def test_each_kernel_is_told_where_its_own_code_is(cli):
    Path("in").mkdir()
    for number, name in enumerate(("k.json", "k.mlir", "k.json.mlir")):
        Path("in", name).write_text(CONV.read_text().replace("conv_block", f"block{number}"))
    plans = json.loads(cli("batch", "in", "-o", "out", "-j", 1, "--json").out)["plans"]
    code = [Path(plan["output"]).read_text() for plan in plans]
    assert code == [cli("emit", plan["kernel"]).out for plan in plans]
    assert len(set(code)) == 3


def test_an_output_that_cannot_be_written_fails_only_its_kernel(cli):
    for name in ("a.json", "b.json"):
        shutil.copy(CONV, name)
    Path("out/a.schedule.json").mkdir(parents=True)
    status, out, _ = cli("batch", "a.json", "b.json", "-o", "out", "-j", 1, "--json")
    statuses = [plan["status"] for plan in json.loads(out)["plans"]]
    assert (status, statuses) == (2, ["failed", "optimal"])
