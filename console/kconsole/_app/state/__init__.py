"""What the console knows. Plain data, changed on the UI thread alone."""
