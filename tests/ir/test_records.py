"""Types, values and ops as Python objects."""

import copy
import gc
import pickle
import weakref
from dataclasses import FrozenInstanceError, fields, replace

import numpy as np
import pytest

import planner
from planner.ir import Op, Value
from planner.ir.text import parse_type
from planner.ir.types import F16, F32, tensor


def test_equal_types_are_one_object_however_they_were_made():
    row = tensor([4, None], F32)
    assert parse_type("tensor<4x?xf32>") is row
    assert replace(tensor([4, None], F16), element=F32) is row
    assert pickle.loads(pickle.dumps(row)) is row
    assert copy.deepcopy(row) is row
    assert tensor([4, None], F16) != row


def test_a_type_has_plain_extents_whoever_made_it_first():
    first = tensor([np.int64(7919)], F32)
    assert tensor([7919], F32) is first
    assert type(first.shape[0]) is int


def test_a_type_that_nothing_uses_is_freed():
    unused = weakref.ref(tensor([7907], F32))
    gc.collect()
    assert unused() is None


def test_types_values_and_ops_cannot_be_changed():
    value = Value("x", F32, attributes={"a": 1})
    op = Op("test.use", (value,), attributes={"a": 1})
    for record in (F32, value, op):
        with pytest.raises(FrozenInstanceError):
            record.name = "other"
    for record in (value, op):
        with pytest.raises(TypeError):
            record.attributes["a"] = 2


def test_an_op_with_other_comments_keeps_all_else():
    text = "func.func @k(%a: f32) {\n %b = test.all %a {n = 1} ^end {\n test.in %a } : f32\n"
    op = next(planner.loads(text + "^end:\n return }").functions[0].walk())
    moved = op.with_leading("// moved\n")
    assert all(getattr(op, field.name) for field in fields(op))
    differing = [f.name for f in fields(op) if getattr(op, f.name) is not getattr(moved, f.name)]
    assert differing == ["leading"]
