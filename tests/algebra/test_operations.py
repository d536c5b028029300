import json
import pickle
import subprocess
import sys

import pytest

from planner import algebra
from planner.algebra import (
    Layout,
    RefusedError,
    coalesce,
    complement,
    composition,
    cosize,
    left_inverse,
    logical_divide,
    right_inverse,
    size,
    vector_width,
    zipped_divide,
)
from planner.errors import InputError


def offsets(layout):
    return [layout(index) for index in range(size(layout))]


def answer(operation, *arguments, **keywords):
    result = getattr(algebra, operation)(*arguments, **keywords)
    return " if ".join([str(result), *map(str, getattr(result, "guards", ()))])


@pytest.mark.parametrize(
    ("operation", "arguments", "expected"),
    [
        ("coalesce", ["(16,?):(8,128)"], "?{div=16}:8"),
        ("coalesce", ["(192,?):(1,192)"], "?{div=192}:1"),
        ("coalesce", ["(16,?{div=4}):(8,128)"], "?{div=64}:8"),
        ("coalesce", ["(?{div=16},4):(1,?{div=16})"], "(?{div=16},4):(1,?{div=16})"),
        ("coalesce", ["(n,16):(1,n)"], "16*n:1"),
        ("coalesce", ["(4,?,8):(1,100,4)"], "(4,?,8):(1,100,4)"),
        ("coalesce", ["(_2,(_1,_6)):(_3,(_9,_6))"], "12:3"),
        ("coalesce", ["(16,?,4):(1@0,16@0,1@1)"], "(?{div=16},4):(1@0,1@1)"),
        ("coalesce", ["(4,4):(1@0,4@1)"], "(4,4):(1@0,4@1)"),
        ("composition", ["(192,?):(1,192)", "(256,192):(1,256)"], "(256,192):(1,256) if ? >= 256"),
        ("composition", ["?{div=192}:1", "(256,192)"], "(256,192):(1,256) if ? >= 49152"),
        ("composition", ["(192,?{div=256}):(1,192)", "(256,192)"], "(256,192):(1,256)"),
        ("composition", ["(192,n{min=300}):(1,192)", "(256,192)"], "(256,192):(1,256)"),
        ("composition", ["(6,2):(8,2)", "(4,3):(3,1)"], "((2,2),3):((24,2),8)"),
        ("composition", ["(n,8):(1,100)", "4*n:1"], "(n,4):(1,100)"),
        ("composition", ["(8,8):(1@0,1@1)", "(2,4):(4,8)"], "(2,4):(4@0,1@1)"),
        ("composition", ["(8,n):(1,ld)", "(4,2):(2@0,1@1)"], "(4,2):(2,ld) if n >= 2"),
        ("composition", ["(12,(4,8)):(59,(13,1))", "<3:4,8:2>"], "(3,(2,4)):(236,(26,1))"),
        ("composition", ["(4,8):(1,10)", "2:7"], "2:13"),
        ("complement", ["4:2", 24], "(2,3):(1,8)"),
        ("complement", ["(2,2):(1,6)", 24], "(3,2):(2,12)"),
        ("complement", ["4:1", "n"], "ceil(n/4):4"),
        ("logical_divide", ["(4,6):(6,1)", "2:2"], "(2,(2,6)):(12,(6,1))"),
        ("logical_divide", ["n{div=64}:1", 16], "(16,n{div=64}/16):(1,16)"),
        ("zipped_divide", ["(8,4*n,3)", "(2:1,4:1)"], "((2,4),(4,n,3)):((1,8),(2,32,32*n))"),
        ("logical_product", ["(2,2):(1,4)", "4:1"], "((2,2),(2,2)):((1,4),(2,8))"),
        ("right_inverse", ["(4,8):(8,1)"], "(8,4):(4,1)"),
        ("right_inverse", ["(m,n):(n,1)"], "(n,m):(m,1)"),
        ("left_inverse", ["(4,n):(ld,1)"], "(ld,4):(4,1) if ld >= n"),
        ("logical_product", ["(2,2):(1,4)", "?:1"], "((2,2),(2,?)):((1,4),(2,8)) if ? % 2 == 0"),
        ("size", ["(16,?)"], "?{div=16}"),
        ("cosize", ["(n,4):(1,ld)"], "3*ld+n"),
        ("cosize", ["(4,8):(1@0,2@1)"], "(4, 15)"),
        # Where published implementations go wrong.
        ("composition", ["(5,4):(1,10)", "2:2"], "2:2"),
        ("right_inverse", ["(2,3):(1,0)"], "2:1"),
        # A divisor is used by every later operation.
        ("composition", ["(16,?,8):(8,128,7)", "4:1"], "4:8"),
        ("composition", ["(?{div=16},8):(8,7)", "4:1"], "4:8"),
        ("logical_divide", ["?{div=64}:1", "16:1"], "(16,?{div=4}):(1,16)"),
        ("complement", ["4:2", "?{div=32}"], "(2,?{div=4}):(1,8)"),
        ("right_inverse", ["(16,?):(1,16)"], "?{div=16}:1"),
        ("composition", ["(?,8):(1,100)", "4:1"], "4:1 if ? >= 4"),
    ],
)
def test_known_results(operation, arguments, expected):
    assert answer(operation, *arguments) == expected


@pytest.mark.parametrize(
    ("operation", "arguments", "reason"),
    [
        ("composition", ["(2,8):(1,7)", "3:1"], "unevenly"),
        ("composition", ["(6,2):(1,7)", "(3,2):(2,3)"], "carry"),
        ("composition", ["(4,6,8):(2,3,5)", "6:3"], "unevenly"),
        ("complement", ["(8,8):(2,3)", 1], "3 % 16 == 0 is false"),
        ("composition", ["(192,?):(1,200)", "(256,192):(1,256)"], "unevenly"),
        ("composition", ["8:1", "4:4"], "stays inside"),
        ("composition", ["n{max=100}:1", "128:1"], "stays inside"),
        ("left_inverse", ["(2,3):(1,0)"], "overlap"),
        ("logical_divide", ["8:1", "(2,2):(1,0)"], "repeat"),
        ("complement", ["4:1@0", 8], "scaled bases"),
    ],
)
def test_refusals(operation, arguments, reason):
    with pytest.raises(RefusedError, match=reason):
        answer(operation, *arguments)


def test_a_dynamic_tile_is_guarded_against_the_value_that_loses_elements():
    divided = logical_divide("(12,(4,8)):(7,(1,30))", "?:1")
    with pytest.raises(RefusedError, match="fail the guard"):
        divided.substitute(128)
    assert offsets(divided.substitute(48)) == offsets(Layout("(12,(4,8)):(7,(1,30))"))


def test_strict_refuses_guards_and_overhangs():
    with pytest.raises(RefusedError, match=r"\? >= 4 is not proved"):
        composition("(?,8):(1,100)", "4:1", strict=True)
    with pytest.raises(RefusedError, match="overhang"):
        logical_divide("5:1", "2:1", strict=True)


def test_an_overhang_is_reported():
    divided = logical_divide("5:1", "2:1")
    assert str(divided) == "(2,3):(1,2)"
    assert divided.notes == ("the tiles overhang 5:1: mask its indices from 5 on",)
    assert "may overhang" in logical_divide("?:1", 16).notes[0]


def test_guards_pass_to_later_results_and_tell_unknowns_apart():
    view = composition("(?,8,?):(1,100,1000)", "4:1")
    assert [str(guard) for guard in coalesce(view).guards] == ["?1 >= 4"]


def test_merging_keeps_the_product():
    merged = coalesce("(16,?):(8,128)")
    assert merged.exact == "16*?:8"
    assert str(merged.substitute(7)) == "112:8"


def test_splitting_undoes_merging():
    layout = Layout("(16,?):(8,128)")
    split = logical_divide(coalesce(layout), "16:1", strict=True)
    assert split == layout
    assert not split.notes


def test_merging_keeps_the_vector_width():
    layout = Layout("(4,?{div=2},3):(1,4,?{div=64})")
    assert vector_width(layout, element_bytes=2) == 8
    assert vector_width(coalesce(layout), element_bytes=2) == 8
    assert vector_width("(?,4):(1,64)", element_bytes=2) == 1


def test_merging_keeps_the_map_to_the_original_leaves():
    layout = "((2,1,?),(4,8),1):((1,9,2),(100,400),5)"
    assert coalesce(layout).origins == ((0, 2), (3, 4))
    by_mode = coalesce("((2,4),(?,3),1):((1,2),(8,7),5)", by_mode=True)
    assert str(by_mode) == "(8,(?,3),1):(1,(8,7),0)"
    assert by_mode.origins == ((0, 1), (2,), (3,), ())


def test_a_name_is_one_unknown_in_all_arguments():
    divided = logical_divide(Layout("n:1"), Layout("(4,n{div=8}/8):(1,4)"))
    assert str(divided) == "((4,n{div=8}/8),2):((1,4),n/2)"
    assert Layout(str(divided)) == divided
    assert str(complement("n:1", "4*n")) == "4:n"
    layout = Layout("(4,?):(1,8)")
    assert not complement(layout, cosize(layout)).guards


def test_coordinates():
    layout = Layout((2, (3, 4)), (1, (2, 6)))
    assert layout(1, (2, 3)) == layout(1, 11) == layout(23) == 23
    assert Layout("(4,8):(1@0,1@1)")(13) == (1, 3)
    assert (layout.shape, layout.rank, str(layout.modes[1])) == ((2, (3, 4)), 2, "(3,4):(2,6)")
    assert zipped_divide("(8,8)", (2, 4))((1, 1), (0, 1)) == 41


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(4,8):(1)", "does not nest"),
        ("4:(1,2)", "does not nest"),
        ("(4,8):1", "does not nest"),
        ("(4,0)", "at least 1"),
        ("4:-1", "negative"),
        ("(4,8", "expected `\\)`"),
        ("", "expected an integer"),
        ("?{dvi=4}", "did you mean div"),
        ("?{div=0}", "at least 1"),
        ("n{min=5,max=4}", "no value fits"),
        ("n/3", "inexact"),
        ("(" * 200, "nest too deeply"),
        ("9" * 5000, "too long"),
        (f"ceil(m{'9' * 5000}/3)", "name is too long"),
        ("4:1" + "@1" * 800, "too deep"),
    ],
)
def test_bad_text_is_located(text, message):
    with pytest.raises(InputError, match=message) as caught:
        Layout(text)
    assert caught.value.location is not None


def test_layouts_pickle_with_their_unknowns():
    view = composition("(192,?):(1,192)", "(256,192)")
    assert pickle.loads(pickle.dumps(view)) == view


def test_the_integers_import_alone():
    code = "import sys, planner.algebra.integers; print('planner.algebra.layouts' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_static_corpus(corpus):
    cases = [json.loads(x) for x in (corpus / "layouts/static.jsonl").read_text().splitlines()]
    assert cases
    for case in cases:
        operation, arguments, expected = case["op"], case["args"], case["result"]
        if operation == "left_inverse":
            layout, inverse = Layout(arguments[0]), left_inverse(arguments[0])
            indices = range(0, size(layout), 1 + size(layout) // 64)
            assert all(inverse(layout(i)) == i for i in indices), case
        elif operation == "right_inverse":
            inverse = right_inverse(arguments[0])
            assert size(inverse) == size(expected), case
            assert coalesce(composition(arguments[0], inverse)) == coalesce(size(inverse)), case
        elif (result := answer(operation, *arguments)) != expected:
            assert coalesce(result, by_mode=True) == coalesce(expected, by_mode=True), case
