"""Screening, as far as it is the same on every device: centring, bounds, and when to move to a finer screen.

All of it is NumPy on the host. It may import `primitives` and `core`, and no backend.
"""
