"""Translates each op, and builds every legal lowering of each access."""
