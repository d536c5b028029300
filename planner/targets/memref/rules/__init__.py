"""The legal lowerings of each op."""
