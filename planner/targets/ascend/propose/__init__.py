"""Turns the rules' lowerings into the solver's problem."""
