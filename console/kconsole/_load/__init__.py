"""Reads plugins, case files, settings and saved tunings, and refuses bad ones."""
