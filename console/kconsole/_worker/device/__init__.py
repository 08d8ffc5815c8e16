"""The back ends: the only code that touches a device. It runs in the worker."""
