"""An engine for tests, which make their own cases and so need the ops in this process too."""

import contextlib

from kconsole._load.plugins.registry import load_registry
from kconsole._plan.selector import Selector
from kconsole._run.engine import Engine


class EngineWithOps(Engine):
    def __init__(self, plugins=(), target=None, **keywords):
        super().__init__(plugins, target, **keywords)
        self.plugins, self.registry = plugins, load_registry(plugins)

    @property
    def selector(self):
        """For plans that are made in this process."""
        return Selector(self.adapter(), self.registry.selected_op)

    @contextlib.contextmanager
    def borrowed_for(self, *plugins):
        """With other plugins for a while, which saves starting a second device."""
        before = self.plugins, self.registry
        self.plugins, self.registry = plugins, load_registry(plugins)
        self.reload_plugins(plugins)
        try:
            yield self
        finally:
            self.plugins, self.registry = before
            self.reload_plugins(self.plugins)
