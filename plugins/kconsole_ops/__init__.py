"""Each module or package in here is a built-in op family, loaded as a plugin. None of them is public."""
