import subprocess
import sys

import pytest

import planner


def test_without_torch_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(planner.InputError, match=r'pip install "\.\[torch\]"'):
        planner.from_torch(object(), ())


def test_no_export_imports_torch():
    code = (
        "import sys, planner; [getattr(planner, name) for name in planner.__all__];"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
