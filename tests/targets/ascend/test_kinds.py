"""A step gets the recipes of an earlier one of its kind, which must be those it would have made."""

from functools import partial
from pathlib import Path

import pytest

import planner
from planner.targets.ascend.propose.kinds import Kind, Template
from tests.targets.ascend.kernels import checked, kernel

MODELS = sorted((Path(__file__).parents[3] / "models" / "ascend").glob("*.pto"))
V, H, M = "<128xf32>", "<128xf16>", "<128xpred>"
NEAR_TWINS = f"""%a = vload %x[%c0] : *f32 -> {V}
    %b = vload %x[%c128] : *f32 -> {V}
    %few = create_mask %c8 : index -> {M}
    %many = create_mask %c64 : index -> {M}
    %some = create_mask %n : index -> {M}
    %p = vmul %a, %b : {V}, {V} -> {V}
    %q = vmul %p, %p : {V}, {V} -> {V}
    %r = vadd %q, %a, %few : {V}, {V}, {M} -> {V}
    %s = vadd %r, %b, %many : {V}, {V}, {M} -> {V}
    %t = vadd %s, %q, %some : {V}, {V}, {M} -> {V}
    %u = vcvt %t {{saturate = "SAT"}} : {V} -> {H}
    %w = vcvt %q {{saturate = "NOSAT"}} : {V} -> {H}
    %half = vmul %t, %s : {V}, {V} -> {V}
    %top = vcmax %t, %few : {V}, {M} -> <1xf32>
    %tip = vcmax %s, %many : {V}, {M} -> <1xf32>
    vstore %u, %y[%c0] : {H}, *f16
    vstore %w, %y[%c128] : {H}, *f16
    vstore %half, %z[%c0], %many : {V}, *f32, {M}
    vstore %top, %z[%c128] : <1xf32>, *f32
    vstore %tip, %z[%c256] : <1xf32>, *f32"""


def described(step, ask, *question):
    """The answer, with its recipes as trees, and the obstacles that the step met."""
    earlier = len(step.obstacles)
    answer = [
        each._replace(recipe=(each.recipe.outputs, each.recipe.nodes))
        if isinstance(each, Template)
        else each
        for each in ask(step, *question)
    ]
    return answer, step.obstacles[earlier:]


@pytest.fixture
def compared(monkeypatch):
    steps = []

    def comparing(method):
        def ask(kind, step, *question):
            if step.kind() is not None:
                own = described(step, partial(method, Kind()), *question)
                assert described(step, partial(method, kind), *question) == own
                steps.append(step)
            return method(kind, step, *question)

        return ask

    for name in ("seeds", "frames", "lowerings"):
        monkeypatch.setattr(Kind, name, comparing(getattr(Kind, name)))
    return steps


def test_steps_that_differ_in_one_thing_keep_their_own_recipes(compared):
    planner.plan(kernel("%x: *f32, %y: *f16, %z: *f32, %n: index", NEAR_TWINS), effort="quick")
    kinds = {type(step).__name__ for step in compared}
    assert kinds == {"Lanewise", "Cast", "Reduction", "Load", "Store"}


def copies(*offsets):
    return "\n".join(
        f"%v{n} = vload %x[{at}] : *f32 -> {V}\nvstore %v{n}, %y[{at}] : {V}, *f32"
        for n, at in enumerate(offsets)
    )


@pytest.mark.parametrize("forbid", [[], ["vlds", "vldsx2", "vsldb", "vldus", "vstus"]])
def test_accesses_share_a_kind_only_where_their_addresses_allow_the_same(compared, forbid):
    """Aligned twice, 16 bytes on twice, 4 bytes on, unknown, and at the very end of UB."""
    body = copies("%c0", "%c256", "%c516", "%c772", "%c1025", "%n", "%c65408")
    planner.plan(kernel("%x: *f32, %y: *f32, %n: index", body), effort="quick", forbid=forbid)
    loads = {step for step in compared if step.reads}
    assert (len(loads), len({load.kind() for load in loads})) == (5, 3)


@pytest.mark.parametrize("forbid", [[], ["vlds", "vldsx2"], ["vlds", "vldsx2", "vsldb", "vldus"]])
def test_each_access_of_a_kind_gets_its_own_address(forbid):
    body = copies("%c0", "%c256", "%c516", "%c772")
    checked(kernel("%x: *f32, %y: *f32", body), effort="quick", forbid=forbid)


def test_each_access_of_a_kind_is_refused_in_its_own_name():
    source = kernel("%x: *f32, %y: *f32", copies("%c4", "%c260"))
    rejections = planner.plan(source, effort="quick")._basis.proposal.rejections
    reasons = [each.reason for each in rejections if each.reason.startswith("vlds NORM")]
    assert reasons == [
        f"vlds NORM needs 32 B; {name} is only a multiple of 16 B" for name in ("%c4", "%c260")
    ]


def test_kernels_share_only_what_each_would_have_made(compared):
    for path in MODELS:
        planner.plan(planner.load(path), effort="quick")
    assert compared
