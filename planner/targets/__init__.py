"""The hardware: each target lists the legal candidates for a kernel, and emits the chosen ones."""

from __future__ import annotations

from importlib import import_module

from planner.errors import InputError, suggest
from planner.targets.base import Target

TARGETS = ("ascend", "spyre", "memref", "custom")


def target_named(name: str) -> Target:
    if name not in TARGETS:
        raise InputError(f"there is no target {name}", hint=suggest(name, TARGETS))
    target: Target = import_module(f"planner.targets.{name}.target").TARGET
    return target
