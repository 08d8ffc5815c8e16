"""Selects variants, plans them, and drives the worker. It knows no front end."""
