"""What is known of each value before anything is chosen."""
