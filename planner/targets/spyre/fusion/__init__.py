"""Finds where an intrinsic can stand for several ops."""
