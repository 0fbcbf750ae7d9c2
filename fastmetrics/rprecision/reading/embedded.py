"""A file of image and text embeddings, with which captions belong to which images."""

from pathlib import Path

import numpy as np

from fastmetrics.core import checks
from fastmetrics.core.arrays import Array
from fastmetrics.io.bundles import Bundle, described
from fastmetrics.io.roles import Given, Reading, Role, keeping, keys_fix

_EMBEDDINGS = "(_(embeddings?|embeds|embs?|features?|feats?))?"
ROLES = {
    role.name: role
    for role in (
        Role("images", ("images",), likely=f"(image|img)s?{_EMBEDDINGS}"),
        Role("texts", ("texts",), likely=f"(text|txt|caption|sent|sentence)s?{_EMBEDDINGS}"),
        Role("true_text", ("true_text true_texts",)),
        Role("groups", ("groups group", "classes class class_ids class_id"), of_labels=True),
        Role("image_groups", ("image_groups",)),
        Role("group_captions", ("group_captions",)),
        Role("candidates", ("candidates",)),
    )
}


def read_embedded(path: Path, keys: Given) -> dict[str, Array]:
    checks.keys(keys, "`keys`", ROLES)
    with keeping(keys=keys):
        return _read(path, keys)


def _read(path: Path, keys: Given) -> dict[str, Array]:
    bundle = Bundle.open(path)
    reading = Reading(bundle, ROLES.values(), keys, keys_fix)
    reading.require("images", "texts")
    found = {role: bundle[field] for role, field in reading.found.items()}
    images, texts = (found[role].shape[:1] for role in ("images", "texts"))

    def could_pair(field: int) -> bool:
        rows = bundle.peek(field, sum(images))
        if rows is None or rows.shape != images or rows.dtype.kind not in "iu" or not rows.size:
            return False
        is_one_each = len(np.unique(rows)) == len(rows) and rows.min() >= 0 and (rows.max(),) < texts
        return bool(is_one_each and (rows != np.arange(len(rows))).any())

    def could_group(field: int) -> bool:
        labels = bundle.peek(field, sum(texts))
        if labels is None or labels.shape != texts or labels.dtype.kind not in "iuUS":
            return False
        return 1 < len(np.unique(labels)) < len(labels)

    if "candidates" not in found:
        reading.refuse_unused({"true_text": "if it has the row of each image's text"}, could_pair)
    if "image_groups" not in found:
        reading.refuse_unused({"groups": "if it has each text's class or image"}, could_group)
    reading.report(f"{described(found['images'])} and {described(found['texts'])}")
    return found
