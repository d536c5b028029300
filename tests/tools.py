"""Outside programs that some tests need."""

import shutil

import pytest


def find_mlir_opt():
    """The path of upstream's parser and verifier. Without it, the calling test is skipped."""
    return shutil.which("mlir-opt-19") or pytest.skip("mlir-opt-19 is not installed")
