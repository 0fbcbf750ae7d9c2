"""Folders of masks, case by case."""
