"""A kernel gets one plan, whether it is written in custom or in generic form."""

import subprocess
from pathlib import Path

import planner
from tests.tools import find_mlir_opt

SUFFIXES = (".mlir", ".ktir", ".ttir", ".pto")


def reprinted(text, *flags):
    """None where stock MLIR does not know one of the file's dialects."""
    tool = find_mlir_opt()
    command = [tool, "--allow-unregistered-dialect", "--split-input-file", *flags]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    return done.stdout if done.returncode == 0 else None


def decisions(text, target):
    """MLIR renames values as it prints, so names are left out."""
    try:
        plan = planner.plan(planner.loads(text, target=target))
    except planner.PlannerError as error:
        return type(error)
    return [
        (
            function.cost,
            [(value.dtype, value.shape, value.layout) for value in function.values],
            [(step.op, step.lowering, step.instructions) for step in function.steps],
            [(change.source, change.destination) for change in function.conversions],
        )
        for function in plan.functions
    ]


def compare_forms(texts):
    compared = 0
    for name, text in texts:
        if generic := reprinted(text, "--mlir-print-op-generic"):
            target = planner.loads(text).target
            assert decisions(generic, target) == decisions(reprinted(text), target), name
            compared += 1
    return compared


def files(*folders):
    paths = (path for folder in folders for path in sorted(Path(folder).rglob("*")))
    texts = ((path, path.read_text()) for path in paths if path.suffix in SUFFIXES)
    # Stock MLIR cannot parse a custom form of `pto`, so those files are not worth a try.
    return [(path, text) for path, text in texts if "= pto." not in text]


def test_our_own_kernels():
    assert compare_forms(files("tests", "models")) >= 2


def test_the_corpus(corpus):
    assert compare_forms(files(corpus)) >= 7
