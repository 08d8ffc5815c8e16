"""A sweep in words, and a run with its sweeps as a page."""
