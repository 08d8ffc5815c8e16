"""Looks for the faults that a device can hide. Each check is an observer of a simulated run."""
