"""`verify` and `run` treat ordinary cases alike, whatever the target."""

import inspect
import re

import numpy as np
import pytest

import planner
from planner.options import OPTIONS

# For each target: a kernel, and a change that makes its code wrong.
TARGETS = {
    "ascend": ("softmax.pto", ("pto.vdiv", "pto.vmul")),
    "spyre": ("rmsnorm_2.json", ("arith.mulf", "arith.addf")),
    "memref": ("embedding.mlir", ("arith.muli", "arith.addi")),
}


@pytest.fixture(scope="module", params=TARGETS)
def plan(request):
    return planner.plan(planner.load(f"models/{request.param}/{TARGETS[request.param][0]}"))


def one_argument(plan):
    arguments = plan.kernel.functions[0].arguments
    for position, argument in enumerate(arguments):
        if argument.type.is_integer:
            return {f"arg{position}": np.int32(2)}
    return {"arg0": np.ones(arguments[0].type.shape, np.float16)}


def test_right_code_passes_and_repeats(plan):
    first = planner.verify(plan, seed=5)
    assert first.runs[plan.functions[0].name] >= 1
    assert planner.verify(plan.kernel, emitted=plan.emit(), seed=5) == first


def test_wrong_code_is_a_mismatch_that_names_its_seed(plan):
    wrong = plan.emit().replace(*TARGETS[plan.kernel.target][-1])
    assert wrong != plan.emit()
    with pytest.raises((planner.MismatchError, planner.DeviceFaultError), match="--seed 3"):
        planner.verify(plan, emitted=wrong, seed=3)


def test_a_renamed_function_is_missing(plan):
    name = plan.functions[0].name
    with pytest.raises(planner.MismatchError, match=f"has no @{name}"):
        planner.verify(plan, emitted=re.sub(rf"@{name}\b", "@unrelated", plan.emit()))


def test_verify_draws_the_inputs_that_are_not_given_and_run_does_not(plan):
    assert planner.verify(plan, inputs=one_argument(plan)).runs
    with pytest.raises(planner.InputError, match="the inputs lack arg"):
        planner.run(plan.kernel, one_argument(plan))


def test_no_inputs_are_as_none(plan):
    assert planner.verify(plan, inputs={}) == planner.verify(plan)


def test_a_misspelt_key_is_refused(plan):
    with pytest.raises(planner.InputError, match="did you mean arg0"):
        planner.verify(plan, inputs={"ar0": np.zeros(4)})


def test_an_unknown_function_is_refused(plan):
    with pytest.raises(planner.InputError, match="has no function @nothing"):
        planner.verify(plan, function="nothing")


def test_an_option_of_another_target_draws_a_warning(plan):
    name = "parallel_scatter" if plan.kernel.target == "ascend" else "assume_aligned"
    (warning,) = set(plan.replan(**{name: True}).warnings) - set(plan.warnings)
    assert warning.message.startswith(f"--{name.replace('_', '-')} means nothing to the target")


def test_the_public_signatures_have_every_option():
    assert list(inspect.signature(planner.plan).parameters)[1:] == list(OPTIONS)
    promises = {name for name, option in OPTIONS.items() if option.promises}
    assert promises <= set(inspect.signature(planner.verify).parameters)
