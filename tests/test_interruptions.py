"""Ctrl-C at any line of an ``update`` or a ``merge`` leaves the state before it, the state after it, or an error."""

import itertools
import pickle
import sys
from functools import partial

import numpy as np
import pytest

import fastmetrics as fm

rng = np.random.default_rng(0)
SCORES, TARGET = rng.random((1100, 3)), rng.integers(0, 3, 1100)
FEW = {"scores": SCORES[:9], "target": TARGET[:9]}
JOBS = {
    "fid": (fm.fid.Accumulator, {"features": SCORES}),
    "confusion": (partial(fm.confusion.Accumulator, 3, per_image=True), FEW),
    "multilabel": (
        partial(fm.confusion.MultilabelAccumulator, 3, per_image=True),
        FEW | {"target": SCORES[9:18] > 0.5},
    ),
    "lanes": (fm.lanes.Accumulator, FEW),
    "topk": (fm.topk.Accumulator, FEW),
    "roc": (partial(fm.roc.Accumulator, softmax=False), FEW),
    "recsys": (fm.recsys.Accumulator, {"scores": SCORES[:9], "test": TARGET[:9]}),
    "reid": (fm.reid.Accumulator, {"embeddings": SCORES[:9], "ids": TARGET[:9], "is_query": None}),
    "generative": (partial(fm.generative.Accumulator, metrics="fid"), {"features": SCORES[:9], "real": False}),
}
STATEFUL = "accumulator", "counts", "samples", "multilabel", "lanes", "topk"


def values(accumulator):
    result = (
        accumulator.compute(SCORES) if isinstance(accumulator, fm.generative.Accumulator) else accumulator.compute()
    )
    return [result.count, result.covariance.tolist()] if isinstance(result, fm.fid.Stats) else result.to_dict()


def is_interrupted(change, line):
    """At that line of the modules which hold a state."""
    lines = itertools.count()

    def trace(frame, event, _):
        if not any(name in frame.f_globals["__name__"] for name in STATEFUL):
            return None
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        change()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


@pytest.mark.parametrize(("make", "batch"), JOBS.values(), ids=JOBS)
@pytest.mark.parametrize("by_merging", [False, True])
def test_at_every_line(make, batch, by_merging):
    def filled():
        accumulator = make()
        accumulator.update(**batch)
        return accumulator, partial(accumulator.merge, other) if by_merging else partial(accumulator.update, **batch)

    other = make()
    other.update(**batch)
    accumulator, change = filled()
    before = values(accumulator)
    change()
    allowed = before, values(accumulator)
    for line in itertools.count():
        accumulator, change = filled()
        if not is_interrupted(change, line):
            break
        try:
            assert values(accumulator) in allowed, line
        except RuntimeError:
            for use in (accumulator.state_dict, partial(pickle.dumps, accumulator), partial(make().merge, accumulator)):
                with pytest.raises(RuntimeError, match="interrupted"):
                    use()
            accumulator.reset()
            accumulator.update(**batch)
            assert values(accumulator) == before
    assert line > 3
