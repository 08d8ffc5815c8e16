"""Decides whether a program's results are right, and says how they are wrong."""
