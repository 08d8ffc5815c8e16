"""From a pass to its WGSL."""
