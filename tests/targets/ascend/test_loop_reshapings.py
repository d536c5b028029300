"""Splitting, packing, interleaving and unrolling loops: when each is done, and that it is right."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest

import planner
from planner.pipeline.request import options_for
from planner.targets.ascend.read.host import MemoryBarrier
from planner.targets.ascend.reshape.shape import Shape
from planner.targets.ascend.reshape.table import reshaped as reshaped_shape
from tests.targets.ascend.kernels import in_loop, instructions, kernel, made, reshaped
from tests.targets.ascend.loop_kernels import Rows, normalised, random_rows

PACK, INTERLEAVE, UNROLL = "pack-trips", "interleave-trips", "unroll-loops"
BARRIER = 'pto.mem_bar "VST_VLD"'
V = "<64xf32>"


def done(source, *names, **keywords):
    """The first word of what each reshaping says that it did. Nothing is planned."""
    options = replace(options_for(source, keywords), reshapings=names)
    return [each.text.split()[0] for each in reshaped_shape(Shape.of_source(source, options)).made]


def barriers(plan):
    return re.findall(r'mem_bar "(\w+)"', plan.emit())


def missing_barriers(plan):
    return {w.hint for w in planner.verify(plan).warnings if "barrier" in w.message}


def test_one_division_serves_the_scales_of_four_trips():
    plan = reshaped(Rows().kernel(), PACK)
    first = plan.emit().split("mem_bar")[0]
    assert (instructions(first)["vdiv"], instructions(first)["vcgmax"]) == (1, 1)
    assert not {"vdiv", "vdup", "vselr", "vcmax"} & set(in_loop(plan.emit()))
    assert barriers(plan) == ["VST_VLD"]


@pytest.mark.parametrize("groups", [2, 8])
def test_a_scale_that_is_not_stored_borrows_bytes_of_the_output(groups):
    plan = reshaped(Rows(groups=groups, scale=None).kernel(), PACK)
    assert barriers(plan) == ["VST_VLD", "VST_VST"]
    assert not missing_barriers(plan)


@pytest.mark.parametrize(
    ("source", "name"),
    [(Rows(trips=None, lower=1, step=2).kernel(), PACK), (normalised(), INTERLEAVE)],
)
def test_a_loop_of_run_time_length_runs_just_its_trips(source, name):
    plan = reshaped(source, name)
    assert made(plan)
    emitted = planner.loads(plan.emit())
    data = np.random.default_rng(0).uniform(1, 2, 8192)
    for count in (-3, 0, 1, 2, 3, 8, 9, 10, 15):
        inputs = {f"arg{at}": np.asarray(count) for at in range(len(source.functions[0].arguments))}
        for at, argument in enumerate(source.functions[0].arguments):
            if argument.type.element:
                inputs[f"arg{at}"] = data.astype(f"float{argument.type.element.bits}")
        wanted, got = (planner.run(each, inputs).outputs for each in (source, emitted))
        assert all(wanted[key].tobytes() == got[key].tobytes() for key in wanted)


@pytest.mark.parametrize(
    "rows",
    [
        Rows(trips=1, blocks=8),
        Rows(out=("src", None, 256)),  # The next trip reads what this one stores.
        Rows(out=("src", None, 16)),
        Rows(scale=("scale", 1, 0), masked_out=True),  # The next trip overwrites a scale.
        Rows(groups=8, scale=None, masked_out=True),
        Rows(groups=8, scale=None, out=("src", None, 0)),
        Rows(groups=8, scale=None, out=("out", 128, 0)),
        Rows(groups=8, scale=None, out=("out", None, 1)),  # No place for an f32.
        Rows(inside=BARRIER),
        Rows(inside='"other.op"() : () -> ()'),
    ],
)
def test_a_loop_stays_whole_without_a_safe_way_through_memory(rows):
    assert not done(rows.kernel(), PACK)


def test_buffers_that_may_alias_keep_every_trip_in_its_order():
    assert not done(Rows().kernel(), PACK, may_alias=True)
    assert not done(normalised(), PACK, INTERLEAVE, may_alias=True)


def test_an_update_in_place_waits_for_the_loads_of_the_first_loop():
    plan = reshaped(Rows(out=("src", None, 0)).kernel(), PACK)
    assert barriers(plan) == ["VLD_VST", "VST_VLD"]


def test_a_later_store_waits_for_the_loads_of_the_scales():
    after = f"""pto.mem_bar "VST_VST"
    %nothing = vbrc %k : f32 -> {V}
    vstore %nothing, %scale[%c0] : {V}, *f32"""
    plan = reshaped(Rows(after=after).kernel(), PACK)
    assert barriers(plan) == ["VST_VLD", "VLD_VST", "VST_VST"]


@pytest.mark.parametrize(
    "after",
    [
        '%zero = arith.constant 0 : i32\npto.sprsti "AR", %scale[%zero] : *f32, i32',
        '"other.op"(%scale) : (*f32) -> ()',
    ],
)
def test_an_op_that_we_do_not_know_may_store_over_the_scales(after):
    source = Rows(after=after).kernel()
    options = replace(options_for(source, {}), reshapings=(PACK,))
    (function,) = reshaped_shape(Shape.of_source(source, options)).kernel.functions
    kinds = [barrier.kind for barrier in map(MemoryBarrier.of, function.walk()) if barrier]
    assert kinds == ["VLD_VST", "VST_VLD", "VLD_VST"]


def test_a_nest_is_split_as_a_whole_if_its_outer_trips_keep_apart():
    apart = reshaped(Rows(groups=8, blocks=2).kernel(), PACK)
    assert (apart.emit().count("scf.for"), barriers(apart)) == (4, ["VST_VLD"])
    overlapping = reshaped(Rows(groups=8, blocks=2, trips=33).kernel(), PACK)
    assert (overlapping.emit().count("scf.for"), barriers(overlapping)) == (
        3,
        ["VST_VLD", "VLD_VST"],
    )


def test_a_row_in_several_passes_is_split_between_them():
    plan = reshaped(normalised(), PACK)
    assert made(plan) == [PACK]
    assert not missing_barriers(plan)


@pytest.mark.parametrize(
    ("source", "is_done"),
    [
        (normalised(), True),
        (normalised(target="%src"), True),
        (normalised(width="%h", pitch="%h"), True),  # The mask ends where the next row starts.
        (normalised(width="%h"), False),
        (normalised(pitch="%c255"), False),
        (normalised(pitch="%h"), False),
        (normalised(target="%weights"), False),
        (normalised(rows="%c1"), False),
    ],
)
def test_trips_are_interleaved_if_their_rows_are_proved_apart(source, is_done):
    assert bool(done(source, INTERLEAVE)) == is_done


def test_rows_of_run_time_width_lend_bytes_once_they_are_known_to_have_some():
    source = normalised(width="%h", pitch="%h")
    assert not done(source, PACK)
    plan = reshaped(source, PACK, INTERLEAVE, assume=["h >= 1"])
    assert made(plan) == [PACK, INTERLEAVE, INTERLEAVE]


def test_interleaved_trips_share_the_loads_that_are_the_same():
    plan = reshaped(normalised(rows="%c4", target="%src"), INTERLEAVE)
    assert in_loop(plan.emit()) == {"vlds": 3, "vmul": 4, "vsts": 2}


def test_trips_with_a_barrier_share_it():
    plan = reshaped(Rows(inside=BARRIER).kernel(), INTERLEAVE)
    assert in_loop(plan.emit())["vcmax"] == 4
    assert barriers(plan) == ["VST_VLD"] * 3  # Before the loop, in it, and after it.


def test_a_carried_vector_keeps_trips_in_order():
    assert not done(Rows(inside=BARRIER, carries="maximum").kernel(), INTERLEAVE)
    assert made(reshaped(Rows(inside=BARRIER, carries="offset", trips=None).kernel(), INTERLEAVE))


def test_short_inner_loops_are_unrolled_and_then_packed():
    plan = reshaped(normalised(rows="%c8"), UNROLL, PACK)
    assert made(plan) == [UNROLL, UNROLL, PACK, PACK]
    assert plan.emit().count("scf.for") == 2
    assert not done(normalised(width="%c4096", pitch="%c4096"), UNROLL)
    assert not done(Rows(trips=2).kernel(), UNROLL)


def test_a_sum_without_reassoc_keeps_its_groups():
    def summed(attributes):
        body = f"""scf.for %i = %c0 to %c8 step %c1 {{
        %at = arith.muli %i, %c64 : index
        %m = create_mask %c64 : index -> <64xpred>
        %x = vload %src[%at] : *f32 -> {V}
        %sum = vcadd %x, %m {attributes} : {V}, <64xpred> -> <1xf32>
        vstore %sum, %out[%i] : <1xf32>, *f32\n}}"""
        return kernel("%src: *f32, %out: *f32", body)

    assert made(reshaped(summed("{reassoc}"), PACK)) == [PACK]
    assert not done(summed(""), PACK)


@pytest.mark.parametrize("seed", range(8))
def test_any_rows_keep_their_results(seed):
    draw = random.Random(seed)
    names = (UNROLL, PACK, INTERLEAVE)[seed % 2 :]
    while not done(source := random_rows(draw).kernel(), *names):
        pass
    assert made(reshaped(source, *names))


def test_what_an_inner_while_counts_differs_from_trip_to_trip():
    """Every trip updates the same bytes. `%size` makes the analysis pass over the loops twice."""
    body = f"""%last = scf.for %b = %c0 to %c2 step %c1 iter_args(%size = %c128) -> (index) {{
      scf.for %i = %c0 to %c2 step %c1 {{
        %row = arith.muli %i, %c64 : index
        %first = arith.subi %c256, %row : index
        %v = vload %x[%row] : *f32 -> {V}
        scf.for %round = %c0 to %c2 step %c1 {{
          %end = scf.while (%j = %first) : (index) -> index {{
            %at = arith.addi %j, %row : index
            %old = vload %y[%at] : *f32 -> {V}
            %new = vsub %v, %old : {V}, {V} -> {V}
            vstore %new, %y[%at] : {V}, *f32
            pto.mem_bar "VV_ALL"
            %more = arith.cmpi slt, %at, %c320 : index
            scf.condition(%more) %j : index
          }} do {{
          ^bb0(%previous: index):
            %next = arith.addi %previous, %c64 : index
            scf.yield %next : index
          }}
        }}
      }}
      %half = arith.divui %size, %c2 : index
      scf.yield %half : index
    }}"""
    assert not made(reshaped(kernel("%x: *f32, %y: *f32", body), INTERLEAVE))


@pytest.mark.parametrize(
    "compare",
    [
        f'vcmp %a, %b, %m {{cmp = "lt"}} : {V}, {V}, <64xpred>',
        f'vcmp %a, %b, %m, "lt" : {V}, {V}, <64xpred>',
        f'pto.vmi.cmpf "one", %a, %b : {V}, {V}',
    ],
)
def test_a_compare_is_packed_however_its_relation_is_written(compare):
    body = f"""%m = create_mask %c64 : index -> <64xpred>
    scf.for %i = %c0 to %c8 step %c1 {{
      %at = arith.muli %i, %c64 : index
      %a = vload %x[%at] : *f32 -> {V}
      %b = vneg %a : {V} -> {V}
      %p = {compare} -> <64xpred>
      %c = vsel %p, %a, %b : <64xpred>, {V}, {V} -> {V}
      %top = vcmax %c, %m : {V}, <64xpred> -> <1xf32>
      vstore %top, %y[%i] : <1xf32>, *f32
    }}"""
    assert made(reshaped(kernel("%x: *f32, %y: *f32", body), PACK)) == [PACK]
