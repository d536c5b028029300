"""What the planner and the checker both need to know of the source."""
