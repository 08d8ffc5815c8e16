"""The process that holds the device, and checks and times what the engine plans."""
