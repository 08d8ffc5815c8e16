"""The search for the fastest right kernel, and the file that remembers it."""
