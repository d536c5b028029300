"""The planner's version. Raise it with any change that corrects emitted code: see `saving.py`."""

VERSION = "0.2.0"
