"""Which entries of a cost table price an instruction that some rule may offer."""

from __future__ import annotations

from collections.abc import Iterator

from planner.costs import CostTable, Instruction
from planner.costs.files import REAL_MACHINE, load_table
from planner.errors import Notice, suggest
from planner.targets.ascend.hardware.isa import element_tags
from planner.targets.ascend.hardware.modes import MemoryUnit
from planner.targets.ascend.read.vmi.checks import ELEMENTS

_MODE_SECTIONS = {"vlds": "loads", "vldsx2": "loads", "vsts": "stores", "vstsx2": "stores"}


def mode_instructions(table: CostTable) -> list[Instruction]:
    """A load or a store in each mode of the table's machine."""
    unit = MemoryUnit.of(table)
    return [mode.instruction for mode in (*unit.loads.values(), *unit.stores.values())]


def idle_entries(table: CostTable) -> Iterator[Notice]:
    """The shipped table prices every instruction, so only a variant can be new to it."""
    shipped = load_table(REAL_MACHINE).entries
    for key in table.entries:
        name, _, variant = key.partition(".")
        if key in shipped or (name in shipped and _has_variant(table, name, variant)):
            continue
        hint = suggest(key, shipped)
        if name in _MODE_SECTIONS:
            hint = f"a new mode also needs its lanes, in [machine.{_MODE_SECTIONS[name]}]"
        message = f"the cost table {table.name} prices {key}, which no rule offers"
        yield Notice(message, table._at("instructions", key), hint)


def _has_variant(table: CostTable, name: str, variant: str) -> bool:
    if name in _MODE_SECTIONS:
        return any(each.name == name and variant in each.tags for each in mode_instructions(table))
    if name == "vcvt":
        elements = {element.removeprefix("!pto.") for element in ELEMENTS}
        source, _, result = variant.partition("_to_")
        return source in elements and result in elements
    if name == "pset":
        return variant.startswith("PAT_")
    return any(variant in element_tags(element) for element in ELEMENTS)
