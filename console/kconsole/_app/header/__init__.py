"""The lines around the panes: device, progress, notices and keys."""
