"""Swizzles, and layouts as CuTe prints them."""

import random

import pytest

from planner import algebra
from planner.algebra import Layout, RefusedError, cosize, evaluate, slice_, vector_width
from planner.errors import InputError
from tests.algebra.test_operations import offsets
from tests.algebra.test_properties import concrete, random_layout

PLAIN = "(8,64):(64,1)"
SWIZZLED = f"S<3,3,3> o 0 o {PLAIN}"


@pytest.mark.parametrize(
    "text",
    [
        "(_8,_64):(_64,_1)",
        " (8, 64) :\N{NO-BREAK SPACE}(64, 1)\r\n",
        f'!cute.layout<"{PLAIN}">',
        f"!cute.layout<{PLAIN}>",
        f'!cute.layout<\\"{PLAIN}\\">',
        f'!cute.memref<f16, gmem, align<16>, "{PLAIN}">',
        f"tensor<ptr<f16, gmem, align<16>> o {PLAIN}>",
        f"Tensor<0x00007f0000000400@gmem o {PLAIN}>",
        f"tensor(raw_ptr(0x00007f00: f32, generic, align<4>) o {PLAIN}, data=\n  [[ 1.0, ]])",
        f"raw_ptr(0x00007f00: f32, gmem, align<4>) o {PLAIN} = \n  ( 1.0, 2.0 )",
        "gmem_ptr[16b](0x7f0000000400) o (_8,_64):(_64,_1)",
        "ptr[32b](0x7f0000000400) o (_8,_64):(_64,_1):\n  0.0  1.0\n  2.0  3.0\n",
        f"counting_iter(0) o {PLAIN}:\r\n  0  1\r\n",
        f"{PLAIN}\n       0     1 \n    +-----+-----+\n 0  |   0 |   1 |\n",
        f"counting_iter(0) o {PLAIN}",
        "Layout((8, 64),(64, 1))",
        "cute.make_layout((8, 64), stride=(64, 1))",
        "Layout<Shape<_8,_64>, Stride<Int<64>,_1>>{}",
        "cute::Layout<cute::tuple<cute::C<8>, cute::C<64> >, cute::tuple<cute::C<64>, cute::_1> >",
    ],
)
def test_printed_layouts(text):
    layout = Layout(text)
    assert (layout, layout.notes) == (Layout(PLAIN), ())


@pytest.mark.parametrize(
    "text",
    [
        "Sw<3,3,3> o _0 o (_8,_64):(_64,_1)",
        f"Swizzle<3, 3, 3> o {PLAIN}",
        "SW_3_3_3 o 0 o (8, 64):(64, 1)",
        "ComposedLayout(Swizzle(3,3,3),0,Layout((8, 64),(64, 1)))",
        "ComposedLayout<Swizzle<3,3,3>, _0, Layout<Shape<_8,_64>,Stride<_64,_1>>>",
        f'!cute.composed_layout<"{SWIZZLED}">',
        f'!cute.memref<f16, smem, align<1024>, "{SWIZZLED}">',
        f"tensor<ptr<f16, smem, align<1024>> o {SWIZZLED}>",
        f"smem_ptr[16b](0x7f0000000400) o Sw<3,3,3> o _0 o {PLAIN}",
    ],
)
def test_printed_swizzles(text):
    layout = Layout(text)
    assert (str(layout), layout.notes) == (SWIZZLED, ())
    assert layout != Layout(PLAIN)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Sw<3,4,3> o smem_ptr[16b](unset) o {PLAIN}", "S<3,3,3> o 0"),
        (f"Sw<3,4,3>_smem_ptr[32b](0x7f0000000480) o {PLAIN}", "S<3,2,3> o 32"),
        (f"tensor<ptr<f8E4M3FN, smem, align<1024>, S<3,4,3>> o {PLAIN}>", "S<3,4,3> o 0"),
        (f'!cute.memref<bf16, smem, align<1024>, S<2,4,3>, "{PLAIN}">', "S<2,3,3> o 0"),
        (f'!cute.memref<i4, smem, S<2,4,3>, "{PLAIN}">', "S<2,5,3> o 0"),
    ],
)
def test_a_pointers_swizzle_acts_on_bytes(text, expected):
    layout = Layout(text)
    assert str(layout) == f"{expected} o {PLAIN}"
    assert "on byte addresses" in layout.notes[0]


def test_a_negative_shift_as_the_dsl_prints_it():
    assert str(Layout('!cute.composed_layout<"S<2,1,-3 o 4 o 8:1">')) == "S<2,1,-3> o 4 o 8:1"


def test_a_coordinate_tensors_start_is_noted_unless_it_is_zero():
    bases = "(8,8):(1@0,1@1)"
    assert not Layout(f"ArithTuple(_0,_0) o {bases}").notes
    for text in f"tensor<(8,16) o {bases}>", f'!cute.coord_tensor<"(8,16)", "{bases}">':
        assert Layout(text) == Layout(bases)
        assert "starts at (8,16)," in Layout(text).notes[0]


def test_cutes_words_are_still_names():
    text = "(S,o,C,Layout,ptr,stride):(1,2*o,o+1,Int,Shape,tensor)"
    assert str(Layout(text.replace(",", " , ").replace("*", " * "))) == text
    layout = Layout("S<1,0,1> o o o (S{div=2},2):(1,8)")
    assert Layout(str(layout)) == layout


@pytest.mark.parametrize(
    ("text", "message", "column"),
    [
        ('!cute.layout<"(4,8):(1,x y)">', "expected `\\)`", 26),
        ("(_,4):(1,4)", "`_` is not an integer", 2),
        ("S<3,3,3>", "left of a layout", 1),
        ("S<3,3,2> o 8", "at least 3", 1),
        ("S<3,99,3> o 8", "64 bits", 1),
        ("S<1,1,1> o S<1,1,1> o 8", "only one swizzle", 12),
        ("S<1,1,1> o 1 o 2 o 8", "can stand before", 16),
        ("(4,8):(8,1) o 0 o 8:1", "composition", 1),
        ("(4,8) o 8:1", "composition", 1),
        ("S<1,1,1> o 8:1@0", "scaled bases", 1),
        ("Sw<3,4,3> o smem_ptr[6b](unset) o 8", "2\\^n bits", 13),
    ],
)
def test_an_error_points_into_the_pasted_text(text, message, column):
    with pytest.raises(InputError, match=message) as caught:
        Layout(text)
    assert caught.value.location.column == column


def swizzle(offset, bits, base, shift):
    """The definition, a bit at a time."""
    for bit in range(base, base + bits):
        source, target = (bit + shift, bit) if shift > 0 else (bit, bit - shift)
        if offset & 2**source:
            offset ^= 2**target
    return offset


def test_a_swizzled_layout_has_the_swizzled_offsets():
    assert evaluate(SWIZZLED, (1, 9)) == 65
    rng = random.Random(4)
    for _ in range(60):
        bits, base, start = rng.randint(0, 2), rng.randint(0, 2), rng.choice([0, 0, 4, 5])
        shift = rng.choice([1, -1]) * (bits + rng.randint(0, 1))
        text = random_layout(rng, 2).replace("n", "3").replace("m", "4")
        layout = Layout(f"S<{bits},{base},{shift}> o {start} o {text}")
        expected = [swizzle(start + x, bits, base, shift) for x in concrete(text, 3, 4)]
        assert offsets(layout) == offsets(algebra.coalesce(layout)) == expected
        assert cosize(layout) == max(expected) + 1
        rows = layout.shape[0]
        assert offsets(slice_(layout, (rows - 1, None))) == expected[rows - 1 :: rows]


def test_operations_keep_the_swizzle(cli):
    assert cli("layout", "coalesce", SWIZZLED).out == f"{SWIZZLED}\n"
    assert str(algebra.composition("Swizzle<3,3,3>{}", PLAIN)) == SWIZZLED
    for name in ("composition", "zipped_divide", "flat_divide", "tiled_product", "raked_product"):
        function = getattr(algebra, name)
        assert str(function(SWIZZLED, "4:2")) == f"S<3,3,3> o 0 o {function(PLAIN, '4:2')}"
    assert cli("layout", "slice", SWIZZLED, "(1,_)").out == "S<3,3,3> o 64 o (64):(1)\n"


def test_swizzles_with_unknowns():
    row = slice_(SWIZZLED, "(i,_)")
    assert (str(row), *map(str, row.guards)) == ("S<3,3,3> o 64*i o (64):(1)", "i <= 7")
    assert row.substitute(i=1)(9) == 65
    with pytest.raises(RefusedError, match="run time"):
        row(9)
    assert str(cosize("S<3,3,3> o (8,64,n):(64,1,512)")) == "512*n"
    with pytest.raises(RefusedError, match="run time"):
        cosize("S<3,3,3> o (n,8):(64,1)")


def test_a_swizzle_breaks_vectors():
    assert vector_width(PLAIN, element_bytes=1) == 16
    assert vector_width(SWIZZLED, element_bytes=1) == 8
    assert vector_width(f"S<3,3,3> o 2 o {PLAIN}", element_bytes=1) == 2


@pytest.mark.parametrize(
    "arguments",
    [
        ("complement", SWIZZLED),
        ("right_inverse", SWIZZLED),
        ("left_inverse", SWIZZLED),
        ("composition", "512", SWIZZLED),
        ("fit", SWIZZLED, "(8,64)", "--element-bytes", 2),
    ],
)
def test_a_swizzle_is_never_dropped(cli, arguments):
    done = cli("layout", *arguments)
    assert done.status == 1
    assert "swizzle S<3,3,3> is unsupported" in done.err
