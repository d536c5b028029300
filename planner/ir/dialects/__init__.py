"""Typed views of upstream's dialects and Triton's, alike for custom and generic form.

    if loop := scf.For.of(op):
        trips = (loop.upper - loop.lower) / loop.step

The reader has checked what a view relies on, so a view never fails on a user's op.
"""
