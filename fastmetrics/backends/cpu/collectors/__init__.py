"""What is made of screened scores: rank counts, sorted rows, or each row's best items.

A collector settles what stays open. May import `runtime`, `scores` and `sorting`, and no screen.
"""
