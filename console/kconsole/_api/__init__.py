"""What a plugin declares. Import these names from `kconsole`."""
