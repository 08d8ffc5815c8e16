"""Modal screens. They ask and show; the controller acts."""
