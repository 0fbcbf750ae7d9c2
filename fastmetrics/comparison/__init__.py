"""Comparing results, by what each declares of itself.

It knows no metric family, and may import `files` and `core`.
"""
