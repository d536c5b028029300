"""Rewrites of a kernel's VMI that keep every bit of its results, made before any layout is chosen.

A reshaping only offers a shape. Each shape is planned like a source, and the source's own is always
among those that are timed.
"""
