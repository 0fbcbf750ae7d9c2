"""Accumulators' states: in checkpoints, in pickles, and when they do not fit."""

import copy
import io
import pickle
from functools import partial

import numpy as np
import pytest
import torch

import fastmetrics as fm
from tests.test_processes import python

rng = np.random.default_rng(0)
SCORES, TARGET = rng.standard_normal((2400, 5), np.float32), rng.integers(0, 5, 2400)
MAKERS = {
    "confusion": partial(fm.confusion.Accumulator, 5, exclude_classes=[1], per_image=True),
    "lanes": partial(fm.lanes.Accumulator, k=2),
    "recsys": partial(fm.recsys.Accumulator, k=(1, 3), auc=True),
    "roc": partial(fm.roc.Accumulator, softmax=False),
    "topk": partial(fm.topk.Accumulator, np.int64(2), ignore_index=4),
    "fid": partial(fm.fid.Accumulator, preset="mine"),
}


def update(family, accumulator, rows, put=np.asarray, **keywords):
    batch = {"features" if family == "fid" else "scores": put(SCORES[rows])}
    if family != "fid":
        batch["test" if family == "recsys" else "target"] = TARGET[rows]
    accumulator.update(**batch, **keywords)
    return accumulator


def values(accumulator):
    found = accumulator.compute()
    return [found.mean.tolist(), found.covariance.tolist()] if isinstance(found, fm.fid.Stats) else found.to_dict()


def through_checkpoint(accumulator):
    torch.save({"epoch": 3, "metric": accumulator.state_dict()}, stream := io.BytesIO())
    restored = accumulator.blank()
    restored.load_state_dict(torch.load(io.BytesIO(stream.getvalue()), weights_only=True)["metric"])
    return restored


@pytest.mark.parametrize("family", MAKERS)
@pytest.mark.parametrize("saved_at", [0, 30, 1100])
def test_a_run_that_is_resumed_ends_as_one_that_was_not(family, saved_at):
    accumulator = MAKERS[family]()
    if saved_at:
        update(family, accumulator, slice(saved_at))
    copies = [through_checkpoint(accumulator), pickle.loads(pickle.dumps(accumulator)), copy.deepcopy(accumulator)]
    whole = values(update(family, accumulator, slice(saved_at, None)))
    assert all(values(update(family, each, slice(saved_at, None))) == whole for each in copies)


@pytest.mark.parametrize("family", MAKERS)
def test_a_state_on_a_device_is_saved_from_the_host(gpu, family):
    accumulator = update(family, MAKERS[family](backend=gpu.backend), slice(1100 if family == "fid" else 20), gpu.put)
    assert values(through_checkpoint(accumulator)) == values(accumulator)


@pytest.mark.parametrize("family", MAKERS)
def test_a_state_is_a_copy_and_replaces_what_was_there(family):
    accumulator = update(family, MAKERS[family](), slice(1100))
    state, before = accumulator.state_dict(), values(accumulator)
    for _ in range(2):
        update(family, accumulator, slice(1100, None)).load_state_dict(state)
        assert values(accumulator) == before


@pytest.mark.parametrize("family", MAKERS)
def test_a_damaged_state_is_refused_and_changes_nothing(family):
    accumulator = update(family, MAKERS[family](), slice(1100))
    state, before = accumulator.state_dict(), values(accumulator)
    arrays = {name: value for name, value in state.items() if torch.is_tensor(value)}
    damaged = [{name: value for name, value in state.items() if name != missing} for missing in state]
    damaged += [state | {name: value[None]} for name, value in arrays.items()]
    damaged += [state | {name: value.half()} for name, value in arrays.items() if name not in {"scores", "waiting"}]
    for each in damaged:
        with pytest.raises(ValueError, match=r"damaged|no format_version"):
            accumulator.load_state_dict(each)
    assert values(accumulator) == before


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (fm.confusion.Accumulator(3).state_dict(), "num_classes is 2 in one and 3"),
        (fm.confusion.Accumulator(2, per_image=True).state_dict(), "per_image is False in one"),
        (fm.lanes.Accumulator().state_dict(), "cannot load a lanes state"),
        (fm.confusion.Accumulator(2).state_dict() | {"format_version": 2}, "version 2.*upgrade"),
        (fm.confusion.Accumulator(2).state_dict() | {"matrix": np.zeros((1, 1), np.int64)}, r"shape \(1, 1\)"),
    ],
)
def test_the_state_of_another_accumulator(state, message):
    with pytest.raises(ValueError, match=message):
        fm.confusion.Accumulator(2).load_state_dict(state)


def test_a_pickle_names_only_its_own_class_and_needs_no_torch():
    stored = pickle.dumps(update("recsys", MAKERS["recsys"](), slice(9)))
    assert stored.count(b"fastmetrics") == 1 and b"torch" not in stored
    code = f"import pickle, sys; print(type(pickle.loads({stored!r}).state_dict()['means']), 'torch' in sys.modules)"
    assert python(code) == "<class 'numpy.ndarray'> False"


@pytest.mark.parametrize("family", MAKERS)
@pytest.mark.parametrize("memory_limit", [None, 2**11])
def test_a_mask_in_many_parts(place, family, memory_limit):
    mask = np.random.default_rng(1).random(90) < 0.7
    masked = update(
        family, MAKERS[family](backend=place.backend, memory_limit=memory_limit), slice(90), place.put, mask=mask
    )
    assert values(masked) == values(update(family, masked.blank(), np.flatnonzero(mask), place.put))


@pytest.mark.parametrize("family", [family for family in MAKERS if family != "roc"])
def test_a_refusal_in_a_late_part_names_the_callers_row_and_changes_nothing(place, family):
    accumulator = update(family, MAKERS[family](backend=place.backend, memory_limit=2**11), slice(20))
    state = pickle.dumps(accumulator)
    update(family, accumulator, slice(20))  # so that its counts are no longer lent, and change in place

    def with_nan(scores):
        return place.put(np.where(np.isin(np.arange(90), [1, 88])[:, None], np.nan, scores))

    with pytest.raises(ValueError, match=r"NaN (in row 88|at \[88\])"):
        update(family, accumulator, slice(90), with_nan, mask=np.arange(90) % 2 == 0)
    assert values(accumulator) == values(update(family, pickle.loads(state), slice(20)))
