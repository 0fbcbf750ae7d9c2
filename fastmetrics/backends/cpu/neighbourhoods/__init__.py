"""Neighbourhoods: one pass over half of a set's pairs, and sparse lists from then on."""

from fastmetrics.backends.cpu.neighbourhoods.codes import encode, overlaps
from fastmetrics.backends.cpu.neighbourhoods.nearest import neighbours
from fastmetrics.backends.cpu.neighbourhoods.reciprocal import reciprocal_sets

__all__ = ["encode", "neighbours", "overlaps", "reciprocal_sets"]
