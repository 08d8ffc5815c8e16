"""What the pages share: their style, their tables and the axes of their plots."""
