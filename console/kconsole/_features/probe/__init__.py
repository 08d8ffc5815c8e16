"""Cases made from an op's declaration alone, and the shrinking of those that fail."""
