"""Each kernel of `wrong_code/` once got wrong code. Its comment says what is right."""

import re
from pathlib import Path

import numpy as np
import pytest

import planner
from planner.errors import InputError
from tests.targets.ascend.kernels import under_both_tables

CASES = Path(__file__).parent / "wrong_code"


def plan_of(name, **options):
    return planner.plan(planner.load(CASES / f"{name}.pto"), **options)


def run(plan, *arguments, function=None):
    """The buffers after the emitted code has run, by position."""
    inputs = {f"arg{n}": np.asarray(argument) for n, argument in enumerate(arguments)}
    outcome = planner.run(planner.loads(plan.emit()), inputs, function=function)
    return [outcome.outputs.get(name) for name in inputs]


def ramp(count, dtype=np.float32):
    return np.arange(1, count + 1).astype(dtype)


def blank(count, dtype=np.float32):
    return np.full(count, -1).astype(dtype)


def code(plan):
    return re.sub(r"//.*", "", plan.emit())


def test_a_promise_for_one_function_leaves_the_other_right():
    plan = plan_of("assume-leaks-by-name", assume=["@shifted:%arg2 % 8 == 0"])
    out = run(plan, ramp(64), blank(72), 3, function="head")[1]
    assert out.tolist() == [-1] * 3 + ramp(64).tolist() + [-1] * 5


def test_bytes_are_stored_at_an_odd_address_in_a_branch_in_a_loop():
    plan = plan_of("byte-store-in-branch-no-plan")
    out = run(plan, ramp(256, np.uint8), np.zeros(96, np.uint8), 3)[1]
    assert out.tolist() == [0] * 3 + list(range(1, 65)) + [0] * 29


def test_fp8_is_squeezed_as_bytes():
    plan = plan_of("compress-store-fp8")
    assert re.search(r"pto\.vsqz .*-> !pto.vreg<256xui8>", code(plan))
    x = (np.arange(256) % 100).astype(np.uint8)
    out = run(plan, x, np.zeros(256, np.uint8), 5)[1]
    assert out.tolist() == x.reshape(8, 32)[:, :5].ravel().tolist() + [0] * 216


def test_no_two_squeezes_are_equal():
    plan = plan_of("compress-store-twice")
    assert len(set(re.findall(r"= pto\.vsqz .*", code(plan)))) == 2
    x = ramp(64) * np.resize(np.float32([1, -1]), 64)
    _, a, b = run(plan, x, blank(64), blank(64))
    assert a.tolist() == b.tolist() == x[::2].tolist() + [-1] * 32


def test_a_caller_that_was_not_planned_for_is_left_out():
    plan = plan_of("function-option-shared-helper", function="whole")
    assert "@tail" not in code(plan)
    assert run(plan, ramp(64), blank(64))[1].tolist() == ramp(64).tolist()
    both = plan_of("function-option-shared-helper")
    assert run(both, ramp(64), blank(64), function="tail")[1].tolist() == [*ramp(10), *[-1] * 54]


def test_a_hash_wraps():
    out = run(plan_of("i32-hash-wraps"), ramp(1536), blank(1536))[1]
    assert (out.reshape(6, 256) > 0).sum(axis=1).tolist() == [0, 0, 131, 197, 7, 72]


@under_both_tables
def test_a_buffer_that_is_passed_twice_is_read_on_every_trip(costs):
    (a,) = run(plan_of("in-place-hoisted-load", costs=costs), ramp(64), function="k")
    assert a.tolist() == (8 * ramp(64)).tolist()


def test_a_load_that_is_overwritten_is_done_once():
    plan = plan_of("in-place-second-load")
    assert len(re.findall(r"pto\.vlds", code(plan))) == 1
    x = (np.arange(1024) % 16).astype(np.float16)
    after, wide = run(plan, x, blank(1024))
    assert after.tolist() == (x * x + x).tolist()
    assert wide.tolist() == [-1] * 128 + x[128:].tolist()


def test_an_interleave_ignores_its_mask():
    out = run(plan_of("interleave-with-tail-mask"), ramp(64), -ramp(64), blank(128))[2]
    assert out[:80].tolist() == np.stack([ramp(40), -ramp(40)], axis=1).ravel().tolist()


@under_both_tables
def test_a_load_stays_behind_get_buf(costs):
    plan = plan_of("load-hoisted-over-get-buf", costs=costs)
    assert code(plan).index("pto.get_buf") < code(plan).index("pto.vlds")
    assert run(plan, ramp(64), blank(256))[1].tolist() == np.tile(ramp(64), 4).tolist()


def test_a_block_load_is_in_post_update_form():
    plan = plan_of("load-then-block-load")
    assert re.search(r"pto\.vsldb .*-> !pto.vreg<256xi8>, !pto.ptr<i8, ub>", code(plan))
    x = (np.arange(2048) % 101).astype(np.int8)
    out = run(plan, x, blank(512, np.int8))[1]
    assert out.tolist() == x[:256].tolist() + x.reshape(8, 256)[:, :32].ravel().tolist()


def test_sums_are_masked_by_a_select():
    plan = plan_of("masked-add-of-group-sums")
    assert re.search(r"pto\.vadd %\w+, %\w+, %all", code(plan)) and "pto.vsel" in code(plan)
    out = run(plan, ramp(64), 2 * ramp(64), blank(8), 3)[2]
    assert out.tolist() == (3 * ramp(24)).reshape(3, 8).sum(axis=1).tolist() + [0] * 5


def test_a_nan_keeps_its_payload():
    x = np.resize(np.uint16([0x3C01, 0xBC01, 0x8123]), 128)
    out = run(plan_of("nan-payload-constant"), x.view(np.float16), blank(256, np.float16))[1]
    assert out.view(np.uint16).tolist() == (x & 0x7FFF).tolist() + [0xFFFF] * 128


def test_a_nest_of_loops_shares_four_streams():
    plan = plan_of("nested-streams")
    carried = sum(line.count("!pto.align") for line in re.findall(r"scf\.for .*", code(plan)))
    assert carried == 3  # The fourth is for those that open and end within a trip.
    a, b = ramp(1024) % 7, ramp(4608) % 5
    left = (a[1:513] + a[2:514] + a[3:515]).reshape(8, 1, 64)
    right = (b[1:4097] + b[2:4098] + b[3:4099]).reshape(8, 8, 64)
    assert run(plan, a, b, blank(4096))[2].tolist() == (left * right).ravel().tolist()


def test_no_load_passes_the_end_of_ub():
    plan = plan_of("overread-at-end-of-ub")
    assert run(plan, blank(256), 16)[0].tolist() == [1] * 256
    # A plain load reads 256 bytes, and an unpacking one 128.
    for rows, modes in ((13, {"NORM"}), (14, {"UNPK_B32"}), (15, {"UNPK_B32"}), (16, set())):
        text = code(plan_of("overread-at-end-of-ub", assume=[f"%n <= {rows}"], effort="quick"))
        loads = re.findall(r'pto\.vlds \S+(?: \{dist = "(\w+)"\})?', text)
        assert {each or "NORM" for each in loads} == modes


def test_a_signless_narrow_saturates_as_unsigned():
    x = np.resize(np.int32([70000, 40000, -5]), 64)
    out = run(plan_of("signless-saturating-narrow"), x, blank(64, np.int16))[1]
    assert out.view(np.uint16)[:3].tolist() == [65535, 40000, 65535]


def test_a_strided_memref_is_refused():
    with pytest.raises(InputError, match="needs consecutive elements"):
        plan_of("strided-memref")


def test_an_ordered_sum_draws_a_warning():
    plan = plan_of("sum-without-reassoc")
    assert any("reassoc" in warning.message for warning in plan.warnings)
    assert run(plan, ramp(128), blank(1))[1].tolist() == [128 * 129 / 2]


def test_vexpdif_on_mixed_types_is_a_located_error():
    with pytest.raises(InputError, match="mixes the element types f16 and f32") as raised:
        plan_of("vexpdif-mixed-types")
    assert raised.value.location.line == 10
