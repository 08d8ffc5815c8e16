"""Tunables, `kconsole.toml`, and the reading and writing of files."""
