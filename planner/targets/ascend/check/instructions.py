"""Gathers every op that a core can execute; each module registers its own on import."""

from planner.targets.ascend.check import (
    host,
    predicates,
    vmi,
    vpto_compute,
    vpto_memory,
    vpto_streams,
)
from planner.targets.ascend.check.syntax import MAKERS

__all__ = ["MAKERS", "host", "predicates", "vmi", "vpto_compute", "vpto_memory", "vpto_streams"]
