"""What the arguments of a `torch.compile` backend's graph are. Weights arrive among them."""

from __future__ import annotations

import re
from typing import Any

import torch

# Dynamo notes where it found each tensor, as in L['self']._modules['up']._parameters['weight'].
_MEMBER = re.compile(r"\._(?:modules|parameters|buffers)\['([^']+)'\]")
_STATE = re.compile(r"\._(?:parameters|buffers)\['[^']+'\]$")


def compiled_arguments(module: Any) -> list[tuple[str, bool]]:
    """Each argument's name and whether it is a weight; none, if no compilation made the graph."""
    nodes = module.graph.find_nodes(op="placeholder")
    sources = [getattr(node, "_dynamo_source", None) for node in nodes]
    if all(sources):
        return _from_dynamo([node.name for node in nodes], [str(s.name) for s in sources if s])
    # After AOTAutograd the names are lost, and only the weights' positions are known.
    metadata = getattr(torch._guards.TracingContext.try_get(), "fw_metadata", None)
    if metadata is None:
        return []
    return [(node.name, at in metadata.static_input_indices) for at, node in enumerate(nodes)]


def _from_dynamo(placeholders: list[str], sources: list[str]) -> list[tuple[str, bool]]:
    owners = {_MEMBER.split(source)[0] for source in sources if _STATE.search(source)}
    names = []
    for source in sources:
        if not _STATE.search(source):
            names.append(_variable(source))
        elif len(owners) == 1:
            names.append(".".join(_MEMBER.findall(source)))
        else:  # A function of several modules: each name starts with its module's variable.
            names.append(".".join((_variable(_MEMBER.split(source)[0]), *_MEMBER.findall(source))))
    return [
        (name if names.count(name) == 1 else placeholder, bool(_STATE.search(source)))
        for name, placeholder, source in zip(names, placeholders, sources, strict=True)
    ]


def _variable(source: str) -> str:
    """`x` for L['x'] and for L['kwargs']['x'], `pair_0` for L['pair'][0]."""
    words = re.findall(r"\w+", source)[1:] or ["input"]
    return "_".join(words[1:] if words[0] == "kwargs" and words[1:] else words)
