"""What several built-in families share: the skeletons of their kernels, and parts of their definitions."""
