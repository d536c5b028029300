import math
import pickle

import pytest

import planner
from planner.ir import Type
from planner.ir.affine import AffineMap, AffineSet
from planner.ir.dialects.arith import Constant
from planner.ir.numbers import Float, dense_values, literal
from planner.ir.text.affine import parse_affine
from tests.ir.test_printer import mlir_opt


@pytest.mark.parametrize(
    ("name", "value", "bits"),
    [
        ("f16", 0.1, 0x2E66),
        ("f16", -0.0, 0x8000),
        ("f16", 6e-8, 0x0001),
        ("f16", 65520.0, 0x7C00),
        ("f32", 1e300, 0x7F800000),
        ("f32", 1.7976931348623157e308, 0x7F800000),
        ("bf16", 1 + 2**-8 + 2**-40, 0x3F81),  # By way of f32 this would tie, and round down.
        ("f8E4M3FN", 448.0, 0x7E),
        ("f8E5M2", -math.inf, 0xFC),
        ("f64", 1.0, 0x3FF << 52),
    ],
)
def test_a_decimal_is_rounded_once(name, value, bits):
    assert Float(value, Type(name)).bits == bits


@pytest.mark.parametrize(
    ("name", "text"), [("f32", "0x7F801234"), ("f16", "0xFD01"), ("bf16", "0x7F81")]
)
def test_a_nan_keeps_its_payload(name, text):
    kernel = planner.loads(f"func.func @f() {{ %c = arith.constant {text} : {name} return }}")
    read = next(kernel.functions[0].walk()).attributes["value"]
    (element,) = dense_values(f"dense<{text}>", Type(name), None)
    for number in (read, element, pickle.loads(pickle.dumps(read))):
        assert math.isnan(number)
        assert literal(number, Type(name)) == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("arith.constant 1 : f32", "write 1.0"),
        ("pto.constant -2 : f16", "write -2.0"),
        ('"arith.constant"() <{value = 1 : f32}> : () -> f32', "write 1.0"),
        ("arith.constant 0x13C00 : f16", "does not fit the bits of f16"),
    ],
)
def test_an_integer_is_not_mistaken_for_the_bits_of_a_float(text, message):
    with pytest.raises(planner.InputError, match=message):
        planner.loads(f"func.func @f() {{ %c = {text} return }}")


@pytest.mark.parametrize("flags", [(), ("--mlir-print-op-generic",)], ids=["custom", "generic"])
def test_a_long_mask_reads_as_mlir_prints_it(flags):
    mask = [int(lane % 3 == 1) for lane in range(130)]
    text = f"func.func @f() {{ %c = arith.constant dense<{mask}> : tensor<130xi1> return }}"
    printed = mlir_opt(text, *flags)
    assert 'dense<"0x' in printed
    assert Constant(next(planner.loads(printed).functions[0].walk())).elements == mask


@pytest.mark.parametrize(
    ("text", "point", "results"),
    [
        ("(i, j) -> (j, i - 2 * j)", (7, 3), (3, 1)),
        ("(i) -> (-i floordiv 2, i ceildiv 2, -i mod 4)", (3,), (-2, 2, 1)),
        ("(i) -> (i floordiv 2 * 2, i - (i - 1), 2 * 3 + 1)", (5,), (4, 1, 7)),
    ],
)
def test_an_affine_map_evaluates_and_prints_back(text, point, results):
    parsed = parse_affine(f"affine_map<{text}>", None)
    assert parsed(point) == results
    assert parse_affine(str(parsed), None)(point) == results


@pytest.mark.parametrize(
    ("text", "message"),
    [("(i) -> (i mod 0)", "divides by zero"), ("(i) -> (j)", "`j` is not"), ("(i) (i)", "`->`")],
)
def test_a_bad_affine_map_is_refused(text, message):
    with pytest.raises(planner.InputError, match=message):
        parse_affine(f"affine_map<{text}>", None)


def test_only_a_box_is_a_box():
    assert parse_affine(str(AffineSet.of_shape([4, 2])), None).box() == [range(4), range(2)]
    assert parse_affine("affine_set<(i)[n] : (i >= 1, i <= n)>", None).box([3]) == [range(1, 4)]
    assert parse_affine("affine_set<(i, j) : (i + j >= 0, i <= 3)>", None).box() is None
    assert AffineMap.picking(2, [0, 0]).projection is None
