import itertools
import json
import math
import random

import pytest

from planner.algebra import DmaLimits, Layout, RefusedError, fit

RANK_SIX = "(64,8,16,?,4,2):(1,128,2048,32768,?{div=8},?{div=64})"


def test_rank_six_fits_by_merging_a_dynamic_mode():
    descriptor = fit(RANK_SIX, (32, 4, 16, 2, 2, 2), element_bytes=2)
    assert str(descriptor.layout) == "(64,8,?{div=16},4,2):(1,128,2048,?{div=8},?{div=64})"
    assert descriptor.box == (32, 4, 32, 2, 2)
    assert descriptor.origins[2] == (2, 3)
    assert all("within the limit" in guard.reason for guard in descriptor.guards)


@pytest.mark.parametrize(
    ("layout", "box", "expected", "expected_box"),
    [
        ("(1024,64):(1,2048)", (512, 4), "(256,4,64):(1,256,2048)", (256, 2, 4)),
        ("(64,64):(1,64)", (64, 64), "(256,16):(1,256)", (256, 16)),
        ("(3,64):(1,3)", (3, 16), "(192):(1)", (48,)),
        ("(100,8):(1,100)", (100, 2), "(800):(1)", (200,)),
        ("(104,8):(1,104)", (16, 1), "(104,8):(1,104)", (16, 1)),
        ("(50,128):(128,1)", (8, 64), "(128,50):(1,128)", (64, 8)),
        ("((8,16),4):((1,8),256)", (32, 2), "(128,4):(1,256)", (32, 2)),
        (f"{2**34}:1", 64, f"({2**30},16):(1,{2**30})", (64, 1)),
        (f"{2**31}:1", 64, f"({2**30},2):(1,{2**30})", (64, 1)),
        (f"({2**16},{2**15})", (64, 1), f"({2**16},{2**15}):(1,{2**16})", (64, 1)),
    ],
)
def test_merges_and_splits(layout, box, expected, expected_box):
    descriptor = fit(layout, box, element_bytes=2)
    assert (str(descriptor.layout), descriptor.box) == (expected, expected_box)


@pytest.mark.parametrize(
    ("layout", "box", "limit"),
    [
        (RANK_SIX, (32, 4, 8, 2, 2, 2), "rank limit is 5"),
        ("(64,64):(1,68)", (32, 4), "multiple of 16 bytes"),
        ("(64,64):(1,128)", (4, 4), "innermost box extent"),
        ("?{div=16}:8", 16, "no mode has stride 1"),
        ("(64,1000):(1,128)", (8, 257), "box limit is 256"),
        (f"(64,2):(1,{2**40})", (8, 2), "within the limit"),
    ],
)
def test_a_refusal_names_the_limit(layout, box, limit):
    with pytest.raises(RefusedError, match=limit):
        fit(layout, box, element_bytes=2)


def test_a_dynamic_extent_stays_within_signed_coordinates():
    assert [str(g) for g in fit("n", 64, element_bytes=2).guards] == ["n <= 2147483647"]
    with pytest.raises(RefusedError, match="extent of dimension 0"):
        fit(2**31 + 1, 64, element_bytes=2)


@pytest.mark.parametrize("element_bytes", [3, 6, 16])
def test_an_element_size_that_the_engine_lacks_is_refused(element_bytes):
    with pytest.raises(RefusedError, match=f"no elements of {element_bytes} bytes"):
        fit("64", 16, element_bytes=element_bytes)
    other = DmaLimits(largest_element=48)
    assert fit("64", 16, element_bytes=element_bytes, limits=other).box == (16,)


def test_an_unproved_stride_is_guarded_or_refused():
    layout = "(64,8):(1,ld{max=4096})"
    assert [str(g) for g in fit(layout, (32, 4), element_bytes=2).guards] == ["ld % 8 == 0"]
    with pytest.raises(RefusedError, match="ld % 8 == 0 is not proved"):
        fit(layout, (32, 4), element_bytes=2, strict=True)


def test_modes_outside_the_box_share_a_dimension_only_when_they_must():
    layout, box = "(64,3,5):(1,128,1024)", (32, 1, 1)
    assert fit(layout, box, element_bytes=2).layout.rank == 3
    shared = fit(layout, box, element_bytes=2, limits=DmaLimits(rank=2)).layout
    assert str(shared) == "(64,35):(1,128)"
    assert "bounds are not checked" in shared.notes[0]


def test_a_descriptor_moves_the_box_that_was_asked_for():
    rng, fitted = random.Random(0), 0
    limits = DmaLimits(rank=3, box=8, stride_bytes=2, inner_bytes=2)
    for _ in range(200):
        extents = [rng.choice([2, 3, 4, 6, 16]) for _ in range(rng.randint(1, 4))]
        box = [rng.choice([1, 2, extent, extent]) for extent in extents]
        strides, running = [0] * len(extents), 1
        for mode in rng.sample(range(len(extents)), len(extents)):
            strides[mode], running = running, running * extents[mode] * rng.choice([1, 1, 2])
        layout = Layout(extents, strides)
        try:
            descriptor = fit(layout, box, element_bytes=1, limits=limits)
        except RefusedError:
            continue
        assert len(descriptor.box) <= 3 and max(descriptor.box) <= 8
        assert math.prod(descriptor.box) == math.prod(box)
        assert all(stride % 2 == 0 for stride in descriptor.layout.stride[1:])
        moved = Layout(descriptor.box, descriptor.layout.stride)
        for point in itertools.product(*map(range, box)):
            assert moved(descriptor.landing(point)) == layout(point), (layout, box)
        fitted += 1
    assert fitted > 60


def test_the_command(cli):
    done = cli("layout", "composition", "(192,?):(1,192)", "(256,192):(1,256)")
    assert done.out.startswith("(256,192):(1,256)\nguard: ? >= 256, so that")
    assert cli("layout", "composition", "(192,?):(1,200)", "(256,192):(1,256)").status == 1
    assert cli("layout", "composition", "?:1", "4:1", "--strict").status == 1
    assert "did you mean coalesce" in cli("layout", "coalese", "4").err
    assert cli("layout", "size", "4", "--by-mode").status == 2
    assert cli("layout", "fit", "64:1", "32").status == 2
    options = ("--element-bytes", 2, "--limit", "box=16", "--json")
    assert json.loads(cli("layout", "fit", "64:1", "32", *options).out)["box"] == [16, 2]
