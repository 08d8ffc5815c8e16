"""The project that `kconsole new` writes."""
