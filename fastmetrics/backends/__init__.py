"""Implementations of the primitives. The three backends use the same file names."""
