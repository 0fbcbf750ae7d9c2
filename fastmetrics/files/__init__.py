"""Readers of the files that users bring. None of them runs code from a file."""
