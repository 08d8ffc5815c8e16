"""What a run prints and writes without the console."""
