"""Reads this target's inputs into the IR and typed views of it."""
