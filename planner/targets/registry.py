"""Finds a target by its name: one of ours, or one that another package declares."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from planner.errors import InputError, Location, suggest
from planner.targets.base import Target

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

BUILT_IN = ("ascend", "spyre", "memref", "custom")


def _declared() -> EntryPoints:
    from importlib.metadata import entry_points  # Slow to import, and seldom needed.

    return entry_points(group="planner.targets")


def target_names() -> list[str]:
    return [*BUILT_IN, *sorted(_declared().names.difference(BUILT_IN))]


def require_target(name: object, location: Location | None = None) -> None:
    if name not in BUILT_IN and name not in target_names():
        raise InputError(f"there is no target {name}", location, suggest(str(name), target_names()))


@cache
def target_named(name: str) -> Target[Any, Any]:
    require_target(name)
    if name in BUILT_IN:
        target: Target[Any, Any] = import_module(f"planner.targets.{name}.target").TARGET
        return target
    entry = _declared()[name]
    try:
        loaded = entry.load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot load the target {name} from {entry.value}: {error}") from error
    is_class = isinstance(loaded, type) and issubclass(loaded, Target)
    target = loaded() if is_class else loaded
    if not isinstance(target, Target):
        raise InputError(f"{entry.value}, declared as the target {name}, is not a Target")
    return target
