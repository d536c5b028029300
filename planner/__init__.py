"""Chooses data layouts for accelerator kernels by constraint solving.

Only the names exported here and by `planner.algebra` are public. Each is imported on first use.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from planner.costs import CostTable as CostTable
    from planner.costs.files import load_table as load_table
    from planner.errors import DeviceFaultError as DeviceFaultError
    from planner.errors import InputError as InputError
    from planner.errors import MismatchError as MismatchError
    from planner.errors import NoPlanError as NoPlanError
    from planner.errors import NotCheckedError as NotCheckedError
    from planner.errors import PlannerError as PlannerError
    from planner.graph import Kernel as Kernel
    from planner.limits import Limits as Limits
    from planner.pipeline.checking import run as run
    from planner.pipeline.checking import verify as verify
    from planner.pipeline.loading import load as load
    from planner.pipeline.loading import loads as loads
    from planner.pipeline.plan import Plan as Plan
    from planner.pipeline.planning import plan as plan

_EXPORTS = {
    "costs": ("CostTable",),
    "costs.files": ("load_table",),
    "errors": (
        "DeviceFaultError",
        "InputError",
        "MismatchError",
        "NoPlanError",
        "NotCheckedError",
        "PlannerError",
    ),
    "formats.pytorch": ("from_torch",),
    "graph": ("Kernel",),
    "limits": ("Limits",),
    "pipeline.checking": ("run", "verify"),
    "pipeline.loading": ("load", "loads"),
    "pipeline.plan": ("Plan",),
    "pipeline.planning": ("plan",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'planner' has no attribute {name!r}")
    return getattr(import_module(f"planner.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
