"""Kernels as JSON graphs. Each target has a module with a pydantic `Graph` and a `build`."""

from __future__ import annotations

from difflib import get_close_matches
from importlib import import_module
from types import ModuleType
from typing import Any

from planner.errors import InputError, Source, suggest
from planner.ir import Kernel
from planner.ir.document import Document
from planner.limits import Limits

GRAPH_TARGETS = ("ascend", "spyre", "custom")


def _module(target: str) -> ModuleType:
    return import_module(
        f"planner.targets.{target}.read" + ("" if target == "custom" else ".graph")
    )


def graph_schema(target: str) -> dict[str, Any]:
    schema: dict[str, Any] = _module(target).Graph.model_json_schema()
    return schema


def read_graph(source: Source, target: str | None, limits: Limits) -> Kernel:
    document = Document(source, limits)
    written = document.data.get("target")
    target = target or (written.lower() if isinstance(written, str) else None)
    if "target" not in document.data and (slips := get_close_matches("target", document.data, n=1)):
        raise InputError(f'unknown key "{slips[0]}"', document.at(slips[0]), "did you mean target?")
    if target not in GRAPH_TARGETS:
        message = (
            f"a graph cannot have the target {target}" if target else "the graph has no target"
        )
        raise InputError(message, document.at("target"), suggest(target or "", GRAPH_TARGETS))
    document.data["target"] = target
    module = _module(target)
    kernel: Kernel = module.build(document.validate(module.Graph), document)
    return kernel
