"""The files of recommenders and search: factors, runs and interactions."""
