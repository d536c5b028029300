"""Integers with divisibility, and the layout algebra built on them."""
