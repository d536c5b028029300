"""Questions about plans: why this one, what else, what if, and what the device says."""
