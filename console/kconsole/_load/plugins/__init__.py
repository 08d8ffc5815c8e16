"""Finding plugins, and holding them to their contract."""
