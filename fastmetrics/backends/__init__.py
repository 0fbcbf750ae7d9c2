"""Implementations of the primitives. `reference`, `cpu` and `cuda` use the same file names.

They may import `screening`, `primitives`, and `core` but for its `dispatch`, `ranking` and `accumulators`.
"""
