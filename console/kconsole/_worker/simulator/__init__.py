"""A simulator of WGSL compute shaders. Many invocations run at once, as NumPy arrays under masks."""
