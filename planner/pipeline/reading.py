"""Tells a kernel's format and target from its content, and hands it to the right reader."""

from __future__ import annotations

import re
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from planner.errors import InputError, Notice, Source, suggest
from planner.ir import Kernel
from planner.limits import Limits
from planner.pipeline.collection import paused
from planner.targets.registry import BUILT_IN, require_target, target_named, target_names

_OPSPEC = re.compile(r"^[^/\n]*\b(OpSpec|LoopSpec)\(", re.MULTILINE)
# A comment above a graph is the JSON reader's to refuse. `{-#` opens MLIR's resources.
_JSON = re.compile(r"(?://[^\n]*+\s*+)*+(?:\[|\{(?!-#))")
# A comment, or the file of a location: `loc("pto.py":3:1)` names no dialect.
_NOT_CODE = re.compile(r'//[^\n]*|"[^"\n]*+":\d')
_SPYRE_ONLY = re.compile(r"\b(ktdp\.|spyreop\.|tts?\.spyre_|tts\.tensor_layout|element_arrange)")
# The first pattern found decides; plain linalg and arith are Spyre's.
_TARGET_MARKS = (
    ("ascend", re.compile(r"\bpto\.")),
    ("spyre", _SPYRE_ONLY),
    ("spyre", re.compile(r"\btt\.make_tensor_desc")),
    ("memref", re.compile(r"\btts?\.|\bmemref\.")),
)


@paused()
def read(source: Source, target: str | None, limits: Limits) -> Kernel:
    if target is not None:
        require_target(target)
    text = source.text.lstrip()
    if not text:
        raise InputError("the file is empty", source.at(0))
    try:
        if _JSON.match(text):
            return _read_graph(source, target, limits)
        if "Spec(" in text and _OPSPEC.search(text):
            return _read_opspec(source, target, limits)
        return _read_mlir(source, target, limits)
    except RecursionError:
        raise InputError("this is nested too deeply to read", source.at(0)) from None


def graph_schemas() -> dict[str, dict[str, Any]]:
    """The JSON Schema of each target that reads graphs."""
    models = {name: target_named(name).graph_model() for name in target_names()}
    schemas = {name: model.model_json_schema() for name, model in models.items() if model}
    for name, schema in schemas.items():
        schema["properties"]["target"]["const"] = name  # Targets may share a model.
    return schemas


def _read_graph(source: Source, target: str | None, limits: Limits) -> Kernel:
    from planner.ir.document import Document

    document = Document(source, limits)
    written = document.data.get("target")
    target = target or (written.lower() if isinstance(written, str) else None)
    if "target" not in document.data and (slips := get_close_matches("target", document.data, n=1)):
        raise InputError(f'unknown key "{slips[0]}"', document.at(slips[0]), "did you mean target?")
    is_known = target in BUILT_IN or target in target_names()
    if target is None or not is_known or target_named(target).graph_model() is None:
        problem = (
            f"a graph cannot have the target {target}" if target else "the graph has no target"
        )
        raise InputError(problem, document.at("target"), suggest(target or "", graph_schemas()))
    document.data["target"] = target
    return target_named(target).read_graph(document)


def _read_opspec(source: Source, target: str | None, limits: Limits) -> Kernel:
    from planner.targets.spyre.read.opspec import read_opspec

    if target not in (None, "spyre"):
        message = f"an OpSpec listing is not for the target {target}"
        raise InputError(message, source.at(0), "leave --target out")
    return read_opspec(source, limits)


def _read_mlir(source: Source, target: str | None, limits: Limits) -> Kernel:
    from planner.ir.text import read_mlir

    code = _NOT_CODE.sub("", source.text)
    found = next((name for name, mark in _TARGET_MARKS if mark.search(code)), "spyre")
    kernel = read_mlir(source, target or found, limits)
    if found == "ascend" and kernel.target != "ascend":
        message = f"this file has pto ops or types, so it is not for the target {target}"
        raise InputError(message, source.at(0), "leave --target out")
    if found != "ascend" and kernel.target == "ascend":
        message = "this file has no pto ops or types, so Ascend has nothing to plan"
        return replace(kernel, warnings=(Notice(message, source.at(0), "leave --target out"),))
    if target is None and found == "spyre" and not _SPYRE_ONLY.search(code):
        ops = (op for function in kernel.functions for op in function.walk())
        if made := next((op for op in ops if op.name == "tt.make_tensor_descriptor"), None):
            message = "this Triton kernel makes tensor descriptors, so it is taken to be for Spyre"
            hint = "give --target memref for a CPU, or --target spyre to silence this"
            return replace(
                kernel, warnings=(*kernel.warnings, Notice(message, made.location, hint))
            )
    return kernel
