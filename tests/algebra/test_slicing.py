import json
import random
from xml.etree import ElementTree

import pytest

from planner.algebra import Layout, RefusedError, evaluate, picture, size, slice_
from planner.errors import InputError
from tests.algebra.test_properties import concrete, random_layout

NESTED = "((4,2),6):((1,24),4)"


@pytest.mark.parametrize(
    ("coordinate", "expected", "offset"),
    [
        ("(_,5)", "((4,2)):((1,24))", 20),
        ((5, None), "(6):(4)", 25),
        ("((None, 1), None)", "(4,6):(1,4)", 24),
        ('!cute.coord<"((3,_),2)">', "(2):(24)", 11),
        ("make_coord(make_coord(_,_), _1{})", "(4,2):(1,24)", 4),
        ("_", NESTED, 0),
        ("(1,1)", "1:0", 5),
    ],
)
def test_a_slice_and_its_offset(coordinate, expected, offset):
    assert (str(slice_(NESTED, coordinate)), evaluate(NESTED, coordinate)) == (expected, offset)


def test_an_index_may_be_unknown():
    assert str(evaluate("(m,n):(ld,1)", "(i,j)")) == "i*ld+j"
    assert str(evaluate("(4,n):(1,4)", "i")) == "i"
    assert str(evaluate("(4,n):(n,1)", "4*k")) == "k"
    assert evaluate("(4,n):(1@0,1@1)", 9) == (1, 2)
    assert [str(g) for g in slice_("(m,n):(ld,1)", (3, None)).guards] == ["m >= 4"]
    assert not slice_("(m,n):(ld,1)", "(m-1,_)", strict=True).guards
    with pytest.raises(RefusedError, match="i <= 3 is not proved"):
        evaluate("(4,8)", "(i,0)", strict=True)


@pytest.mark.parametrize(
    ("coordinate", "error", "message"),
    [
        ("(8,_)", RefusedError, "index 8 is inside its mode of 8"),
        ("(1,2,3)", InputError, "does not fit"),
        ("(_,-1)", InputError, "negative"),
        ((None, -1), InputError, "from 0 on"),
        ((0.5, None), InputError, "from 0 on"),
        ("(_,1", InputError, "expected"),
    ],
)
def test_bad_coordinates(coordinate, error, message):
    with pytest.raises(error, match=message):
        slice_(NESTED, coordinate)


def test_a_slice_plus_its_offset_is_the_layout():
    rng = random.Random(1)
    for _ in range(40):
        text = random_layout(rng, 3)
        layout = Layout(text).substitute(**{name: 3 for name in "nm" if name in text})
        point = [rng.choice([None, rng.randrange(extent)]) for extent in layout.shape]
        part, start = slice_(layout, point), evaluate(layout, point)
        weights = Layout(layout.shape)
        indices = slice_(weights, point)
        values = concrete(text, 3, 3)
        for i in range(size(part)):
            assert start + part(i) == values[evaluate(weights, point) + indices(i)]


def test_an_unknown_index_gives_a_formula_that_is_right_for_each_value():
    rng = random.Random(2)
    for _ in range(25):
        text = random_layout(rng, 3)
        # A swizzle of no bits changes nothing, but holds the slice's offset.
        point = slice_(f"S<0,0,0> o {text}", "i")
        values = concrete(text, 3, 3)
        for i in rng.sample(range(len(values)), min(4, len(values))):
            names = {name: 3 for name in "nm" if name in text}
            assert point.substitute(i=i, **names)(0) == values[i], (text, i)


def test_the_commands(cli):
    assert cli("layout", "slice", NESTED, "(5,_)").out == "(6):(4)\noffset: 25\n"
    assert json.loads(cli("layout", "slice_", NESTED, "(5,_)", "--json").out)["offset"] == "25"
    done = cli("layout", "evaluate", "(4,n):(n,1)", "(1,2)")
    assert done.out.startswith("n+2\nguard: n >= 3, so that")
    assert cli("layout", "evaluate", "(4,4):(1@0,1@1)", "6").out == "(2,1)\n"
    assert cli("layout", "evaluate", "4", "4").status == 1


def test_a_picture():
    assert picture("(2,3):(8,1)").splitlines() == [
        "     0  1  2",
        "  +---------",
        "0 |  0  1  2",
        "1 |  8  9 10",
    ]
    assert picture("3:2").splitlines()[-1] == "0 | 0 2 4"
    assert picture("(2,2):(?,1)").splitlines()[-1] == "1 |   ? ?+1"
    assert picture("(2,2):(1@0,1@1)").splitlines()[-1] == "1 | (1,0) (1,1)"
    assert picture("S<1,0,1> o (2,2):(2,1)").splitlines()[-1] == "1 | 3 2"
    last = picture("(1,2,2,3)").split("\n\n")[-1].splitlines()
    assert (last[0], last[-1]) == ("(_,_,1,2)", "0 | 10 11")


@pytest.mark.parametrize("layout", ["(4,?)", "(4096,4096)"])
def test_a_picture_needs_few_and_static_elements(layout):
    with pytest.raises(RefusedError, match="static extents and at most"):
        picture(layout)


def test_the_picture_as_a_file(cli, tmp_path):
    layout, path = "S<1,0,1> o 0 o (2,2):(2,1)", tmp_path / "tile.svg"
    assert cli("layout", "picture", layout).out == picture(layout) + "\n"
    assert cli("layout", "picture", layout, "--svg", path).status == 0
    texts = [node.text for node in ElementTree.parse(path).iterfind(".//{*}text")]
    assert texts == [layout, *"01", *"001", *"132"]
    assert cli("layout", "size", layout, "--svg", path).status == 2
