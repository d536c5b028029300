"""`scf.for unsigned`, with bounds that a signed loop would read otherwise."""

import numpy as np
import pytest

import planner
from tests.targets.ascend.kernels import kernel
from tests.targets.ascend.timing.vpto_text import COPY, scope, timed

TOP = 1 << 31
BOUNDS = [(TOP - 2, TOP + 3, 5), (TOP + 3, 4, 0), (1, 4, 3)]


def as_i32(number):
    return np.uint32(number).astype(np.int32)


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize(("lower", "upper", "trips"), BOUNDS)
def test_a_stream_copies_a_row_on_each_trip(lower, upper, trips, is_constant):
    bounds = "%first to %last" if is_constant else "%lower to %upper"
    source = kernel(
        "%x: *f32, %y: *f32, %lower: i32, %upper: i32",
        f"""%first = arith.constant {as_i32(lower)} : i32
        %last = arith.constant {as_i32(upper)} : i32
        %one = arith.constant 1 : i32
        pto.vecscope {{
          %end = scf.for unsigned %i = {bounds} step %one iter_args(%at = %c1) -> index : i32 {{
            %v = vload %x[%at] : *f32 -> <64xf32>
            vstore %v, %y[%at] : <64xf32>, *f32
            %next = arith.addi %at, %c64 : index
            scf.yield %next : index
          }}
        }}""",
    )
    x, expected = np.arange(512, dtype=np.float32), np.zeros(512, np.float32)
    inputs = {"arg0": x, "arg1": expected.copy(), "arg2": as_i32(lower), "arg3": as_i32(upper)}
    expected[: 1 + 64 * trips] = x[: 1 + 64 * trips]
    for side in (source, planner.loads(planner.plan(source, effort="quick").emit())):
        assert planner.run(side, inputs).outputs["arg1"].tolist() == expected.tolist()


@pytest.mark.parametrize(("lower", "upper", "trips"), BOUNDS)
def test_it_takes_as_long_as_a_signed_loop_of_as_many_trips(lower, upper, trips):
    def cycles(keyword, low, high):
        numbers = {"low": as_i32(low), "high": as_i32(high), "one": 1}
        code = "".join(f"%{name} = arith.constant {n} : i32\n" for name, n in numbers.items())
        code += f"scf.for {keyword} %i = %low to %high step %one : i32 {{\n{COPY}}}\n"
        return timed(scope(code)).cycles

    assert cycles("unsigned", lower, upper) == cycles("", 0, trips)
