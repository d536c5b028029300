"""Lets the host send an input whose layout is free in two layouts, such as a tied embedding."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from planner.ir import Value
from planner.targets.spyre.layouts.names import ANY
from planner.targets.spyre.read.graph_program import VIEWS
from planner.targets.spyre.rules.steps import SECOND_COPY, Outline, Step


def with_second_copies(outline: Outline, pinned: Collection[Value]) -> Iterator[Step]:
    for step in outline.steps:
        yield step
        value = step.choice
        if isinstance(value, Value) and value not in pinned and _may_be_sent_twice(outline, value):
            choice = (value, SECOND_COPY)
            outline.optional.add(choice)
            yield replace(
                step, name=SECOND_COPY, choice=choice, traffic=SECOND_COPY, is_implicit=True
            )


def _may_be_sent_twice(outline: Outline, value: Value) -> bool:
    """Not a cache, or anything else that the kernel gives back: its other copy would go stale."""
    users = outline.function.users
    if value.attributes.get("layout") != ANY or len(users[value]) < 2:
        return False
    aliases = [value]
    for alias in aliases:
        for reader in users[alias]:
            is_written = reader.name == "index_put" and reader.operands[0] is alias
            if is_written or reader.name == "return":
                return False
            if reader.name in VIEWS:
                aliases.append(reader.result)
    return True
