import pickle

import pytest

import planner
from planner.costs import Instruction
from planner.costs.files import shipped_tables

BASE = """format = 1
[units]
load = 2
alu = 1
[instructions]
vlds = { cost = 1, units = ["load"], source = "a manual" }
"vlds.E2B_B16" = { cost = 3, units = { load = 2, alu = 1 } }
vadd = { cost = 4, units = ["alu"] }
"""


@pytest.fixture
def load(tmp_path):
    (tmp_path / "base.toml").write_text(BASE)

    def table(text, encoding="utf-8"):
        (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
        return planner.load_table(tmp_path / "mine.toml")

    return table


def test_a_variant_takes_its_own_entry_or_else_the_instructions(load):
    table = load(BASE)
    assert table.times(Instruction("vlds", ("E2B_B16",))) == [3, 3]
    assert table.times(Instruction("vlds", ("NORM",), amount=6)) == [3, 0]
    with pytest.raises(planner.InputError, match="no price for vmul"):
        table.times(Instruction("vmul"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_table_saved_on_windows_reads_the_same(load, encoding):
    assert load(BASE.replace("\n", "\r\n"), encoding) == load(BASE)


def test_a_huge_file_is_refused_unparsed(load):
    with pytest.raises(planner.InputError, match="over 4 MiB"):
        load("forbidden = [" + "[]," * 2_000_000)


def test_a_table_extends_another(load):
    table = load(
        'format = 1\nextends = "base.toml"\nscale = 10\n[units]\nalu = 2\n[instructions]\n'
        'vadd = { cost = 5 }\nvmul = { cost = 6, units = ["alu"] }\n'
    )
    costs = {key: entry.cost for key, entry in table.entries.items()}
    assert costs == {"vlds": 10, "vlds.E2B_B16": 30, "vadd": 5, "vmul": 6}
    assert table.times(Instruction("vadd")) == [0, 2.5]


@pytest.mark.parametrize(
    ("word", "changed"),
    [
        ("vlds", ["vlds", "vlds.E2B_B16"]),
        ("pto.vadd", ["vadd"]),
        ("VADD", ["vadd"]),
        ("vlds.E2B_B16", ["vlds.E2B_B16"]),
        ("E2B_B16", ["vlds.E2B_B16"]),
        ("e2b", ["vlds.E2B_B16"]),
    ],
)
def test_a_setting_changes_the_entries_that_it_names(load, word, changed):
    table = load(BASE).with_settings({word: 99})
    assert [key for key, entry in table.entries.items() if entry.cost == 99] == changed


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vad": 1}, "did you mean vadd"),
        ({"vadd": -1}, "must be from 0"),
        ({"vadd": float("nan")}, "must be from 0"),
        ({"vadd": "2"}, "must be from 0"),
        ({"units.alu": 0}, "capacity must be at least"),
    ],
)
def test_a_bad_setting_is_refused(load, settings, message):
    with pytest.raises(planner.InputError, match=message):
        load(BASE).with_settings(settings)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("", 1, "format"),
        (BASE[:-8], 8, "not valid TOML"),
        (BASE.replace("format = 1", "format = 2"), 1, "format"),
        (BASE.replace("cost = 4", "cost = -4"), 8, "greater than or equal to 0"),
        (BASE.replace("cost = 4", "cost = nan"), 8, "vadd.cost"),
        (BASE.replace("cost = 4", "cost = 1e300"), 8, "less than or equal"),
        (BASE.replace("cost = 4", "cots = 4"), 8, "did you mean cost?"),
        (BASE.replace('["alu"]', '["alo"]'), 8, "did you mean alu?"),
        (BASE.replace(', units = ["alu"]', ""), 8, "must say which units"),
        (BASE.replace("alu = 1\n", "alu = 0\n"), 4, "units.alu"),
        ('format = 1\nextends = "mine.toml"', 2, "extend one another"),
        ('format = 1\nextends = "gone.toml"', 2, "neither a shipped cost table nor a file"),
        ("format = 1\nscale = 2", 2, "needs a table to extend"),
        ('format = 1\nextends = "base.toml"\n[instructions]\nvad.cost = 1', 4, "mean vadd?"),
        ('format = 1\nextends = "base.toml"\n[instructions]\n"vlds.E2B_16".cost = 1', 4, "E2B_B16"),
        ("format = " + "[" * 5000, 1, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_table_is_refused_at_its_line(load, text, line, message):
    with pytest.raises(planner.InputError) as caught:
        load(text)
    assert caught.value.location.line == line
    assert message in str(caught.value)


@pytest.mark.parametrize("name", shipped_tables())
def test_a_shipped_table_survives_saving_and_pickling(name, tmp_path):
    table = planner.load_table(name)
    table.save(tmp_path / "copy.toml")
    assert planner.load_table(tmp_path / "copy.toml") == table == pickle.loads(pickle.dumps(table))


def test_a_table_cannot_be_changed(load):
    table = load(BASE)
    for mapping in (table.units, table.entries, table.entries["vadd"].units):
        with pytest.raises(TypeError):
            mapping["alu"] = 1
    assert hash(table) == hash(load(BASE))
