"""Readers of the files that users bring, and the writing of ours. None of them runs code from a file.

May import `core` and the data types of `primitives`. DuckDB and Pillow are imported with the readers that use them.
"""
