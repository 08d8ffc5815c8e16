"""Kernel files, which say how to launch plain shaders as a variant of an op."""
