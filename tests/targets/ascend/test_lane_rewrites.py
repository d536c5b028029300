"""The reshapings of lanes on what kernels hold: what goes, and what has to stay."""

import pytest

from tests.targets.ascend.kernels import in_loop, instructions, kernel, made, reshaped

BOTH = ("late-widening", "known-bits")


def splat(name, number, element, lanes=128):
    scalar = element.lstrip("su")
    return f"""
        %{name}_s = arith.constant {number} : {scalar}
        %{name} = vbrc %{name}_s : {scalar} -> <{lanes}x{element}>"""


def binary(result, op, a, b, element, lanes=128):
    vector = f"<{lanes}x{element}>"
    return f"\n%{result} = {op} %{a}, %{b} : {vector}, {vector} -> {vector}"


def int8_quantiser(low="-128.0"):
    return kernel(
        "%in: *f32, %out: *ui8",
        f"""
        %x = vload %in[%c0] : *f32 -> <128xf32>
        %all = create_mask %c128 : index -> <128xpred>
        {splat("low", low, "f32")} {splat("high", "127.0", "f32")}
        {splat("zero", 0, "si32")} {splat("bias", 256, "si32")}
        {binary("above", "vmax", "x", "low", "f32")}
        {binary("clamped", "vmin", "above", "high", "f32")}
        %n = vcvt %clamped {{saturate = "SAT"}} : <128xf32> -> <128xsi32>
        %neg = vcmp %n, %zero, %all {{cmp = "lt"}}
            : <128xsi32>, <128xsi32>, <128xpred> -> <128xpred>
        {binary("wrapped", "vadd", "n", "bias", "si32")}
        %byte = vsel %neg, %wrapped, %n : <128xpred>, <128xsi32>, <128xsi32> -> <128xsi32>
        %q = vcvt %byte {{saturate = "SAT"}} : <128xsi32> -> <128xui8>
        vstore %q, %out[%c0] : <128xui8>, *ui8
        """,
    )


def test_a_clamp_and_a_wrap_to_a_byte_become_saturating_casts():
    plan = reshaped(int8_quantiser(), "known-bits")
    assert made(plan) == ["known-bits"]
    assert not {"vmaxs", "vmins", "vcmps", "vadds", "vsel"} & instructions(plan.emit()).keys()
    assert "q" in {value.name for value in plan.functions[0].values}


def test_a_bound_inside_the_narrow_range_stays_but_follows_the_cast():
    counts = instructions(reshaped(int8_quantiser("-127.0"), "known-bits").emit())
    assert (counts["vmaxs"], counts["vmins"], counts["vsel"]) == (1, 0, 0)


def test_a_pinned_value_stays():
    plan = reshaped(int8_quantiser(), "known-bits", pin={"wrapped": "contiguous"})
    assert instructions(plan.emit())["vadds"] == 2


def block_scales(element, count="%c256"):
    return kernel(
        f"%in: *{element}, %codes: *ui8, %out: *f32, %n: index",
        f"""
        %h = vload %in[%c0] : *{element} -> <256x{element}>
        %x = vcvt %h : <256x{element}> -> <256xf32>
        %m = create_mask {count} : index -> <256xpred>
        %abs = vabs %x : <256xf32> -> <256xf32>
        %amax = vcmax %abs, %m {{group = 8}} : <256xf32>, <256xpred> -> <8xf32>
        %bits = vinterpret_cast %amax : <8xf32> -> <8xi32>
        {splat("field", 0x7F800000, "i32", 8)} {splat("k", 23, "i32", 8)}
        {splat("emax", 8, "i32", 8)} {splat("bias", 254, "i32", 8)}
        {binary("kept", "vand", "bits", "field", "i32", 8)}
        {binary("exponent", "vshr", "kept", "k", "i32", 8)}
        {binary("code", "vsub", "exponent", "emax", "i32", 8)}
        vstore %code, %codes[%c0], %c1 {{group = 8}} : <8xi32>, *ui8
        {binary("inverse", "vsub", "bias", "code", "i32", 8)}
        {binary("moved", "vshl", "inverse", "k", "i32", 8)}
        %scale = vinterpret_cast %moved : <8xi32> -> <8xf32>
        vstore %scale, %out[%c0], %c1 {{group = 8}} : <8xf32>, *f32
        """,
    )


def test_a_power_of_two_scale_takes_no_magnitude_and_no_shift_back():
    counts = instructions(reshaped(block_scales("f16"), "known-bits").emit())
    assert (counts["vabs"], counts["vshls"]) == (0, 0)


@pytest.mark.parametrize("element", ["f16", "bf16"])
@pytest.mark.parametrize("count", ["%c256", "%n"])
def test_a_greatest_magnitude_is_found_on_16_bits(element, count):
    plan = reshaped(block_scales(element, count), *BOTH)
    assert made(plan) == list(BOTH)
    assert instructions(plan.emit())["vcvt"] == 1


def running_maximum(first):
    return kernel(
        "%in: *f16, %out: *f32, %n: index",
        f"""
        {splat("first", first, "f32")}
        %most = scf.for %i = %c0 to %n step %c128 iter_args(%so_far = %first) -> (<128xf32>) {{
          %h = vload %in[%i] : *f16 -> <128xf16>
          %x = vcvt %h : <128xf16> -> <128xf32>
          {binary("next", "vmax", "so_far", "x", "f32")}
          scf.yield %next : <128xf32>
        }}
        vstore %most, %out[%c0] : <128xf32>, *f32
        """,
    )


def test_a_running_maximum_is_carried_narrow():
    plan = reshaped(running_maximum("0xFF800000"), "late-widening")
    assert instructions(plan.emit())["vmax"] == 1


def test_a_first_value_that_is_no_f16_keeps_a_loop_wide():
    assert made(reshaped(running_maximum("0.1"), *BOTH)) == []


def test_the_least_of_ordered_indices_is_a_chain_of_selects():
    body = f"""
        %all = create_mask %c64 : index -> <64xpred>
        {splat("wanted", 0, "ui32", 64)} {splat("none", 4096, "ui32", 64)}"""
    for first in (0, 64, 128):
        body += f"""
        %x{first} = vload %in[%c{first}] : *ui32 -> <64xui32>
        %base{first} = arith.constant {first} : i32
        %i{first} = vci %base{first} : i32 -> <64xui32>
        %m{first} = vcmp %x{first}, %wanted, %all {{cmp = "eq"}}
            : <64xui32>, <64xui32>, <64xpred> -> <64xpred>
        %s{first} = vsel %m{first}, %i{first}, %none : <64xpred>, <64xui32>, <64xui32> -> <64xui32>
        """
    body += binary("a", "vmin", "s0", "s64", "ui32", 64)
    body += binary("b", "vmin", "a", "s128", "ui32", 64)
    source = kernel("%in: *ui32, %out: *ui32", f"{body}\nvstore %b, %out[%c0] : <64xui32>, *ui32")
    counts = instructions(reshaped(source, "known-bits").emit())
    assert (counts["vmin"], counts["vsel"]) == (0, 3)


@pytest.mark.parametrize("out", ["%out", "%in_place"])
def test_the_parts_of_a_narrowed_vector_are_stored_apart(out):
    source = kernel(
        "%in: *bf16, %out: *f8E4M3FN",
        f"""
        %in_place = pto.castptr %in : *bf16 -> *f8E4M3FN
        scf.for %i = %c0 to %c4096 step %c256 {{
          %twice = arith.muli %i, %c2 : index
          %h = vload %in[%i] : *bf16 -> <256xbf16>
          %x = vcvt %h : <256xbf16> -> <256xf32>
          %q = vcvt %x {{saturate = "SAT"}} : <256xf32> -> <256xf8E4M3FN>
          vstore %q, {out}[%twice] : <256xf8E4M3FN>, *f8E4M3FN
        }}
        """,
    )
    counts = in_loop(reshaped(source, "store-parts").emit())
    assert (counts["vsts"], counts["vor"]) == (4, 0)


def test_nested_loops_carry_a_maximum_narrow_beside_a_wide_sum():
    carried = "(<128xf32>, <128xf32>)"
    source = kernel(
        "%in: *bf16, %out: *f32, %n: index",
        f"""
        {splat("zero", "0.0", "f32")}
        %most, %sum = scf.for %row = %c0 to %n step %c1
            iter_args(%m0 = %zero, %s0 = %zero) -> {carried} {{
          %m2, %s2 = scf.for %i = %c0 to %c512 step %c128
              iter_args(%m1 = %m0, %s1 = %s0) -> {carried} {{
            %h = vload %in[%i] : *bf16 -> <128xbf16>
            %x = vcvt %h : <128xbf16> -> <128xf32>
            %abs = vabs %x : <128xf32> -> <128xf32>
            {binary("m", "vmax", "m1", "abs", "f32")} {binary("s", "vadd", "s1", "x", "f32")}
            scf.yield %m, %s : <128xf32>, <128xf32>
          }}
          scf.yield %m2, %s2 : <128xf32>, <128xf32>
        }}
        vstore %most, %out[%c0] : <128xf32>, *f32
        vstore %sum, %out[%c128] : <128xf32>, *f32
        """,
    )
    counts = in_loop(reshaped(source, "late-widening").emit())
    assert (counts["vmax"], counts["vadd"]) == (1, 2)
