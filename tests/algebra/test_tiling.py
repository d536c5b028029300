"""Tilers, and the kinds of division and product. The values are worked out from the definitions."""

import itertools
import random

import pytest

from planner import algebra
from planner.algebra import Layout, RefusedError, composition, logical_divide, size, zipped_divide
from planner.errors import InputError
from tests.algebra.test_operations import answer, offsets
from tests.algebra.test_properties import random_layout

MATRIX = "(256,512):(512,1)"
CUBE = "(8,6,5):(30,5,1)"


@pytest.mark.parametrize(
    ("operation", "arguments", "expected"),
    [
        ("tiled_divide", [CUBE, (2, 3)], "((2,3),4,2,5):((30,5),60,15,1)"),
        ("flat_divide", [CUBE, (2, 3)], "(2,3,4,2,5):(30,5,60,15,1)"),
        ("flat_divide", ["(4,6):(6,1)", "2:2"], "(2,2,6):(12,6,1)"),
        ("tiled_divide", ["(?{div=8},n):(n,1)", "<4,_>"], "((4,n),?{div=2},1):((n,1),4*n,0)"),
        ("zipped_product", ["(2,3):(1,4)", (2, 4)], "((2,3),(2,4)):((1,4),(2,1))"),
        ("tiled_product", ["(2,3):(3,1)", "(4,5):(5,1)"], "((2,3),4,5):((3,1),30,6)"),
        ("flat_product", ["(2,3):(3,1)", "(4,5):(5,1)"], "(2,3,4,5):(3,1,30,6)"),
        ("blocked_product", ["(2,3):(3,1)", "(4,n)"], "((2,4),(3,n)):((3,6),(1,24))"),
        ("raked_product", ["(2,3):(3,1)", "(4,n)"], "((4,2),(n,3)):((6,3),(24,1))"),
        ("blocked_product", ["4", "(3,2)"], "((4,3),(1,2)):((1,4),(0,12))"),
        ("blocked_product", ["4:2", "4"], "((4,(2,2))):((2,(1,8)))"),
        ("raked_product", ["4:2", "2"], "(8):(1)"),
        ("blocked_product", ["4:2", "?"], "((4,(2,?))):((2,(1,8))) if ? % 2 == 0"),
        ("logical_divide", [CUBE, (None, 3)], "(8,(3,2),5):(30,(5,15),1)"),
        ("composition", [CUBE, (2, None, 4)], "(2,6,4):(30,5,1)"),
        ("composition", [CUBE, "_"], CUBE),
        ("composition", ["((4,4),8)", "((_,2),4)"], "((4,2),4):((1,4),16)"),
        ("composition", ["(8,(4,4))", "(None, (2, 2))"], "(8,(2,2)):(1,(8,32))"),
    ],
)
def test_known_results(operation, arguments, expected):
    assert answer(operation, *arguments) == expected


@pytest.mark.parametrize(
    "tiler",
    [
        *((None, 4), ("_", "4"), "<_,4>", "(_,4)", "(None, 4)", "(_,_4)", "[_;4:1]", "(_,4:1,)"),
        *('!cute.tile<"[_;4:1]">', "make_tile(_, Int<4>{})", "Tile<cute::_,Layout<_4,_1>>{}"),
    ],
)
def test_a_mode_left_whole_is_one_tile(tiler):
    divided = zipped_divide(MATRIX, tiler)
    assert (str(divided), divided.notes) == ("((256,4),(1,128)):((512,1),(0,4))", ())
    assert divided.modes[0] == composition(MATRIX, tiler)


@pytest.mark.parametrize(
    "tiler",
    [(128, 64), "<128,64>", "Shape<_128,_64>{}", '!cute.shape<"(128,64)">', "make_shape(128, 64)"],
)
def test_what_is_plainly_a_tiler_needs_no_note(tiler):
    divided = zipped_divide(MATRIX, tiler)
    assert (str(divided), divided.notes) == ("((128,64),(2,8)):((512,1),(65536,64))", ())


@pytest.mark.parametrize(
    ("operation", "layout", "shape", "other"),
    [
        ("zipped_divide", MATRIX, "(128,64)", "<128,64>"),
        ("composition", MATRIX, "(_8, _4)", "<_8,_4>"),
        ("flat_divide", "((4,4),8)", "((2,2),4)", "<<2,2>,4>"),
        ("logical_product", "(2,2)", "(3,4)", "<3,4>"),
    ],
)
def test_a_bare_shape_is_a_layout_and_names_the_tiler(cli, operation, layout, shape, other):
    function = getattr(algebra, operation)
    result, explicit = function(layout, shape, strict=True), function(layout, Layout(shape))
    assert result == explicit != function(layout, other)
    assert not explicit.notes
    (note,) = result.notes
    assert note.endswith(f"write {other}")
    assert cli("layout", operation, layout, shape).out == f"{result}\nnote: {note}\n"


def test_a_bare_shape_is_noted_inside_a_tiler_and_in_a_refusal():
    assert composition("((4,4),8)", "<(2,2),4>").notes[0].endswith("write <2,2>")
    assert not composition("64", "(2,2)").notes
    with pytest.raises(RefusedError, match="write <4,5>"):
        zipped_divide("(12,10):(10,1)", "(4,5)")


def test_a_short_tiler_keeps_the_other_modes_and_says_so():
    result = composition(CUBE, (2, 3))
    assert str(result) == "(2,3,5):(30,5,1)"
    assert "drop them" in result.notes[0]


def test_a_blocked_product_takes_no_tiler():
    with pytest.raises(InputError, match="takes one layout"):
        algebra.blocked_product("(2,2)", (3, 4))


def test_a_tile_holds_the_elements_of_its_window():
    layout = Layout("(m,n):(ld,1)")
    flat = algebra.flat_divide(layout, (2, 3)).substitute(m=6, n=6, ld=7)
    tiled = algebra.tiled_divide(layout, (2, 3)).substitute(m=6, n=6, ld=7)
    for i, j, down, across in itertools.product(range(2), range(3), range(3), range(2)):
        expected = (2 * down + i) * 7 + 3 * across + j
        assert flat(i, j, down, across) == tiled((i, j), down, across) == expected


def test_blocked_and_raked_products_place_each_copy():
    rng, checked = random.Random(5), 0
    for _ in range(60):
        block, grid = random_layout(rng, 2), random_layout(rng, 2)
        try:
            results = [
                getattr(algebra, f"{kind}_product")(block, grid)
                for kind in ("logical", "blocked", "raked")
            ]
            names = {name: 2 for name in "nm" if name in block + grid}
            logical, blocked, raked = (result.substitute(**names) for result in results)
        except RefusedError:
            continue
        (rows, columns), (down, across) = (map(size, mode.modes) for mode in logical.modes)
        for _ in range(8):
            i, j, x, y = map(rng.randrange, (rows, columns, down, across))
            expected = logical((i, j), (x, y))
            assert blocked(i + rows * x, j + columns * y) == expected
            assert raked(x + down * i, y + across * j) == expected
        checked += 1
    assert checked > 15


def test_a_division_that_its_guard_makes_exact_has_no_overhang():
    divided = logical_divide("(?,8):(16,2)", 6)
    assert ([str(guard) for guard in divided.guards], divided.notes) == (["? % 6 == 0"], ())
    assert offsets(divided.substitute(12)) == offsets(Layout("(12,8):(16,2)"))


def test_a_run_time_extent_on_the_right_with_scaled_bases():
    arguments = "(64,96):(1,64)", "(8,?,4,8):(1@0,4@1,1@1,8@0)"
    assert answer("composition", *arguments) == "(8,?,4,8):(1,256,64,8) if ? <= 24"
