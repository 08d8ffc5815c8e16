"""The built-in op families, each loaded as a plugin, and what they share. None of this is public."""
