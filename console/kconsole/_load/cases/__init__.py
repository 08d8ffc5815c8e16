"""Case files: finding, reading and validating them, and making their data."""
