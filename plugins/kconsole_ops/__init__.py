"""The built-in op families. Each is an ordinary plugin; nothing in here is public."""
