import pickle
from pathlib import Path

import pytest

from planner.errors import InputError, Source
from planner.limits import Limits
from planner.text import read_source, to_source, write_whole


def test_any_path_reads(tmp_path):
    path = tmp_path / "mon répertoire é.anything"
    path.write_bytes("a\r\né\r".encode("utf-16"))
    assert read_source(path, Limits(file_bytes=1 << 50)).text == "a\né\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\nb\xe9", "t:2:2: error: not UTF-8"),
        ("ab".encode("utf-16-le"), "UTF-16 text"),
        (b"ab\ncd\0", "t:2:3: error: text cannot hold NUL"),
    ],
)
def test_other_encodings_are_named(content, message):
    with pytest.raises(InputError, match=message):
        to_source("t", content, Limits())


def test_what_is_no_readable_file(tmp_path):
    for path in (tmp_path, tmp_path / "absent", "a\0b"):
        with pytest.raises(InputError, match="cannot read"):
            read_source(path, Limits())


@pytest.mark.parametrize("value", [0, -1, 1.5, "8"])
def test_a_limit_is_a_positive_whole_number(value):
    with pytest.raises(InputError, match="whole number above 0"):
        Limits(ops=value)


def test_writing_keeps_links_and_modes(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    write_whole(link, "new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o640,
    )


def test_a_path_that_no_file_can_have():
    with pytest.raises(InputError, match="cannot write"):
        write_whole("a\0b", "text")


def test_a_failed_write_leaves_the_file_as_it_was(tmp_path, monkeypatch):
    def fill_the_disk(path, data):
        path.write_text("part")
        raise OSError(28, "No space left on device")

    target = tmp_path / "out"
    target.write_text("old")
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        write_whole(target, "new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


def test_an_error_shows_its_place_and_pickles():
    error = InputError("wrong", Source("k.pto", "one\n\ttwo three\n").at(9), "mend it")
    expected = "k.pto:2:6: error: wrong\n   two three\n       ^\n  hint: mend it"
    assert str(pickle.loads(pickle.dumps(error))) == expected
