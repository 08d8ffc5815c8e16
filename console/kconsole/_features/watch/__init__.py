"""`--watch`: noticing saved files, and rerunning the cases that they affect."""

from kconsole._features.watch.watcher import Watcher

__all__ = ["Watcher"]
