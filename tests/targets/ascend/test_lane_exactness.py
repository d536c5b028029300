"""A reshaped chain gives the bits that its source gives, as the simulator runs both."""

import numpy as np
import pytest

from tests.targets.ascend.kernels import reshaped
from tests.targets.ascend.lane_chains import (
    BOTH,
    Chain,
    agrees_when_reshaped,
    bits_type,
    random_chain,
    shape_of,
    width,
)

LANES = 4096


def test_random_chains_keep_their_bits():
    assert sum(map(agrees_when_reshaped, range(60))) > 30


@pytest.mark.parametrize("seed", range(100, 104))
def test_random_chains_are_planned_and_verify(seed):
    reshaped(random_chain(seed)[1], *BOTH)


def every_value(element):
    """For f32, every f16 and every half up to 300, each with the f32 on either side of it."""
    if width(element) < 32:
        return np.resize(np.arange(1 << width(element)), 1 << 16).astype(bits_type(element))
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    with np.errstate(invalid="ignore"):
        centres = np.append(halves, np.arange(-600, 600) / 2).astype(np.float32).view(np.uint32)
    return np.concatenate([centres - np.uint32(1), centres, centres + np.uint32(1)])


def assert_exact(chain, output):
    """Every value meets a shuffled one as `%y`. They also come sorted, so few groups have a NaN."""
    source = chain.kernel(output)
    shape = shape_of(source, *BOTH)
    assert shape.made
    values = every_value(chain.element)[: LANES if width(chain.element) == 8 else None]
    xs = np.resize(values, (-(-len(values) // LANES), LANES))
    ys = np.random.default_rng(0).permutation(xs.ravel()).reshape(xs.shape)
    for x, y in zip(xs, ys, strict=True):
        np.testing.assert_array_equal(
            chain.results(shape.kernel, x, y), chain.results(source, x, y)
        )


@pytest.mark.parametrize(
    ("low", "high", "rounding"), [(-128, 127, "R"), (-127, 127, "A"), (0, 255, "F"), (0, 15, "C")]
)
def test_a_float_is_rounded_to_a_byte_once(low, high, rounding):
    chain = Chain("f32", LANES)
    clamped = chain.with_constant("vmin", chain.with_constant("vmax", "%x", low), high)
    whole = chain.cast(clamped, "si32", rounding=rounding)
    assert_exact(chain, chain.cast(whole, "ui8", saturate=False))


@pytest.mark.parametrize("half", ["f16", "bf16"])
@pytest.mark.parametrize("name", ["vmax", "vmin"])
def test_order_and_sign_are_the_same_before_widening(half, name):
    chain = Chain(half, LANES)
    x, y = (chain.cast(value, "f32", saturate=False) for value in ("%x", "%y"))
    extreme = chain.op(name, [chain.op("vneg", [x]), chain.op("vrelu", [y])])
    assert_exact(chain, chain.select(chain.compare(x, "lt", y), extreme, chain.op("vabs", [x])))


@pytest.mark.parametrize("half", ["f16", "bf16"])
@pytest.mark.parametrize(("count", "takes_exponent"), [(LANES, True), (LANES - 3, False)])
def test_the_greatest_magnitude_is_the_same_on_its_bits(half, count, takes_exponent):
    chain = Chain(half, LANES)
    magnitudes = chain.op("vabs", [chain.cast("%x", "f32", saturate=False)])
    result = chain.reduce("vcmax", magnitudes, chain.prefix(count), LANES // 2)
    if takes_exponent:
        result = chain.with_constant(
            "vand", chain.op("vinterpret_cast", [result], "ui32"), 255 << 23
        )
    assert_exact(chain, result)


@pytest.mark.parametrize("element", ["si8", "ui8", "si16"])
def test_an_integer_less_its_zero_point_becomes_the_same_float(element):
    chain = Chain(element, LANES)
    wide = chain.cast("%x", "si32", saturate=False)
    centred = chain.with_constant("vsub", chain.with_constant("vshr", wide, 1), 8)
    assert_exact(chain, chain.cast(centred, "f32", saturate=False))


@pytest.mark.parametrize("element", ["si16", "ui16"])
def test_an_exponent_is_rounded_up_by_a_sum(element):
    chain = Chain(element, LANES)
    exponent = chain.with_constant("vand", chain.with_constant("vshr", "%x", 7), 255)
    mantissa = chain.with_constant("vand", "%x", 127)
    is_inexact = chain.compare(mantissa, "ne", chain.splat(0, element))
    output = chain.select(is_inexact, chain.with_constant("vadd", exponent, 1), exponent)
    assert_exact(chain, output)
    ops = shape_of(chain.kernel(output), *BOTH).functions[0].walk()
    assert "pto.vmi.vsel" not in {op.name for op in ops}


@pytest.mark.parametrize(("byte", "largest"), [("f8E4M3FN", 448), ("f8E5M2", 57344)])
def test_only_a_bound_at_which_a_cast_saturates_is_dropped(byte, largest):
    chain = Chain("bf16", LANES)
    above = chain.with_constant("vmax", chain.cast("%x", "f32", saturate=False), -largest)
    assert_exact(chain, chain.cast(chain.with_constant("vmin", above, largest * 0.9), byte))


def test_a_long_chain_is_written_back_when_a_later_sweep_changes_another():
    chain = Chain("ui16", LANES)
    x, y = (chain.cast(value, "ui32", saturate=False) for value in ("%x", "%y"))
    shifted = chain.with_constant("vshr", x, 3)
    is_odd = chain.compare(chain.with_constant("vand", x, 1), "gt", chain.splat(0, "ui32"))
    other = chain.select(is_odd, chain.with_constant("vadd", shifted, 1), shifted)
    other = chain.op("vxor", [other, x])
    last = y
    for _ in range(200):
        last = chain.op("vmin", [chain.op("vxor", [last, x]), y])
    source = chain.kernel(last, other)
    shape = shape_of(source, "late-widening")
    xs, ys = np.random.default_rng(0).integers(1 << 16, size=(2, LANES), dtype=np.uint16)
    assert shape.made
    np.testing.assert_array_equal(
        chain.results(shape.kernel, xs, ys), chain.results(source, xs, ys)
    )
