"""What today's toolchains write around the vector code is read, and printed as it came."""

from pathlib import Path

import numpy as np
import pytest

import planner
from planner.errors import InputError
from planner.ir.text import print_file

CASES = Path(__file__).parent / "cases"


def loaded(text):
    kernel = planner.loads(text, target="ascend")
    assert print_file(kernel.file) == text
    return kernel


def function(arguments, body, results="", returned=""):
    ending = f"return {returned} : {results}" if results else "return"
    return loaded(f"func.func @k({arguments}) -> ({results}) {{\n{body}\n{ending}\n}}\n")


@pytest.mark.parametrize("path", sorted(CASES.iterdir()), ids=lambda path: path.stem)
def test_each_case_is_printed_as_it_came(path):
    loaded(path.read_text())


# With %a = -7 and %b = 2 as i32, and %x = 2.25 and %y = NaN as f32.
SCALARS = [
    ("pto.constant 5 : index", "index", 5),
    ("pto.constant true", "i1", True),
    ("pto.addi %a, %b overflow<nsw> : i32", "i32", -5),
    ("pto.subi %a, %b : i32", "i32", -9),
    ("pto.muli %a, %b : i32", "i32", -14),
    ("pto.divi %a, %b signed : i32", "i32", -3),
    ("pto.divi %a, %b unsigned : i32", "i32", 2**31 - 4),
    ("pto.floordiv %a, %b signed : i32", "i32", -4),
    ("pto.floordiv %a, %b unsigned : i32", "i32", 2**31 - 4),
    ("pto.ceildiv %a, %b signed : i32", "i32", -3),
    ("pto.ceildiv %a, %b unsigned : i32", "i32", 2**31 - 3),
    ("pto.remi %a, %b signed : i32", "i32", -1),
    ("pto.remi %a, %b unsigned : i32", "i32", 1),
    ("pto.and %a, %b : i32", "i32", 0),
    ("pto.or %a, %b : i32", "i32", -5),
    ("pto.xor %a, %a : i32", "i32", 0),
    ("pto.shl %a, %b : i32", "i32", -28),
    ("pto.shr %a, %b signed : i32", "i32", -2),
    ("pto.shr %a, %b unsigned : i32", "i32", 2**30 - 2),
    ("pto.maxi %a, %b signed : i32", "i32", 2),
    ("pto.maxi %a, %b unsigned : i32", "i32", -7),
    ("pto.mini %a, %b signed : i32", "i32", -7),
    ("pto.mini %a, %b unsigned : i32", "i32", 2),
    ("pto.absi %a signed : i32", "i32", 7),
    ("pto.absi %a unsigned : i32", "i32", -7),
    ("pto.cmpi lt %a, %b signed : i32", "i1", True),
    ("pto.cmpi lt %a, %b unsigned : i32", "i1", False),
    ("pto.cmpi ne %a, %b unsigned : i32", "i1", True),
    ("pto.cmpf ne %x, %y fastmath<nsz> : f32", "i1", False),
    ("pto.cmpf une %x, %y : f32", "i1", True),
    ("pto.cmpf true %x, %y : f32", "i1", True),
    ("pto.exti %a signed : i32 -> i64", "i64", -7),
    ("pto.exti %a unsigned : i32 -> i64", "i64", 2**32 - 7),
    ("pto.index_cast %a signed : i32 -> index", "index", -7),
    ("pto.index_cast %a unsigned : i32 -> index", "index", 2**32 - 7),
    ("pto.trunci %a : i32 -> i8", "i8", -7),
    ("pto.itof %a signed : i32 -> f32", "f32", -7),
    ("pto.itof %a unsigned : i32 -> f32", "f32", 2**32),
    ("pto.ftoi %x signed : f32 -> i32", "i32", 2),
    ("pto.ftof %x : f32 -> f16", "f16", 2.25),
    ("pto.bitcast %x : f32 -> i32", "i32", 0x40100000),
    ("pto.addf %x, %x : f32", "f32", 4.5),
    ("pto.subf %x, %x : f32", "f32", 0),
    ("pto.mulf %x, %x : f32", "f32", 5.0625),
    ("pto.divf %x, %x : f32", "f32", 1),
    ("pto.remf %x, %x : f32", "f32", 0),
    ("pto.negf %x : f32", "f32", -2.25),
    ("pto.absf %x : f32", "f32", 2.25),
    ("pto.maxf %x, %y : f32", "f32", 2.25),
    ("pto.minf %x, %y : f32", "f32", 2.25),
    ("pto.maximum %x, %y : f32", "f32", np.nan),
    ("pto.minimum %x, %y : f32", "f32", np.nan),
    ("pto.sqrt %x : f32 -> f32", "f32", 1.5),
    ("pto.fma %x, %x, %x : f32, f32, f32 -> f32", "f32", 7.3125),
    ("pto.select %no, %a, %b : i32", "i32", 2),
    (
        '"pto.cmpi"(%a, %b) <{predicate = #pto.scalar_cmp_predicate<gt>, '
        "signedness = #pto.signedness<unsigned>}> : (i32, i32) -> i1",
        "i1",
        True,
    ),
    ('"pto.constant"() <{value = 3 : i32}> : () -> i32', "i32", 3),
]


def results(body, types, returned):
    arguments = "%a: i32, %b: i32, %x: f32, %y: f32, %no: i1"
    given = np.int32(-7), np.int32(2), np.float32(2.25), np.float32("nan"), np.bool_(False)
    kernel = function(arguments, body, types, returned)
    return list(planner.run(kernel, {f"arg{n}": x for n, x in enumerate(given)}).outputs.values())


@pytest.mark.parametrize(("op", "type_", "expected"), SCALARS, ids=[row[0] for row in SCALARS])
def test_a_scalar_op_of_ptoas_computes_what_its_manual_says(op, type_, expected):
    np.testing.assert_array_equal(results(f"%r = {op}", type_, "%r"), [expected])


@pytest.mark.parametrize(
    ("op", "types", "expected"),
    [
        ("pto.mul_extended %a, %b signed : i32", "i32, i32", [-14, -1]),
        ("pto.mul_extended %a, %b unsigned : i32", "i32, i32", [-14, 1]),
        ("pto.addui_extended %a, %a : i32, i1", "i32, i1", [-14, True]),
    ],
)
def test_an_extended_op_gives_both_halves(op, types, expected):
    assert results(f"%low, %high = {op}", types, "%low, %high") == expected


@pytest.mark.parametrize(
    "op",
    [
        "pto.ftof %x round(z) : f32 -> f16",
        "pto.ftoi %x signed round(r) sat : f32 -> i32",
        "pto.addf %v, %v : vector<4xf32>",
    ],
)
def test_an_op_that_upstream_cannot_say_keeps_its_name(op):
    kernel = function("%x: f32, %v: vector<4xf32>", f"%r = {op}")
    assert next(kernel.functions[0].walk()).name == op.split()[0]


def test_a_division_must_say_its_sign():
    with pytest.raises(InputError, match=r"pto\.divi needs `signed` or `unsigned`"):
        function("%a: i32", "%r = pto.divi %a, %a : i32")


@pytest.mark.parametrize(
    ("op", "types"),
    [
        ("arith.addi %a, %a : i32", ["i32"]),
        ('"test.pair"() : () -> (i32, f32)', ["i32", "f32"]),
        ("scf.if %c -> (i32) { scf.yield %a : i32 } else { scf.yield %a : i32 }", ["i32"]),
        ('pto.vmi.pset "PAT_ALL" : !pto.vmi.mask<64xpred>', ["!pto.vmi.mask<64xpred>"]),
    ],
)
def test_results_may_go_unnamed(op, types):
    first = next(function("%a: i32, %c: i1", op).functions[0].walk())
    assert [str(result.type) for result in first.results] == types


@pytest.mark.parametrize(
    "holder",
    [
        "scf.if %c { pto.trap } else { pto.trap } {pto.note}",
        "scf.for %i = %n to %n step %n { pto.trap } {pto.note}",
        "scf.index_switch %n {pto.note} case 1 { pto.trap } default { pto.trap }",
    ],
)
def test_a_lone_op_in_braces_is_a_region_and_a_lone_attribute_is_not(holder):
    op = next(function("%c: i1, %n: index", holder).functions[0].walk())
    assert "pto.note" in op.attributes
    assert [inner.name for inner in op.walk()][1:] == ["pto.trap"] * holder.count("trap")


@pytest.mark.parametrize(
    "taking",
    [
        "%f = func.constant @f : (i32) -> ()",
        "%f = constant @f : (i32) -> ()",
        '%f = "func.constant"() <{value = @f}> : () -> ((i32) -> ())',
    ],
)
def test_a_function_may_be_taken_as_a_value(taking):
    kernel = loaded(
        "func.func private @f(%a: i32) { return }\n"
        f"func.func @k(%a: i32) {{\n{taking}\ncall_indirect %f(%a) : (i32) -> ()\nreturn\n}}"
    )
    assert next(kernel.function("k").walk()).attributes["symbol"] == "f"
