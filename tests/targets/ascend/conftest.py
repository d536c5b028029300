import importlib.util
import sys

import pytest


@pytest.fixture(scope="session")
def count_vpto(corpus):
    """The neutral counter's `count`."""
    path = corpus.parent / "tools" / "count_vpto.py"
    specification = importlib.util.spec_from_file_location("count_vpto", path)
    sys.modules["count_vpto"] = module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module.count
