"""Times a program, and the ceilings that it is measured against."""
