"""A PyTorch module as a Spyre graph. Nothing outside this package imports torch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from planner.errors import InputError
from planner.ir import Kernel
from planner.limits import Limits
from planner.targets.spyre.read.graph import read_graph
from planner.text import to_source

__all__ = ["from_torch"]


def from_torch(
    module: Any,
    example_inputs: Sequence[Any] | Mapping[str, Any] = (),
    *,
    kwargs: Mapping[str, Any] | None = None,
    layouts: Mapping[str, str] | None = None,
    limits: Limits | None = None,
) -> Kernel:
    """Trace an `nn.Module` into a kernel for Spyre. Only shapes and dtypes are read.

    `example_inputs` and `kwargs` are the arguments of `forward`. `layouts` is keyed by argument
    name, by parameter or buffer name, or by `output` (`output0`, `output1`, ... for several).
    `module` may also be the result of `torch.export.export`.
    """
    if find_spec("torch") is None:
        raise InputError(
            "from_torch needs PyTorch, which is not installed",
            hint='install it with: pip install "layout-planner[torch]"',
        )
    from planner.targets.spyre.read.pytorch.exporting import graph_text

    limits = limits or Limits()
    name, text = graph_text(module, example_inputs, kwargs or {}, layouts or {})
    return read_graph(to_source(f"<{name}>", text, limits), limits)
