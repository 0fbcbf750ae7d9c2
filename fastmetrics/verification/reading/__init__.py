"""Lists of pairs, and files of their scores."""
