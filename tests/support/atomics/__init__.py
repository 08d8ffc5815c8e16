"""Where the ops that fold by atomics are."""

from pathlib import Path

PLUGIN = Path(__file__).with_name("plugin.py")
