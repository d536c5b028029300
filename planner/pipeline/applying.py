"""Applies a Spyre plan to PyTorch's tensors."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from planner.arguments import expect
from planner.errors import InputError
from planner.pipeline.plan import Plan


def to_device(
    plan: Plan, module: Any = None, inputs: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Move a module's weights and caches, in place, and any `inputs` to Spyre in a plan's layouts.

    Returns the tensors on the device, by their keys in the plan's `device_layouts`.
    """
    expect("to_device", plan, Plan, "a plan")
    expect("inputs", inputs, Mapping | None, "a dict of tensors")
    functions = plan.to_json()["functions"]
    if len(functions) != 1 or "device_arguments" not in functions[0]:
        message = "to_device takes the plan of one Spyre graph"
        raise InputError(message, hint="make one with from_torch, or load a .pt2 file")
    if find_spec("torch_spyre") is None:
        raise InputError("to_device needs torch-spyre, which is not installed")
    from planner.targets.spyre.read.pytorch.sending import send

    return send(plan.kernel.functions[0].arguments, functions[0], module, inputs or {})
