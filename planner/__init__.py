"""Chooses data layouts for accelerator kernels by constraint solving.

Only the names exported here and by `planner.algebra` are public. Each is imported on first use.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from planner import algebra as algebra
    from planner.costs import CostTable as CostTable
    from planner.costs.files import load_table as load_table
    from planner.errors import DeviceFaultError as DeviceFaultError
    from planner.errors import InputError as InputError
    from planner.errors import MismatchError as MismatchError
    from planner.errors import NoPlanError as NoPlanError
    from planner.errors import NotCheckedError as NotCheckedError
    from planner.errors import PlannerError as PlannerError
    from planner.ir import Kernel as Kernel
    from planner.limits import Limits as Limits
    from planner.pipeline.applying import to_device as to_device
    from planner.pipeline.building import KernelBuilder as KernelBuilder
    from planner.pipeline.checking import run as run
    from planner.pipeline.checking import verify as verify
    from planner.pipeline.conflicts import ConflictError as ConflictError
    from planner.pipeline.graphs import from_networkx as from_networkx
    from planner.pipeline.loading import load as load
    from planner.pipeline.loading import loads as loads
    from planner.pipeline.plan import Plan as Plan
    from planner.pipeline.planning import plan as plan
    from planner.pipeline.saving import load_plan as load_plan
    from planner.pipeline.timing import time as time
    from planner.report.page import html_report as html_report
    from planner.report.plots import study_plot as study_plot
    from planner.report.sheets import study_csv as study_csv
    from planner.studies.batch import plan_many as plan_many
    from planner.studies.calibrate import Calibration as Calibration
    from planner.studies.calibrate import calibrate as calibrate
    from planner.studies.explain import Explanation as Explanation
    from planner.studies.explain import explain as explain
    from planner.studies.ranking import best_plans as best_plans
    from planner.studies.whatif import Study as Study
    from planner.studies.whatif import whatif as whatif
    from planner.targets.spyre.read.pytorch import from_torch as from_torch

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
    "targets.spyre.read.pytorch": ("from_torch",),
    "ir": ("Kernel",),
    "limits": ("Limits",),
    "pipeline.applying": ("to_device",),
    "pipeline.building": ("KernelBuilder",),
    "pipeline.checking": ("run", "verify"),
    "pipeline.conflicts": ("ConflictError",),
    "pipeline.graphs": ("from_networkx",),
    "pipeline.loading": ("load", "loads"),
    "pipeline.plan": ("Plan",),
    "pipeline.planning": ("plan",),
    "pipeline.saving": ("load_plan",),
    "pipeline.timing": ("time",),
    "report.page": ("html_report",),
    "report.plots": ("study_plot",),
    "report.sheets": ("study_csv",),
    "studies.batch": ("plan_many",),
    "studies.calibrate": ("Calibration", "calibrate"),
    "studies.explain": ("Explanation", "explain"),
    "studies.ranking": ("best_plans",),
    "studies.whatif": ("Study", "whatif"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "algebra":
        return import_module("planner.algebra")
    if name not in _HOMES:
        raise AttributeError(f"module 'planner' has no attribute {name!r}")
    return getattr(import_module(f"planner.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
