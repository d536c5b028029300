"""Writes the chosen candidates as code."""
