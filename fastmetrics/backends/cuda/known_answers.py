"""Small questions for each primitive, with the reference's answers.

The inputs are small whole numbers. Every type holds them, their sums are exact in any order, and they tie often, which
is where a screen's bound matters. The sizes cross the edges of warps, blocks and groups.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np

from fastmetrics.backends import reference
from fastmetrics.backends.cuda.device import Device
from fastmetrics.backends.cuda.primitives import Primitives
from fastmetrics.core.arrays import Array, BFloat16, Floats, to_host
from fastmetrics.primitives.balls import Balls
from fastmetrics.primitives.binning import Detail, Near, Pairs
from fastmetrics.primitives.kernel_sums import Subsets
from fastmetrics.primitives.matching import Labels, Plan, Rule
from fastmetrics.primitives.moments import Factor
from fastmetrics.primitives.ranking import Embeddings, ItemLists, Matrix, Metric, Scores, TieOrder
from fastmetrics.primitives.run import Run
from fastmetrics.primitives.sifting import Bands

ROWS, ITEMS, WIDTH = 70, 600, 37
RUN = Run(memory_limit=2**26)
ROUNDING = 1e-9


class Answer(NamedTuple):
    question: str
    found: Any
    wanted: Any
    tolerance: float = 0.0


class Check(NamedTuple):
    variant_of: Callable[..., tuple[str, ...]]
    """From a primitive's arguments, the words that choose its compiled kernels."""
    answers: Callable[..., Iterator[Answer]]
    """Takes a device and those words."""


def _type_of(array: Array) -> str:
    return "bfloat16" if isinstance(array, BFloat16) else array.dtype.name


def _numbers(kind: str, *shape: int, least: int = 0, stop: int = 12) -> Array:
    values = np.random.default_rng(shape).integers(least, stop, shape)
    if kind == "bfloat16":
        return BFloat16((values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16))
    return values.astype(kind)


def _lists(longest: int) -> ItemLists:
    """Rising, and without repeats."""
    lengths = np.arange(ROWS) % (longest + 1)
    lists = ItemLists.of_lengths(lengths, np.zeros(lengths.sum(), np.int64))
    return lists._replace(items=lists.places() * (ITEMS // longest) + lists.owners() % (ITEMS // longest))


def _variant_of_scores(scores: Scores, *_: Any) -> tuple[str, ...]:
    if isinstance(scores, Matrix):
        return (_type_of(scores.values),)
    return _type_of(scores.queries), _type_of(scores.items)


def _scores(device: Device, *kinds: str) -> Iterator[tuple[str, Any, Any]]:
    """Each case's name, the device's scores and the reference's: a matrix for one type, and embeddings for two."""
    if len(kinds) == 1:
        for lower_is_better in (False, True):
            matrix = Matrix(_numbers(kinds[0], ROWS, ITEMS), "", lower_is_better)
            yield f"a matrix where {'lower' if lower_is_better else 'higher'} is better", matrix, matrix
        return
    queries = _numbers(kinds[0], ROWS, WIDTH)
    items = _numbers(kinds[1], ITEMS, WIDTH)
    norms = reference.norms(queries, RUN), reference.norms(items, RUN)
    ours = Primitives(device)
    for metric in get_args(Metric):
        theirs = Embeddings(queries, items, metric, *norms, _numbers("float64", ITEMS) if metric == "dot" else None)
        on_device = replace(theirs, items=ours.laid_out(items, RUN), item_norms=device.upload(norms[1]))
        yield f"{metric} scores", on_device, theirs


def _each_screen(device: Device, name: str, scores: Scores) -> Iterator[tuple[str, Primitives]]:
    if isinstance(scores, Matrix):
        yield name, Primitives(device)
        return
    for precision in device.precisions:
        yield f"{name} on the {precision} screen", Primitives(replace(device, precisions=(precision,)))


def _norms(device: Device, kind: str) -> Iterator[Answer]:
    rows = _numbers(kind, ROWS, WIDTH)
    yield Answer("norms", to_host(Primitives(device).norms(rows, RUN)), reference.norms(rows, RUN))


def _score_items(device: Device, *kinds: str) -> Iterator[Answer]:
    for name, ours, theirs in _scores(device, *kinds):
        lists = _lists(5)
        yield Answer(name, Primitives(device).score_items(ours, lists, RUN), reference.score_items(theirs, lists, RUN))


def _count_ahead(device: Device, *kinds: str) -> Iterator[Answer]:
    targets = _lists(5)
    for name, ours, theirs in _scores(device, *kinds):
        question = targets, reference.score_items(theirs, targets, RUN), _lists(7), np.arange(0, ITEMS, 9), RUN
        wanted = reference.count_ahead(theirs, *question)
        for screened, primitives in _each_screen(device, name, ours):
            yield Answer(screened, primitives.count_ahead(ours, *question), wanted)


def _rank_matches(device: Device, *kinds: str) -> Iterator[Answer]:
    rows, items = np.arange(ROWS), np.arange(ITEMS)
    is_same = rows[:, None] % 41 == items % 41 - 1
    labels = Labels(rows % 41, items % 41 - 1, (Rule(rows % 4, items % 4),), is_same.sum(axis=1))
    same = ItemLists.of_lengths(labels.same_label, is_same.nonzero()[1])
    matches = same.where(~labels.rules[0].removes(same.owners(), same.items))

    def ranked(primitives: Primitives, scores: Scores, ties: TieOrder) -> Floats:
        found: list[Any] = []
        plan = Plan("list_on_gpu", RUN)
        primitives.rank_matches(scores, labels, plan, ties, lambda _, lists, tied: found.extend([*lists, tied]))
        return np.concatenate(found)

    for name, ours, theirs in _scores(device, *kinds):
        true_scores = reference.score_items(theirs, matches, RUN)
        ahead = reference.count_ahead(theirs, matches, true_scores, same, items[labels.of_items < 0], RUN)
        if isinstance(ours, Matrix):
            ours = replace(ours, values=Primitives(device).laid_out(ours.values, RUN))
        for (screened, primitives), ties in itertools.product(_each_screen(device, name, ours), get_args(TieOrder)):
            wanted = np.concatenate([matches.starts, ahead.before(ties), ahead.tied])
            yield Answer(f"{screened}, with {ties} ties", ranked(primitives, ours, ties), wanted)


def _top_k(device: Device, *kinds: str) -> Iterator[Answer]:
    question = 6, _lists(7), RUN
    for name, ours, theirs in _scores(device, *kinds):
        wanted = reference.top_k(theirs, *question)
        for screened, primitives in _each_screen(device, name, ours):
            yield Answer(screened, primitives.top_k(ours, *question), wanted)


def _sift(device: Device, *kinds: str) -> Iterator[Answer]:
    rows, items = np.arange(ROWS), np.arange(ITEMS)
    labels = Labels(rows % 9 - 1, items % 9 - 1, (Rule(rows % 4, items % 4),), rows)

    def sifted(backend: Any, scores: Embeddings, bands: Bands) -> Floats:
        kept: list[Floats] = []
        counts = backend.sift(scores, labels, bands, 5, lambda *parts: kept.append(np.column_stack(parts)), RUN)
        pairs = np.concatenate(kept)
        return np.append(counts, pairs[np.lexsort(pairs.T)])

    for name, ours, theirs in _scores(device, *kinds):
        rising = np.unique(reference.score_items(theirs, _lists(7), RUN))
        edges = rising[np.linspace(len(rising) // 2, len(rising) - 1, 4).astype(int)]
        bands = Bands(edges[::2].copy(), edges[1::2].copy())
        wanted = sifted(reference, theirs, bands)
        for screened, primitives in _each_screen(device, name, ours):
            yield Answer(screened, sifted(primitives, ours, bands), wanted)


def _neighbours(device: Device, _: str, kind: str) -> Iterator[Answer]:
    rows = _numbers(kind, 2 * ROWS, WIDTH)
    norms = reference.norms(rows, RUN)
    for metric in get_args(Metric):
        name = f"{metric} scores"
        theirs = Embeddings(rows, rows, metric, norms, norms)
        ours = replace(theirs, item_norms=device.upload(norms))
        wanted = np.column_stack(reference.neighbours(theirs, 6, RUN))
        for screened, primitives in _each_screen(device, name, ours):
            yield Answer(screened, np.column_stack(primitives.neighbours(ours, 6, RUN)), wanted)


def _count_inside(device: Device, *kinds: str) -> Iterator[Answer]:
    for name, ours, theirs in _scores(device, *kinds):
        if theirs.metric == "euclidean":
            row_floors = reference.top_k(theirs, 3, ItemLists.empty(ROWS), RUN)[1][:, -1].copy()
            balls = Balls(row_floors, np.resize(row_floors, ITEMS) / 1.25, np.arange(ITEMS) % 3 + 1)
            wanted = np.concatenate(reference.count_inside(theirs, balls, RUN))
            for screened, primitives in _each_screen(device, name, ours):
                yield Answer(screened, np.concatenate(primitives.count_inside(ours, balls, RUN)), wanted)


def _sum_kernel(device: Device, *kinds: str) -> Iterator[Answer]:
    chosen = _numbers("int64", 2, ROWS, stop=ROWS)
    first, second = (
        Subsets(_numbers(kind, rows, WIDTH), chosen) for kind, rows in zip(kinds, (ROWS, ITEMS), strict=True)
    )
    for name, other in (("one set", None), ("two sets", second)):
        found = Primitives(device).sum_kernel(first, other, RUN)
        yield Answer(name, found, reference.sum_kernel(first, other, RUN), ROUNDING)


def _count_candidates(device: Device, *kinds: str) -> Iterator[Answer]:
    listed = _numbers("int64", ROWS, 20, stop=30)
    question = listed[:, 0], listed[:, 1:], RUN
    for name, ours, theirs in _scores(device, *kinds):
        found = Primitives(device).count_candidates(ours, *question)
        yield Answer(name, found, reference.count_candidates(theirs, *question))


def _rank_labels(device: Device, kind: str) -> Iterator[Answer]:
    for ties in get_args(TieOrder):
        question = Matrix(_numbers(kind, ROWS, WIDTH), ""), _numbers("int64", ROWS, stop=WIDTH + 2), 3, ties, RUN
        yield Answer(f"{ties} ties", Primitives(device).rank_labels(*question), reference.rank_labels(*question))


def _variant_of_pairs(pairs: Pairs, *_: Any) -> tuple[str, ...]:
    return _type_of(pairs.target), _type_of(pairs.pred), "scores" if pairs.has_scores else "labels"


def _count_pairs(device: Device, target_kind: str, pred_kind: str, meaning: str) -> Iterator[Answer]:
    runs = np.arange(ITEMS) // 50 * 50
    target = _numbers(target_kind, 3, ITEMS)[:, runs]
    if meaning == "labels":
        noisy = _numbers(pred_kind, 3, ITEMS, least=1)
        batches = [Pairs(target, pred, classes, 4) for pred in (noisy, noisy[:, runs]) for classes in (12, 120)]
    else:
        batches = [Pairs(target, _numbers(pred_kind, 3, each, ITEMS), each, 4, class_axis=1) for each in (12, 120)]
        batches.append(Pairs(target, _numbers(pred_kind, 3, ITEMS), 12, 4, threshold=0.5))
    for pairs in batches:
        matrix, margins = reference.count_pairs(pairs, None, "images", RUN)
        count = Primitives(device).count_pairs
        yield Answer(f"the matrix of {pairs.classes} classes", to_host(count(pairs, None, "none", RUN)[0]), matrix)
        yield Answer(f"each image's counts of {pairs.classes} classes", count(pairs, None, "images", RUN)[1], margins)
    details: dict[str, Detail] = {"each pixel's labels": "pixels", "each image's near pixels": Near((1, 3))}
    for name, detail in details.items():
        question = batches[-1], None, detail, RUN
        yield Answer(name, count(*question)[1], reference.count_pairs(*question)[1])


def _count_columns(device: Device, target_kind: str, pred_kind: str, _: str) -> Iterator[Answer]:
    pairs = Pairs(_numbers(target_kind, ITEMS, WIDTH, stop=3), _numbers(pred_kind, ITEMS, WIDTH), 2, 2, threshold=0.5)
    yield Answer(
        "each column's counts", Primitives(device).count_columns(pairs, RUN), reference.count_columns(pairs, RUN)
    )


def _count_below(device: Device, kind: str) -> Iterator[Answer]:
    question = np.sort(_numbers(kind, 2 * ROWS)), [_numbers(kind, ITEMS)], RUN
    yield Answer("the negatives' places", Primitives(device).count_below(*question), reference.count_below(*question))


def _separate(device: Device, kind: str) -> Iterator[Answer]:
    question = _numbers(kind, ITEMS, 2), _numbers("int64", ITEMS, stop=2), RUN
    for found, wanted in zip(Primitives(device).separate(*question), reference.separate(*question), strict=True):
        yield Answer("the counts of pairs", found, wanted, ROUNDING)


def _add_samples(device: Device, kind: str) -> Iterator[Answer]:
    samples = _numbers(kind, ITEMS, WIDTH)
    found, wanted = (
        backend.add_samples(backend.add_samples(None, samples[:ROWS], RUN), samples[ROWS:], RUN)
        for backend in (Primitives(device), reference)
    )
    yield Answer("the mean", found.origin + found.offset, wanted.origin + wanted.offset, ROUNDING)
    yield Answer("the scatter", np.triu(to_host(found.scatter)), np.triu(wanted.scatter), ROUNDING)


def _unit_factors() -> list[Factor]:
    sides = (_numbers("float64", rows, WIDTH) for rows in (ROWS, ITEMS))
    return [Factor(rows / np.linalg.norm(rows)) for rows in sides]


def _root_trace(device: Device, kind: str) -> Iterator[Answer]:
    first, second = _unit_factors()
    for method, tolerance in (("eigenvalues", 1.0), ("singular values", 0.0)):
        question = first, second, tolerance, RUN
        yield Answer(method, Primitives(device).root_trace(*question), reference.root_trace(*question), 1e-6)


def _direct_traces(device: Device, kind: str) -> Iterator[Answer]:
    first, second = _unit_factors()
    found = Primitives(device).direct_traces(first.rows.T @ first.rows, second.rows.T @ second.rows, RUN)
    yield Answer("the traces", found or (), (1, 1, reference.root_trace(first, second, 0, RUN)), ROUNDING)


CHECKS = {
    "norms": Check(lambda rows, *_: (_type_of(rows),), _norms),
    "norms_and_products": Check(lambda items, *_: (_type_of(items),), _norms),
    "score_items": Check(_variant_of_scores, _score_items),
    "count_ahead": Check(_variant_of_scores, _count_ahead),
    "rank_matches": Check(_variant_of_scores, _rank_matches),
    "top_k": Check(_variant_of_scores, _top_k),
    "sift": Check(_variant_of_scores, _sift),
    "neighbours": Check(_variant_of_scores, _neighbours),
    "count_inside": Check(_variant_of_scores, _count_inside),
    "sum_kernel": Check(
        lambda first, second, *_: (_type_of(first.rows), _type_of((second or first).rows)), _sum_kernel
    ),
    "count_candidates": Check(_variant_of_scores, _count_candidates),
    "rank_labels": Check(_variant_of_scores, _rank_labels),
    "count_pairs": Check(_variant_of_pairs, _count_pairs),
    "count_columns": Check(_variant_of_pairs, _count_columns),
    "count_below": Check(lambda positives, *_: (_type_of(positives),), _count_below),
    "separate": Check(lambda scores, *_: (_type_of(scores),), _separate),
    "add_samples": Check(lambda _, samples, *__: (_type_of(samples),), _add_samples),
    "root_trace": Check(lambda *_: ("float64",), _root_trace),
    "direct_traces": Check(lambda *_: ("float64",), _direct_traces),
}
