"""Drafts the kernel file that a plain shader lacks."""
