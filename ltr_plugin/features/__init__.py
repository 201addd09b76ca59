"""Reading, suggesting, checking and logging features."""
