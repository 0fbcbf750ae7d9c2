"""Fast, exact evaluation metrics: ``fm.<family>.from_<what you have>(...)`` returns a result."""

from fastmetrics import confusion, fid, lanes, recsys, reid, roc, rprecision, topk

__all__ = ["confusion", "fid", "lanes", "recsys", "reid", "roc", "rprecision", "topk"]
__version__ = "0.1.0"
