"""The VMI ops that no golden covers, against values worked out from their definitions."""

import numpy as np
import pytest

from tests.targets.ascend.check.programs import function, run

V = "L<8xsi32>"
A, B = [5, -3, 0, 7, -8, 2, 2, 1], [1, 2, 3, 0, 1, 7, 2, 4]
MASK = [1, 0, 1, 1, 0, 0, 1, 0]
MEMORY = np.arange(100, 164, dtype=np.int32)


def execute(body, returns=""):
    kernel = function(f"%p: P<si32>, %a: {V}, %b: {V}, %m: K<8>", body, returns)
    return run(kernel, MEMORY, np.int32(A), np.int32(B), np.array(MASK, bool)).outputs


def generic(name, operands, attributes=""):
    types = {"%p": "P<si32>", "%m": "K<8>", "%a": V, "%b": V}
    listed = ", ".join(types.get(operand, "index") for operand in operands.split(", "))
    return f'"pto.vmi.{name}"({operands}) {{{attributes}}} : ({listed}) ->'


@pytest.mark.parametrize(
    ("results", "op", "expected"),
    [
        ("%r", generic("vsub", "%a, %b, %m"), [4, 0, -3, 7, 0, 0, 0, 0]),
        ("%r", generic("vshr", "%a, %b"), [2, -1, 0, 7, -4, 0, 0, 0]),
        ("%r", generic("vmula", "%b, %a, %a"), [26, 11, 3, 49, 65, 11, 6, 5]),
        ("%r", generic("vselr", "%a, %b"), [-3, 0, 7, 5, -3, 1, 0, -8]),
        ("%r", generic("compress", "%a, %m"), [5, 0, 7, 2, 0, 0, 0, 0]),
        ("%r", generic("active_prefix_index", "%m"), [0, 1, 1, 2, 3, 3, 3, 4]),
        ("%r", generic("vgather", "%p, %b, %m"), [101, 0, 103, 100, 0, 0, 102, 0]),
        ("%r", generic("masked_load", "%p, %c3, %m, %b"), [103, 2, 105, 106, 1, 7, 109, 4]),
        ("%r", generic("expand_load", "%p, %c3, %m, %b"), [103, 2, 104, 105, 1, 7, 106, 4]),
        ("%r", generic("vload", "%p, %c1, %c9", "group = 2"), [*range(101, 105), *range(110, 114)]),
        ("%x, %r", generic("vintlv", "%a, %b, %m"), [-8, 1, 2, 7, 2, 2, 1, 4]),
        ("%x, %r", generic("vdintlv", "%a, %b"), [-3, 7, 2, 1, 2, 0, 7, 4]),
        ("%r, %x", generic("vmull", "%a, %b, %m"), [5, 0, 0, 0, 0, 0, 4, 0]),
        ("%x, %r", generic("deinterleave_load", "%p, %c2"), list(range(103, 119, 2))),
    ],
)
def test_ops_that_give_vectors(results, op, expected):
    types = ", ".join([V] * len(results.split()))
    assert execute(f"{results} = {op} ({types})", f"%r : {V}")["result0"].tolist() == expected


@pytest.mark.parametrize(
    ("op", "expected"),
    [("vcadd", [5, 7, 0, 2]), ("vcmax", [5, 7, -(2**31), 2]), ("vcmin", [5, 0, 2**31 - 1, 2])],
)
def test_an_empty_group_reduces_to_the_neutral_value(op, expected):
    body = f"%r = {generic(op, '%a, %m', 'group = 4')} L<4xsi32>"
    assert execute(body, "%r : L<4xsi32>")["result0"].tolist() == expected


@pytest.mark.parametrize(
    ("op", "written"),
    [
        (generic("masked_store", "%a, %p, %c1, %m"), {1: 5, 3: 0, 4: 7, 7: 2}),
        (generic("compress_store", "%a, %p, %c1, %m"), {1: 5, 2: 0, 3: 7, 4: 2}),
        (generic("vscatter", "%a, %p, %b, %m"), {1: 5, 3: 0, 0: 7, 2: 2}),
        (generic("vstore", "%a, %p, %c0, %c3", "group = 8"), {3 * g: A[g] for g in range(8)}),
    ],
)
def test_a_store_touches_only_its_active_lanes(op, written):
    expected = [written.get(at, old) for at, old in enumerate(MEMORY.tolist())]
    assert execute(f"{op} ()")["arg0"].tolist() == expected


def test_a_carry_comes_out_as_a_mask():
    body = f"%r, %carry = {generic('vaddc', '%a, %a, %m')} ({V}, K<8>)"
    everywhere = "%all = pto.vmi.create_mask %c9 : index -> K<8>\n" + body.replace("%m", "%all")
    assert execute(everywhere, "%carry : K<8>")["result0"].tolist() == [a < 0 for a in A]
    assert not execute(body, "%carry : K<8>")["result0"].any()
