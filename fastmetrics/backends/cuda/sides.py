"""`Labels` as a kernel's ``Sides`` takes them."""

from typing import Any

import numpy as np

from fastmetrics.backends.cuda.device import Device
from fastmetrics.primitives.matching import Labels


def of_rows(device: Device, labels: Labels) -> dict[str, Any]:
    return {
        "row_labels": device.upload(labels.of_rows),
        "row_marks": device.upload(np.array([rule.of_rows for rule in labels.rules], np.int64)),
        "rows": len(labels.of_rows),
    }


def of_items(device: Device, labels: Labels) -> dict[str, Any]:
    return {
        "item_labels": device.upload(labels.of_items),
        "item_marks": device.upload(np.array([rule.of_items for rule in labels.rules], np.int64)),
        "removes_equal": device.upload(np.array([rule.removes_equal for rule in labels.rules], np.int64)),
        "rules": len(labels.rules),
        "total": len(labels.of_items),
    }
