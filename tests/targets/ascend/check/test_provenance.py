"""A pointer that is cast to an integer and back stays in its buffer."""

import numpy as np
import pytest

import planner
from planner.errors import NotCheckedError
from tests.targets.ascend.check.programs import expand, function, run

RAMP = np.arange(256, dtype=np.float32)
COPY = """
%p = pto.castptr %moved : i64 -> P<f32>
%v = pto.vmi.vload %p[%c0] : P<f32> -> L<64xf32>
pto.vmi.vstore %v, %y[%c0] : L<64xf32>, P<f32>
"""
ADDRESSES = "%a = pto.castptr %x : P<f32> -> i64\n%b = pto.castptr %y : P<f32> -> i64\n"
# Each makes `%moved`, 256 bytes past `%x`.
ROUTES = {
    "a sum": "%moved = arith.addi %a, %c256_i64 : i64",
    "a loop": """%moved = scf.for %i = %c0 to %c2 step %c1 iter_args(%at = %a) -> i64 {
        %next = arith.addi %at, %c128_i64 : i64
        scf.yield %next : i64
    }""",
    "a choice": """%no = arith.cmpi eq, %a, %b : i64
        %chosen = arith.select %no, %b, %a : i64
        %moved = arith.addi %chosen, %c256_i64 : i64""",
}


@pytest.mark.parametrize("route", ROUTES)
def test_an_address_leads_back_to_its_buffer(route):
    source = function("%x: P<f32>, %y: P<f32>", ADDRESSES + ROUTES[route] + COPY)
    plan = planner.plan(source)
    for kernel in (source, planner.loads(plan.emit())):
        assert run(kernel, RAMP, 0 * RAMP[:64]).outputs["arg1"].tolist() == RAMP[64:128].tolist()
    assert planner.verify(plan).runs["f"]


def test_an_address_is_followed_through_a_call():
    text = """
    func.func private @past(%at: i64) -> i64 {
      %step = arith.constant 256 : i64
      %next = arith.addi %at, %step : i64
      return %next : i64
    }
    func.func @f(%x: P<f32>, %y: P<f32>) {
      %c0 = arith.constant 0 : index
    """
    text += ADDRESSES + "%moved = func.call @past(%a) : (i64) -> i64" + COPY + "return\n}"
    outputs = run(planner.loads(expand(text)), RAMP, 0 * RAMP[:64]).outputs
    assert outputs["arg1"].tolist() == RAMP[64:128].tolist()


def test_a_fixed_address_stays_a_buffer_of_its_own():
    body = """%a = pto.castptr %x : P<f32> -> i64
    %scratch = pto.castptr %c256_i64 : i64 -> P<f32>
    %zero = arith.constant 0.0 : f32
    %v = pto.vmi.vbrc %zero : f32 -> L<256xf32>
    pto.vmi.vstore %v, %scratch[%c0] : L<256xf32>, P<f32>"""
    assert run(function("%x: P<f32>", body), RAMP).outputs["arg0"].tolist() == RAMP.tolist()


def test_global_memory_is_followed_if_there_is_one_buffer():
    body = """%a = pto.castptr %x : G<f32> -> i64
    %b = pto.castptr %y : G<f32> -> i64
    %moved = arith.addi %a, OFFSET : i64
    %p = pto.castptr %moved : i64 -> G<f32>
    %s = pto.load %p[%c0] : G<f32> -> f32"""
    one, two = (
        function("%x: G<f32>, %y: G<f32>", body.replace("OFFSET", offset), "%s : f32")
        for offset in ("%c8_i64", "%b")
    )
    assert run(one, RAMP, -RAMP).outputs["result0"] == 2
    with pytest.raises(NotCheckedError, match="castptr"):
        run(two, RAMP, -RAMP)
