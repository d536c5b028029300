"""What can be proved of a kernel before any layout is chosen."""
