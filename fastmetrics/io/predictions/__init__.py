"""A classifier's true labels, predicted labels and scores, from a table or from arrays."""
