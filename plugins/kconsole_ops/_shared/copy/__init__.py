"""The kernel of the ops that only move elements. It moves their bits, 16 bytes of the output at a time."""
