"""The process that runs the plugins' code and holds the device: it loads, plans, checks and times."""
