"""Holds the matrix product that many ops share, with pluggable loads and a pluggable epilogue."""
