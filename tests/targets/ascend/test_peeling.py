"""A loop's full trips lose their tail masks, and every length gives what the source gives."""

import numpy as np
import pytest

import planner
from tests.targets.ascend.kernels import kernel, made, reshaped
from tests.targets.ascend.lane_chains import shape_of

V, M = "<128xf32>", "<128xpred>"
LEFT = "%left = arith.subi %n, %i : index\n"
MASK = f"%m = create_mask %left : index -> {M}"
WORK = f"""
    %v = vload %x[%i] : *f32 -> {V}
    %w = vmul %v, %v, %m : {V}, {V}, {M} -> {V}
    %sum = vadd %old, %w : {V}, {V} -> {V}
    vstore %w, %y[%i], %m : {V}, *f32, {M}"""


def looped(mask, lower="%c0", step=128):
    body = f"""%z = vload %x[%c0] : *f32 -> {V}
    %total = scf.for %i = {lower} to %n step %c{step} iter_args(%old = %z) -> ({V}) {{
      {mask}{WORK}
      scf.yield %sum : {V}
    }}
    vstore %total, %y[%c1024] : {V}, *f32"""
    return kernel("%x: *f32, %y: *f32, %n: index", body)


def counting_down(start="%n"):
    body = f"""%z = vload %x[%c0] : *f32 -> {V}
    %all = arith.index_cast {start} : index to i32
    %total, %none = scf.for %i = %c0 to %n step %c128 iter_args(%old = %z, %left = %all)
        -> ({V}, i32) {{
      %m, %rest = pto.vmi.plt %left : i32 -> {M}, i32{WORK}
      scf.yield %sum, %rest : {V}, i32
    }}
    vstore %total, %y[%c1024] : {V}, *f32"""
    return kernel("%x: *f32, %y: *f32, %n: index", body)


CLAMPED = "%rest = arith.subi %n, %i : index\n%left = arith.minsi %rest, %c128 : index\n"
PEELED = {
    "what is left": lambda: looped(LEFT + MASK),
    "clamped": lambda: looped(CLAMPED + MASK),
    "from a later start": lambda: looped(LEFT + MASK, "%c64"),
    "with gaps": lambda: looped(LEFT + MASK, step=192),
    "counting down": counting_down,
}


@pytest.mark.parametrize("name", PEELED)
def test_full_trips_have_no_mask_and_every_length_is_right(name):
    source = PEELED[name]()
    plan = reshaped(source, "peel-tail", assume=["%n <= 1000", "%n >= -5"])
    assert made(plan) == ["peel-tail"]
    text = plan.emit()
    assert "plt" not in text[text.index("scf.for") : text.index("scf.yield")]
    emitted, x = planner.loads(text), np.arange(1, 1281, dtype=np.float32)
    for length in (-5, 0, 1, 64, 127, 128, 129, 192, 256, 383, 1000):
        inputs = {"arg0": x, "arg1": np.zeros(1280, np.float32), "arg2": np.array(length)}
        theirs, ours = (planner.run(k, inputs).outputs["arg1"] for k in (source, emitted))
        assert theirs.tobytes() == ours.tobytes()


def test_a_mask_that_an_earlier_trip_may_cut_short_stays():
    shorter = "%end = arith.subi %n, %c1 : index\n%left = arith.subi %end, %i : index\n"
    for source in (looped(shorter + MASK), looped(LEFT + MASK, step=64), counting_down("%c200")):
        assert made(reshaped(source, "peel-tail")) == []


def test_a_count_is_followed_through_any_number_of_clamps():
    clamps = "".join(f"%n{k + 1} = arith.minsi %n{k}, %c{4000 - k} : index\n" for k in range(600))
    count = f"%n0 = arith.subi %n, %i : index\n{clamps}%m = create_mask %n600 : index -> {M}"
    assert shape_of(looped(count), "peel-tail").made
