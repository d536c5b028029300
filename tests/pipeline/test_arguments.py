"""A slip in a call from Python gets a message."""

import pytest

import planner

SPYRE = "models/spyre/rmsnorm_2.json"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: planner.load_table(5), "load_table takes a name or a path, not int"),
        (lambda: planner.load_table("a" * 300), "cannot read a+: File name too long"),
        (lambda: planner.plan(planner.load(SPYRE), set={"add": 10**400}), "must be from 0 to"),
        (lambda: planner.run(planner.load(SPYRE), {"arg0": [[1], []]}), "arg0 is not an array"),
        (lambda: planner.KernelBuilder("spyre", z={(1, 2): 3}).build(), "keys must be str"),
    ],
)
def test_it_is_an_input_error(call, message):
    with pytest.raises(planner.InputError, match=message):
        call()


def test_a_parent_table_that_cannot_be_looked_up(tmp_path):
    (tmp_path / "child.toml").write_text(f'format = 1\nextends = "{"a" * 300}"')
    with pytest.raises(planner.InputError, match="File name too long"):
        planner.load_table(tmp_path / "child.toml")
