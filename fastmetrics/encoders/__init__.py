"""Image and text networks. Everything here needs torch.

May import `files` and `core`.
"""

from fastmetrics.core.extras import require

require("torch", "images", "Encoding images")
