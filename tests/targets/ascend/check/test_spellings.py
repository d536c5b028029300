"""The planner and the simulator read VMI through one decoder, so `verify` cannot see its faults.

These tests can: they hold every spelling, as source and as emitted code, to a value from NumPy.
"""

import numpy as np
import pytest

import planner
from planner.errors import NotCheckedError
from planner.targets.ascend.read.vmi.spellings import LOADS, SPELLINGS, STORES
from tests.targets.ascend.check.one_op import Case, build
from tests.targets.ascend.check.spelling_cases import CASES, X

# They join and split the registers of one compiler's layout, and have no logical meaning.
INTERNAL = {"pack", "unpack"}


def check(case):
    source, inputs, expected = build(case)
    for kernel in (source, planner.loads(planner.plan(source).emit())):
        outputs = planner.run(kernel, inputs).outputs
        for key, wanted in expected.items():
            if case.ulps:
                np.testing.assert_array_max_ulp(outputs[key], wanted, case.ulps)
            else:
                bits = f"u{wanted.itemsize}"
                np.testing.assert_array_equal(outputs[key].view(bits), wanted.view(bits))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_source_and_emitted_code_give_what_numpy_does(case):
    check(case)


def test_every_spelling_has_a_case():
    assert {*SPELLINGS, "vload", "vstore"} - INTERNAL <= {case.name for case in CASES}


@pytest.mark.parametrize(("name", "forms"), [("vload", LOADS), ("vstore", STORES)])
def test_every_form_of_an_access_has_a_case(name, forms):
    covered = set()
    for case in (case for case in CASES if case.name == name):
        (op,) = (op for op in build(case)[0].functions[0].walk() if op.name == f"pto.vmi.{name}")
        has_blocks = any(operand.type.name == "i16" for operand in op.operands)
        mode = op.attributes.get("dist_mode", "continuous")
        covered.add((mode, "group" in op.attributes, has_blocks))
    assert covered == set(forms)


@pytest.mark.parametrize("name", sorted(INTERNAL))
def test_an_internal_op_is_given_no_meaning(name):
    kernel, inputs, _ = build(Case(name, [X], [X]))
    with pytest.raises(NotCheckedError, match="outside the compiler that made it"):
        planner.run(kernel, inputs)


def test_a_fault_in_the_shared_table_is_caught(monkeypatch):
    monkeypatch.setitem(SPELLINGS, "vsub", SPELLINGS["vsub"]._replace(kind="add"))
    with pytest.raises(AssertionError):
        check(next(case for case in CASES if case.name == "vsub"))
