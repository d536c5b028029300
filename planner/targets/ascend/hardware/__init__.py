"""The registers, the instructions, and the load and store modes."""
