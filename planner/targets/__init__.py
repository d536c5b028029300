"""The hardware: each target lists the legal candidates for a kernel, and emits the chosen ones.

A target is one folder, whose `target.py` has a `Target` (`base.py`). A stage has one name in all:
`read`, `layouts`, `facts`, `rules`, `propose`, `emit` and `check`.
"""
