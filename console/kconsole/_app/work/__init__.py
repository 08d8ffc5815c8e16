"""What the console does: all that is slow runs on threads, and reports back to the UI thread."""
