"""The formats and permutations, against the figures that IBM and torch-spyre publish."""

import numpy as np
import pytest

import planner
from planner.targets.spyre.check.lanes import Hint, Sticks, wiring_of
from planner.targets.spyre.check.numbers import dl16

WIRING = wiring_of(None)


def decoded(bits):
    sign, exponent, fraction = bits >> 15, bits >> 9 & 63, bits & 511
    return (-1.0) ** sign * 2.0 ** (exponent - 31) * (1 + fraction / 512)


@pytest.mark.parametrize(
    ("number", "bits"),
    [(1.0, 0x3E00), (-2.0, 0xC000), (1 + 2**-10, 0x3E01), (0.0123456789, 0x3129), (65504, 0x5E00)],
)
def test_dl16_rounds_as_the_reference_converter(number, bits):
    assert dl16(number) == decoded(bits)


def test_every_dl16_number_is_kept():
    numbers = decoded(np.arange(1, 0x7FFF))
    np.testing.assert_array_equal(dl16(numbers), numbers)


def test_dl16_overflows_and_has_no_subnormals():
    found = dl16([2.0**33, -(2.0**33), 2.0**-31, 1e-12, np.nan])
    np.testing.assert_array_equal(found, [np.inf, -np.inf, 0, 0, np.nan])


@pytest.mark.parametrize(
    ("arrangement", "live"),
    [
        ("DL16_TO_FP32", [*range(6), *range(32, 36)]),
        ("FP32_TO_DL16", [*range(4), *range(8, 12), 16, 17]),
    ],
)
def test_the_live_slots_of_ten_elements(arrangement, live):
    assert sorted(Hint(arrangement).positions([np.arange(10)], WIRING)[0]) == live


def test_packing_follows_the_stride_map_and_poisons_the_padding():
    host = np.arange(5 * 100 * 150.0).reshape(5, 100, 150)
    sticks = Sticks(host.shape, (100, 3, 5, 64), (1, 2, 0, 2), "STANDARD")
    device = sticks.pack(host, np.nan, WIRING).reshape(sticks.sizes)
    assert device[7, 1, 3, 9] == np.dot((7, 1, 3, 9), (150, 64, 15000, 1))
    assert np.isnan(device[:, 2, :, 22:]).all()
    np.testing.assert_array_equal(sticks.unpack(device.ravel(), WIRING), host)


def test_a_staggered_tensor_needs_whole_pairs_of_sticks():
    with pytest.raises(ValueError, match="cannot hold"):
        Sticks((96,), (3, 32), (0, 0), "DL16_TO_FP32").offsets(WIRING)


def test_a_stagger_must_be_a_permutation():
    with pytest.raises(planner.InputError, match="each number from 0 to 63 once"):
        wiring_of([0] * 64)
