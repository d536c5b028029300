"""What `dist_mode` used to say in one op costs the same when it is said in two or three."""

import pytest

from tests.targets.ascend.kernels import checked, instructions, kernel, layouts


def swapped(element, lanes, between_loads="", between_stores="", offset="index", gap=0):
    v, m, p = f"<{lanes}x{element}>", f"<{lanes}xpred>", f"*{element}"
    return kernel(
        f"%x: {p}, %y: {p}, %z: {p}, %n: {offset}",
        f"""%m = create_mask %c{lanes} : index -> {m}
        %pitch = arith.constant 512 : {offset}
        %half = arith.constant {lanes + gap} : {offset}
        %first = arith.muli %n, %pitch : {offset}
        %second = arith.addi %first, %half : {offset}
        %a = vload %x[%first] : {p}, {offset} -> {v}
        %b = vload %x[%second] : {p}, {offset} -> {v}
        {between_loads}
        %even, %odd = vdintlv %a, %b, %m : {v}, {v}, {m} -> {v}, {v}
        %sum = vadd %even, %odd : {v}, {v} -> {v}
        %low, %high = vintlv %sum, %even, %m : {v}, {v}, {m} -> {v}, {v}
        vstore %high, %y[%second], %m : {v}, {p}, {offset}, {m}
        {between_stores}
        vstore %low, %y[%first] : {v}, {p}, {offset}""",
    )


@pytest.mark.parametrize("offset", ["index", "i32"])
@pytest.mark.parametrize(
    ("element", "lanes"), [("f32", 64), ("f32", 256), ("f16", 64), ("ui8", 256)]
)
def test_a_pair_costs_what_its_dist_mode_did(element, lanes, offset):
    v, p = f"<{lanes}x{element}>", f"*{element}"
    august = kernel(
        f"%x: {p}, %y: {p}, %n: index",
        f"""%at = arith.muli %n, %c512 : index
        %even, %odd = vload %x[%at] {{dist_mode = "dintlv"}} : {p} -> {v}, {v}
        %sum = vadd %even, %odd : {v}, {v} -> {v}
        vstore %sum, %even, %y[%at] {{dist_mode = "dintlv"}} : {v}, {v}, {p}""",
    )
    before, now = checked(august), checked(swapped(element, lanes, offset=offset))
    assert instructions(now.emit()) == instructions(before.emit())
    assert now.cost == before.cost


ZEROS = "%zero = arith.constant 0.0 : f32\n%zeros = vbrc %zero : f32 -> <64xf32>\n"


@pytest.mark.parametrize(
    ("changes", "absent"),
    [
        ({"gap": 8}, {"vldsx2", "vstsx2"}),
        ({"between_loads": "vstore %a, %z[%c0] : <64xf32>, *f32"}, {"vldsx2"}),
        ({"between_loads": 'pto.mem_bar "VLD_VST"'}, {"vldsx2"}),
        ({"between_loads": ZEROS + "vstore %zeros, %x[%second] : <64xf32>, *f32"}, {"vldsx2"}),
        ({"between_stores": 'pto.mem_bar "VST_VLD"'}, {"vstsx2"}),
        ({"between_stores": ZEROS + "vstore %zeros, %y[%second] : <64xf32>, *f32"}, {"vstsx2"}),
        ({"between_stores": ZEROS + "vstore %zeros, %z[%c0] : <64xf32>, *f32"}, set()),
    ],
)
def test_accesses_are_joined_only_where_nothing_comes_between(changes, absent):
    found = instructions(checked(swapped("f32", 64, **changes)).emit())
    assert {"vldsx2", "vstsx2"} - found.keys() == absent


@pytest.mark.parametrize("name", ["a", "low"])
def test_a_pinned_half_is_kept(name):
    assert layouts(checked(swapped("f32", 128), pin={name: "d2"}))[name] == "deinterleaved = 2"


@pytest.mark.parametrize(
    ("element", "lanes", "groups", "mode"),
    [
        ("bf16", 128, 8, "E2B_B16"),
        ("bf16", 256, 8, "E2B_B16"),
        ("f32", 256, 8, "E2B_B32"),
        ("f32", 256, 1, "BRC_B32"),
    ],
)
def test_a_load_and_a_broadcast_give_what_a_broadcast_load_did(element, lanes, groups, mode):
    v, few, p = f"<{lanes}x{element}>", f"<{groups}x{element}>", f"*{element}"

    def scaled(scales):
        body = f"""scf.for %i = %c0 to %c16 step %c1 {{
          %at = arith.muli %i, %c8 : index
          %row = arith.muli %i, %c256 : index
          {scales}
          %v = vload %x[%row] : {p} -> {v}
          %w = vmul %v, %s : {v}, {v} -> {v}
          vstore %w, %y[%row] : {v}, {p}
        }}"""
        return checked(kernel(f"%x: {p}, %k: {p}, %y: {p}", body), effort="quick")

    before = scaled(f'%s = vload %k[%at], %c1 {{dist_mode = "brc", group = {groups}}} : {p} -> {v}')
    spread = f"%s = vbrc %few {{group = {groups}}} : {few} -> {v}"
    for load in (f"vload %k[%at], %c1 {{group = {groups}}}", "vload %k[%at]"):
        now = scaled(f"%few = {load} : {p} -> {few}\n{spread}")
        assert instructions(now.emit()) == instructions(before.emit())
        assert mode in now.emit()
