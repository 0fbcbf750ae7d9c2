"""Shapes: one pass finds a mask's runs, and all later work grows with the surfaces, not with the volume."""

from fastmetrics.backends.cpu.shapes.distances import surface_distances
from fastmetrics.backends.cpu.shapes.runs import components, find_runs

__all__ = ["components", "find_runs", "surface_distances"]
