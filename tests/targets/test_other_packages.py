"""The target in examples/tiles, installed with pip and used from outside the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYER = ROOT / "examples/tiles/layer.json"


@pytest.fixture(scope="module")
def planner(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, LAYER.parent], check=True, capture_output=True)
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(site), str(ROOT)])}

    def run(*arguments):
        command = [sys.executable, "-m", "planner", *map(str, arguments)]
        return subprocess.run(command, cwd=site, env=environment, capture_output=True, text=True)

    return run


def test_it_is_planned(planner):
    (function,) = json.loads(planner("plan", LAYER, "--json").stdout)["functions"]
    # One transpose of the 64 weights, and the product written by columns as the rest wants it.
    assert (function["status"], function["cost"]) == ("optimal", 64 * 3 + 128 * (4 + 1 + 1))
    assert [change["value"] for change in function["conversions"]] == ["w"]


def test_its_code_is_verified_and_a_fault_in_it_caught(planner, tmp_path):
    assert planner("verify", LAYER).stdout == "@layer: verified in 3 runs\n"
    wrong = tmp_path / "wrong.json"
    wrong.write_text(planner("emit", LAYER).stdout.replace('"op": "relu"', '"op": "transpose"'))
    refused = planner("verify", LAYER, "--emitted", wrong)
    assert (refused.returncode, "differs from its source" in refused.stderr) == (1, True)


def test_the_studies_serve_it_too(planner):
    explained = planner("explain", LAYER, "product", "--precision", "strict")
    assert (explained.returncode, "by rows" in explained.stdout) == (0, True)
    assert "--precision means nothing to the target tiles" in explained.stderr


def test_without_its_package_it_is_unknown(cli):
    status, _, err = cli("plan", LAYER)
    assert (status, "cannot have the target tiles" in err) == (2, True)
