"""Asks the simulator why an element is wrong, and why a kernel is slow."""
