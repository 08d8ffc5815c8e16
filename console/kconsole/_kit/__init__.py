"""The kit holds what the op families share, in Python and in WGSL. Nothing in it is public."""
