"""Sweeps: their curves, and cases that are edited, swept and saved in the console."""
