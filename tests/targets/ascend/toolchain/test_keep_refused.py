"""A function that cannot be planned stays as VMI, with all that is tied to it."""

import pytest

import planner
from planner.errors import NoPlanError, PlannerError
from planner.ir.text import print_ops

HEAD = "!v = !pto.vmi.vreg<256xui8>\n!p = !pto.ptr<ui8, ub>\n"
UNKNOWN = "%r = pto.vmi.vfuture %v : !v -> !v"
IMPOSSIBLE = "%r = pto.vmi.vmul %v, %v : !v, !v -> !v"
INVERSE = "%r = pto.vmi.vnot %v : !v -> !v"


def function(name, middle, visibility=""):
    return f"""func.func {visibility} @{name}(%x: !p, %y: !p) {{
      %c0 = arith.constant 0 : index
      pto.vecscope {{
        %v = pto.vmi.vload %x[%c0] : !p -> !v
        {middle}
        pto.vmi.vstore %r, %y[%c0] : !v, !p
      }}
      return
    }}\n"""


def helper(middle):
    return f"func.func private @helper(%v: !v) -> !v {{\n{middle}\nreturn %r : !v\n}}\n"


GOOD = function("good", "%r = pto.vmi.vadd %v, %v : !v, !v -> !v")
CALL = "%r = func.call @helper(%v) : (!v) -> !v"
SCALAR_CALL = "func.call @inner(%y, %x) : (!p, !p) -> ()"
INNER = function("inner", IMPOSSIBLE, "private").replace("pto.vecscope", "scf.execute_region")
INNER = INNER.replace(": !v, !p", ": !v, !p\nscf.yield")


@pytest.mark.parametrize(
    ("others", "options", "left"),
    [
        (function("a", UNKNOWN) + function("b", IMPOSSIBLE), {}, {"a": "vfuture", "b": "no mul"}),
        (function("a", INVERSE), {"forbid": ["vnot"]}, {"a": "--forbid vnot"}),
        (helper(UNKNOWN) + function("a", CALL), {}, {"helper": "vfuture", "a": "@helper"}),
        (
            helper(INVERSE)
            + function("a", f"{CALL}\n%s = pto.vmi.vfuture %r : !v -> !v")
            + function("b", CALL),
            {},
            {"a": "vfuture", "helper": "@a", "b": "@helper"},
        ),
        (
            INNER + function("a", f"{INVERSE}\n{SCALAR_CALL}"),
            {},
            {"inner": "no mul", "a": "@inner"},
        ),
        ("func.func private @helper(!v) -> !v\n" + function("a", CALL), {}, {"a": "func.call"}),
    ],
    ids=["two", "no legal plan", "callee", "shared callee", "in a scope", "external"],
)
def test_what_is_refused_is_written_back_and_the_rest_is_planned(others, options, left):
    kernel = planner.loads(HEAD + others + GOOD)
    with pytest.raises(PlannerError):
        planner.plan(kernel, **options)
    plan = planner.plan(kernel, keep_refused=True, **options)
    assert [planned.name for planned in plan.functions] == ["good"]
    assert len(plan.warnings) == len(left)
    for (name, reason), warning in zip(left.items(), plan.warnings, strict=True):
        assert warning.message.startswith(f"@{name} is left as VMI: ")
        assert reason in warning.message
    text = plan.emit()
    assert text.startswith(HEAD + others)
    assert "pto.vmi." not in print_ops([planner.loads(text).function("good").op])
    assert "good" in planner.verify(plan).runs


def test_a_caller_outside_any_scope_is_still_planned():
    caller = function("a", INVERSE).replace("return", f"{SCALAR_CALL}\nreturn")
    kernel = planner.loads(HEAD + function("inner", IMPOSSIBLE, "private") + caller)
    plan = planner.plan(kernel, keep_refused=True)
    assert [planned.name for planned in plan.functions] == ["a"]
    assert set(planner.verify(plan).runs) == {"a", "inner"}


def test_with_nothing_to_plan_the_file_is_unchanged():
    text = HEAD + function("a", IMPOSSIBLE)
    plan = planner.plan(planner.loads(text), keep_refused=True)
    assert (plan.functions, plan.cost, plan.emit()) == ((), 0, text)


def test_a_function_is_tried_again_on_new_terms():
    kernel = planner.loads(HEAD + function("a", INVERSE) + GOOD)
    plan = planner.plan(kernel, keep_refused=True, forbid=["vnot"])
    assert [planned.name for planned in plan.replan(forbid=[]).functions] == ["a", "good"]
    with pytest.raises(NoPlanError):
        plan.replan(keep_refused=False)


def test_the_plan_can_be_saved_and_opened(tmp_path):
    kernel = planner.loads(HEAD + function("a", INVERSE) + function("b", UNKNOWN) + GOOD)
    plan = planner.plan(kernel, keep_refused=True, forbid=["vnot"])
    plan.save(tmp_path / "plan.json")
    assert planner.load_plan(tmp_path / "plan.json", kernel).emit() == plan.emit()


def test_the_command_line_warns_and_succeeds(cli, tmp_path):
    path = tmp_path / "two.pto"
    path.write_text(HEAD + function("a", UNKNOWN) + GOOD)
    for command in ("emit", "plan"):
        finished = cli(command, path, "--keep-refused")
        assert finished.status == 0
        assert "@a is left as VMI" in finished.err
    assert cli("verify", path, "--keep-refused").status == 0
