"""Typed views of upstream's dialects and Triton's, alike for custom and generic form."""
