"""Which timing figures go with a cost table."""

from __future__ import annotations

from planner.costs import CostTable
from planner.costs.files import load_table
from planner.costs.timing import TimingFigures

DEFAULT_TABLE = "a5"


def figures_of(table: CostTable) -> TimingFigures:
    """The table's own, and the shipped ones in its gaps."""
    return table._timing.over(load_table(DEFAULT_TABLE)._timing)


def describes_one_machine(table: CostTable) -> bool:
    """False where the prices were changed and the timing was not, or the table has no timing."""
    shipped = load_table(DEFAULT_TABLE)
    if figures_of(table) != shipped._timing:
        return True
    is_priced_alike = all(
        (entry.cost, entry.units) == (shipped.entries[key].cost, shipped.entries[key].units)
        for key, entry in table.entries.items()
        if key in shipped.entries
    )
    return table.units == shipped.units and is_priced_alike
