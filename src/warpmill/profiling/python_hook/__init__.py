"""What each Python process of a profiled program runs as it starts."""
