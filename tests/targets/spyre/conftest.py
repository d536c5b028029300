import json
import re
import subprocess

import pytest

import planner
from tests.tools import find_mlir_opt


@pytest.fixture
def graph():
    """Builds a kernel from `{"x": "f16 4x64 LAYOUT"}` and `(name, op, inputs, attrs)` rows."""

    def build(inputs, ops, outputs=None):
        entries = []
        for name, text in inputs.items():
            dtype, shape, *layout = text.split()
            extents = [int(extent) for extent in shape.split("x")]
            entries.append({"name": name, "dtype": dtype, "shape": extents})
            entries[-1] |= {"layout": layout[0]} if layout else {}
        steps = []
        for name, op, operands, *rest in ops:
            attrs = dict(*rest)
            steps.append({"name": name, "op": op, "inputs": operands.split(), "attrs": attrs})
            steps[-1] |= {"dtype": attrs.pop("dtype")} if "dtype" in attrs else {}
        results = (outputs or {ops[-1][0]: None}).items()
        document = {"format": 1, "target": "spyre", "inputs": entries, "ops": steps}
        document["outputs"] = [{"value": value, "layout": layout} for value, layout in results]
        return planner.loads(json.dumps(document))

    return build


@pytest.fixture
def repairs():
    """A plan's conversions as `value: from -> to`."""
    return lambda plan: [
        f"{c.value}: {c.source} -> {c.destination}" for f in plan.functions for c in f.conversions
    ]


@pytest.fixture
def intrinsics():
    """The spyreop ops of a plan's emitted text, in order."""
    return lambda plan: re.findall(r"= spyreop\.(\w+)", plan.emit())


@pytest.fixture
def mlir_accepts():
    """Runs MLIR's own verifier, with the dialects that it lacks replaced by opaque ops."""
    program = find_mlir_opt()

    def check(texts):
        text = "\n// -----\n".join(texts)
        text = re.sub(r"(?s)%\S+ = ktdp\.construct_memory_view.*?-> !ktdp\S+", "", text)
        text = re.sub(r"ktdp\.store .*", "", text)
        text = re.sub(r"ktdp\.load .* -> (\S+)", r'"t.load"() : () -> \1', text)
        text = re.sub(r"spyreop\.exx2 .* (\S+)$", r'"t.pair"() : () -> (\1, \1)', text, flags=re.M)
        text = re.sub(r"= spyreop\.\w+i32 .*", '= "t.op"() : () -> i32', text)
        text = re.sub(r"= spyreop\..* (\S+)$", r'= "t.op"() : () -> \1', text, flags=re.M)
        text = re.sub(r"([{ ]\s*)element_arrangement", r"\1t.element_arrangement", text)
        command = [program, "--allow-unregistered-dialect", "--split-input-file"]
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr[:3000]

    return check
