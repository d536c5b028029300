"""Gathers every op that a core can execute; each module registers its own on import."""

from planner.targets.ascend.check import (
    dma,
    host,
    lowered_dma,
    predicates,
    vmi,
    vpto_compute,
    vpto_convert,
    vpto_lanewise,
    vpto_memory,
    vpto_streams,
)
from planner.targets.ascend.check.syntax import MAKERS

__all__ = [
    "MAKERS",
    "dma",
    "host",
    "lowered_dma",
    "predicates",
    "vmi",
    "vpto_compute",
    "vpto_convert",
    "vpto_lanewise",
    "vpto_memory",
    "vpto_streams",
]
