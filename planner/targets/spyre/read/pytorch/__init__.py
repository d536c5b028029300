"""A PyTorch module as a Spyre graph. Importing this file does not import torch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any, BinaryIO

from planner.errors import InputError, Source
from planner.ir import Kernel
from planner.limits import Limits
from planner.targets.spyre.read import aten
from planner.targets.spyre.read.graph import read_graph
from planner.targets.spyre.read.pytorch.archive import read_archive
from planner.text import to_source

__all__ = ["from_torch", "read_pt2"]

# What PyTorch's checks raise, and our walk over JSON of the wrong shape.
_DAMAGE = (
    *(ArithmeticError, AssertionError, AttributeError, LookupError),
    *(RuntimeError, TypeError, ValueError),
)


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
    _require_torch("from_torch")
    from planner.targets.spyre.read.pytorch.boundary import graph_text
    from planner.targets.spyre.read.pytorch.exporting import trace

    limits, layouts = limits or Limits(), layouts or {}
    if not isinstance(layouts, Mapping) or not all(type(v) is str for v in layouts.values()):
        raise InputError("layouts must map names to layouts", hint='as in {"x": "FP32_TO_DL16"}')
    program = trace(module, example_inputs, kwargs or {})
    text = graph_text(program, layouts, limits)
    return read_graph(to_source(f"<{program.name}>", text, limits), limits)


def read_pt2(name: str, file: BinaryIO, limits: Limits) -> Source:
    """The JSON graph of a file that `torch.export.save` wrote."""
    archive = read_archive(name, file, limits)
    _require_torch(f"reading {name}")
    from planner.targets.spyre.read.pytorch.boundary import graph_text
    from planner.targets.spyre.read.pytorch.rebuilding import rebuild

    try:
        return to_source(name, graph_text(rebuild(archive, limits), {}, limits), limits)
    except InputError as error:
        raise InputError(f"{name}: {error.message}", error.location, error.hint) from None
    except _DAMAGE as error:
        reason = str(error).strip().partition("\n")[0]
        message = f"the graph in {name} is damaged: {type(error).__name__}: {reason}"
        raise InputError(message, hint="export it again") from error


def _require_torch(purpose: str) -> None:
    if find_spec("torch") is None:
        raise InputError(
            f"{purpose} needs PyTorch, which is not installed",
            hint=aten.HOW_TO_INSTALL,
        )
