"""The shader templates of the built-in op families, a folder for each."""

from pathlib import Path

SHADERS = Path(__file__).parent
