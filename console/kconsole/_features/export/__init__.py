"""`kconsole export`."""
