"""What a layout means, and how one becomes another."""
