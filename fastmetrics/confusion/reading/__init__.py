"""Folders of masks as confusion counts."""
