"""Folders of masks: which files belong together, and what their values mean."""
