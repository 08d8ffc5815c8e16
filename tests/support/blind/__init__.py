"""Where the ops are whose faults no ordinary input shows."""

from pathlib import Path

PLUGIN = Path(__file__).with_name("plugin.py")
