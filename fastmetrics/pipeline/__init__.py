"""From images in any form to rows of features, for every metric that encodes them.

May import `encoders`, `files` and `core`. torch is imported only when one of our own networks runs.
"""
