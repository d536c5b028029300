"""Small VMI kernels in shorthand: `<64xf32>` is a vector, `<64xpred>` a mask, `*f32` a pointer."""

import re
import time
from collections import Counter
from dataclasses import replace

import pytest

import planner
from planner.pipeline.basis import propose
from planner.pipeline.choosing import choose
from planner.pipeline.plan import plan_of
from planner.pipeline.request import options_for

_PREDICATES = re.compile(r"p(set|lt|and|or|xor|not|sel|d?intlv|(un)?pack|bitcast)")
# Hoisting always pays by instruction count, but not always in port cycles.
under_both_tables = pytest.mark.parametrize("costs", ["a5", "a5-count"])


def kernel(arguments, body, results="", visibility="", before=""):
    ending = "" if re.search(r"^\s*return", body, re.MULTILINE) else "return"
    text = f"{body}\n{ending}"
    constants = dict.fromkeys(re.findall(r"%c(\d+)\b", text))
    text = "".join(f"%c{n} = arith.constant {n} : index\n" for n in constants) + text
    arrow = f"-> ({results})" if results else ""
    text = f"{before}\nfunc.func {visibility} @k({arguments}) {arrow} {{\n{text}\n}}"
    text = re.sub(r"(?<![\w.])<(\d+x(?:pred|b8|b16|b32))(?=[>,])", r"!pto.vmi.mask<\1", text)
    text = re.sub(r"(?<![\w.])<(\d+x)", r"!pto.vmi.vreg<\1", text)
    text = re.sub(r"\*(\w+)", r"!pto.ptr<\1, ub>", text)
    return planner.loads(re.sub(r"(?<![\w.%])(v[a-z_]+|create_\w+) %", r"pto.vmi.\1 %", text))


def checked(source, **options):
    plan = planner.plan(source, **options)
    planner.verify(plan)
    return plan


def reshaped(source, *names, **keywords):
    """The verified plan with these reshapings, whether or not they pay."""
    options = replace(options_for(source, keywords), reshapings=names)
    plan = plan_of(choose(propose(source, options), time.monotonic()))
    planner.verify(plan)
    return plan


def made(plan):
    """The name of each reshaping that was made, once for each place."""
    return [each.name for each in plan._basis.proposal.context.shape.made]


def instructions(text):
    """How often each vector instruction stands in the text, predicates aside."""
    names = re.findall(r"(?<!!)\bpto\.([vp]\w+)", text)
    free = ("vbitcast", "vecscope")
    return Counter(name for name in names if name not in free and not _PREDICATES.match(name))


def in_loop(text):
    """The instructions of the last loop's body."""
    body = text[text.rindex("scf.for") :]
    return instructions(re.split(r"\n\s*}", body)[0])


def layouts(plan):
    return {value.name: value.layout for f in plan.functions for value in f.values}
