"""The formats of earlier releases, brought to today's. No other module knows of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmetrics.results.states import State, saved_array

Attributes = dict[str, Any]


def with_later_fields(saved: Mapping[str, Any]) -> Mapping[str, Any]:
    """A result's JSON, with those of today's fields that follow from the older ones."""
    match saved["settings"]["family"]:
        case "confusion":
            return {"f1": saved["dice"], "unpredicted": [0] * len(saved["tp"]), **saved}
        case "recsys":
            users = len(next(iter(saved["per_user"]["ndcg"].values())))
            return {"users": list(range(users)), **saved}
    return saved


def arguments_and_state(old: Attributes) -> tuple[dict[str, Any], State]:
    """Of an accumulator's pickle of the first release, which held the object's attributes."""
    readers = {"confusion": _confusion, "fid": _fid, "lanes": _lanes, "recsys": _recsys, "roc": _roc, "topk": _topk}
    arguments, state = readers[old["settings"]["family"]](old)
    return arguments, state | {"format_version": 1}


def recsys_state_of_version_1(state: State, gain: str | None) -> State:
    """It counted whole hits, and knew neither the gain of its batches nor the size of the catalogue."""
    return state | {
        "hits": saved_array(state, "hits", np.int64, (None, None)).astype(np.float64),
        "gain": gain,
        "items": None,
    }


def _confusion(old: Attributes) -> tuple[dict[str, Any], State]:
    arguments = {name: old["settings"][name] for name in ("num_classes", "ignore_index", "exclude_classes")}
    state = old["_counts"].state() | {"margins": _joined(old["_margins"]), "thresholds": old["_thresholds"]}
    return arguments | {"per_image": old["_per_image"]}, state | {"labels": None}


def _fid(old: Attributes) -> tuple[dict[str, Any], State]:
    summed = {"samples": 0} if old["_sums"] is None else old["_sums"]._asdict()
    return old["_origin"]._asdict(), {"width": old["_width"], "waiting": _joined(old["_waiting"]), **summed}


def _lanes(old: Attributes) -> tuple[dict[str, Any], State]:
    arguments = {"k": old["_k"], "background": old["_background"]}
    return arguments, old["_counts"].state() | {"positions": old["_positions"], "images": None}


def _recsys(old: Attributes) -> tuple[dict[str, Any], State]:
    cutoffs = len(old["_options"].k)
    empty = {
        "means": np.zeros((6, cutoffs, 0)),
        "hits": np.zeros((cutoffs, 0), np.int64),
        "relevant": np.zeros(0, np.int64),
        "auc": np.zeros(0),
    }
    state = {
        name: np.concatenate([none, *(getattr(batch, name) for batch in old["_batches"])], axis=-1)
        for name, none in empty.items()
    }
    return dict(vars(old["_options"])), state | {"tied": None, "keys": None}


def _roc(old: Attributes) -> tuple[dict[str, Any], State]:
    scores, target = ([batch[side] for batch in old["_batches"]] for side in (0, 1))
    seen = {"negatives": [], "precisions": [each.dtype.char for each in scores], "is_pooled": False}
    return {}, {"scores": _joined(scores), "target": _joined(target), **seen}


def _topk(old: Attributes) -> tuple[dict[str, Any], State]:
    arguments = {"k": old["_k"], "ignore_index": old["_ignored"], "ties": old["_ties"]}
    ranks = np.concatenate([np.zeros(0), *old["_ranks"]])
    return arguments, {"ranks": ranks, "target": None, "classes": old["_classes"]}


def _joined(parts: list[Any]) -> Any:
    return np.concatenate(parts) if parts else None
