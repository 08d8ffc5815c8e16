"""Drives the worker processes, and streams what happens. It runs no code of a plugin itself."""
