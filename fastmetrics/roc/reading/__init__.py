"""Folders of score maps and their masks, as batches."""
