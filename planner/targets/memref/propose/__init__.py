"""The lowerings of all steps, as one problem for the solver."""
