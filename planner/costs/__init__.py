"""Cost tables: what each instruction holds, and for how long."""

from planner.costs.table import CostTable, Entry, Instruction

__all__ = ["CostTable", "Entry", "Instruction"]
