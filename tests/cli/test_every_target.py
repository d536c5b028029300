"""What a user meets alike on every target and in every format."""

import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

LINALG = """#id = affine_map<(d0, d1) -> (d0, d1)>
func.func @exp(%x: tensor<4x64xf16>) -> tensor<4x64xf16> {
  %init = tensor.empty() : tensor<4x64xf16>
  %y = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<4x64xf16>) outs(%init : tensor<4x64xf16>) {
  ^bb0(%a: f16, %unused: f16):
    %e = math.exp %a : f16
    linalg.yield %e : f16
  } -> tensor<4x64xf16>
  return %y : tensor<4x64xf16>
}
"""
MODELS = {
    "vmi": "ascend/fp4_dequant.pto",
    "ascend graph": "ascend/scale_rows.json",
    "spyre graph": "spyre/rmsnorm_2.json",
    "triton": "memref/embedding.mlir",
    "custom": "custom/conv_block.json",
}
KERNELS = {kind: Path("models", name).read_text() for kind, name in MODELS.items()}
KERNELS["linalg"] = LINALG
ONE_FOR_EACH_SIMULATOR = ("vmi", "linalg", "triton")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="mon noyau é.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def decisions(finished):
    assert (finished.status, finished.err) == (0, "")
    functions = json.loads(finished.out)["functions"]
    return [(f["cost"], f["values"], f["steps"], f["conversions"]) for f in functions]


@pytest.mark.parametrize("kind", KERNELS)
def test_a_file_from_windows_gives_the_same_plan(cli, saved, monkeypatch, kind):
    clean = decisions(cli("plan", saved(KERNELS[kind]), "--json"))
    text = KERNELS[kind].replace("  ", "\t").replace("\n", "\r\n")
    assert decisions(cli("plan", saved(text.encode("utf-8-sig")), "--json")) == clean
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-16"))))
    assert decisions(cli("plan", "-", "--json")) == clean


@pytest.mark.parametrize("kind", ["ascend graph", "spyre graph", "custom"])
def test_a_graph_may_name_its_schema(cli, saved, kind):
    clean = cli("emit", saved(KERNELS[kind]))
    assert cli("emit", saved(KERNELS[kind].replace("{", '{"$schema": "graph.json",', 1))) == clean


@pytest.mark.parametrize("share", [0, 0.5, 0.99])
@pytest.mark.parametrize("kind", KERNELS)
def test_a_truncated_file_is_located_and_the_output_kept(cli, saved, kind, share):
    text = KERNELS[kind].rstrip()
    path, output = saved(text[: int(len(text) * share)]), saved("precious", "out")
    status, out, err = cli("emit", path, "-o", output)
    assert (status, out, output.read_text()) == (2, "", "precious")
    assert re.match(rf"{re.escape(str(path))}:\d+:\d+: error: ", err)


@pytest.mark.parametrize(
    ("kind", "right", "wrong"),
    [
        ("vmi", "vstore", "vstoer"),
        ("ascend graph", "alignment", "alignmnet"),
        ("spyre graph", "rsqrt", "rsqtr"),
        ("spyre graph", "FP32_TO_DL16", "FP32_TO_D16"),
        ("triton", "tt.addptr", "tt.adptr"),
        ("custom", "gives", "givs"),
        ("linalg", "indexing_maps", "indexing_map"),
        ("linalg", "iterator_types", "iterater_types"),
        ("linalg", "parallel", "paralel"),
        ("linalg", "outs", "out"),
    ],
)
def test_a_misspelling_gets_a_suggestion(cli, saved, kind, right, wrong):
    status, _, err = cli("plan", saved(KERNELS[kind].replace(right, wrong, 1)))
    assert (status, f"did you mean {right}?" in err) == (2, True)


@pytest.mark.parametrize(
    ("kind", "pin"),
    [
        ("vmi", "x=Contiguous"),
        ("linalg", "y=STANDARD"),
        ("triton", "rows=SLICES"),
        ("custom", "joined=NCHW"),
    ],
)
def test_a_layout_may_have_any_letter_case(cli, saved, kind, pin):
    path = saved(KERNELS[kind])
    plans = [decisions(cli("plan", path, "--json", "--pin", p)) for p in (pin, pin.lower())]
    assert plans[0] == plans[1]


@pytest.mark.parametrize(
    ("keys", "copies", "message"),
    [
        ((), 1, "the inputs lack arg0, for %"),
        (("ar0",), 1, "did you mean arg0?"),
        (("arg99",), 1, "it takes arg0"),
        ((), 2, "has 2 functions to start from"),
    ],
)
@pytest.mark.parametrize("kind", ONE_FOR_EACH_SIMULATOR)
def test_inputs_that_do_not_fit(cli, saved, tmp_path, kind, keys, copies, message):
    path, inputs = saved("\n// -----\n".join([KERNELS[kind]] * copies)), tmp_path / "in.npz"
    np.savez(inputs, **dict.fromkeys(keys, np.zeros(4)))
    status, _, err = cli("run", path, "--inputs", inputs, "--outputs", tmp_path / "out.npz")
    assert (status, message in err) == (2, True)


@pytest.mark.parametrize("kind", ONE_FOR_EACH_SIMULATOR)
def test_the_limit_on_steps_names_its_way_out(cli, saved, kind):
    status, _, err = cli("verify", saved(KERNELS[kind]), "--limit", "steps=1")
    assert (status, "--limit steps=N" in err) == (3, True)


@pytest.mark.parametrize("target", ["ascend", "spyre"])
def test_a_private_function_that_only_calls_itself_is_run(cli, saved, tmp_path, target):
    path = saved("func.func private @f() {\n  func.call @f() : () -> ()\n  return\n}")
    np.savez(inputs := tmp_path / "in.npz")
    status, _, err = cli("run", path, "--target", target, "--inputs", inputs, "--outputs", inputs)
    assert (status, "nest too deeply" in err) == (3, True)
