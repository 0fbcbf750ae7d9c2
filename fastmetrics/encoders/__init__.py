"""Image and text networks. Everything here needs torch."""

from fastmetrics.extras import require

require("torch", "images", "Encoding images")
