"""Compares result files, and decides whether a case got slower."""
