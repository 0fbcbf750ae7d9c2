"""Re-ID from files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Unpack

import numpy as np

from fastmetrics import plots
from fastmetrics.core import arrays
from fastmetrics.core.digests import as_numbers_if_plain
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.options import Option, PathLike
from fastmetrics.core.team import Team, TeamKeyword
from fastmetrics.dispatch import Execution
from fastmetrics.io import codes, last_check
from fastmetrics.io.last_check import AS_GIVEN, AsGivenKeyword
from fastmetrics.plots.outputs import check_outputs, writing_beside
from fastmetrics.primitives.matching import REMOVED
from fastmetrics.reid import expansion, labelled_files, mistakes
from fastmetrics.reid.evaluation import evaluate, list_nearest
from fastmetrics.reid.labelled_files import SIDES, LabelKeywords, LabelOptions
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.multi_hot import is_multi_hot
from fastmetrics.reid.options import Keywords, KReciprocal, Options
from fastmetrics.reid.result import ReidResult
from fastmetrics.reid.sets import ItemSet, Sets
from fastmetrics.reid.sharing import Sharding
from fastmetrics.results.frames import write_csv
from fastmetrics.results.result import note_ties
from fastmetrics.results.slices import SliceKeywords

EXCLUSIONS = "exclude_same", "exclude_different"
PER_QUERY = "ap", "inp", "first_rank", "ap_at_r", "precision_at_r", "reciprocal_rank"


class OwnKeywords(LabelKeywords, AsGivenKeyword, SliceKeywords, TeamKeyword, total=False):
    distances: Annotated[PathLike | None, Option(None, "File with a queries x gallery matrix, in place of embeddings.")]
    negate: Annotated[bool, Option(False, "The `distances` are similarities: higher is closer.")]
    leave_one_out: Annotated[bool, Option(False, "There is one file, and each of its items queries all the others.")]
    query_labels: Annotated[
        Mapping[str, PathLike] | None, Option(None, "For each exclusion, the file with the queries' labels.")
    ]
    gallery_labels: Annotated[
        Mapping[str, PathLike] | None, Option(None, "For each exclusion, the file with the gallery's labels.")
    ]
    k1: Annotated[int | None, Option(None, "Number of neighbours for `rerank`. Default: 20.")]
    k2: Annotated[int | None, Option(None, "Number of rows that `rerank` averages. Default: 6.")]
    mix: Annotated[float | None, Option(None, "Share of the original distance in `rerank`. Default: 0.3.")]
    expand_queries: Annotated[bool, Option(False, "First replace each embedding by a weighted mean of its nearest.")]
    expand_k: Annotated[int | None, Option(None, "Number of nearest rows for `expand_queries`. Default: 10.")]
    expand_alpha: Annotated[float | None, Option(None, "Power of the cosines in `expand_queries`. Default: 3.")]
    per_query: Annotated[PathLike | None, Option(None, "Write each query's values to this CSV file.")]
    save_lists: Annotated[PathLike | None, Option(None, "Write each query's nearest items to this CSV file.")]
    list_length: Annotated[int, Option(10, "Number of items for each query in `save_lists`.", least=1)]
    plot: Annotated[PathLike | None, Option(None, "Draw the CMC curve to this file.")]
    plot_worst: Annotated[
        PathLike | None, Option(None, "Draw the worst queries and their nearest images to this file.")
    ]
    image_root: Annotated[
        PathLike | Sequence[PathLike] | None,
        Option(None, "The folder where the image paths start. Give a second one if the gallery's is different."),
    ]


class FileKeywords(OwnKeywords, Keywords, total=False): ...


class FileOptions(LabelOptions):
    KEYWORDS = OwnKeywords

    def check(self) -> None:
        if self.negate and not self.distances:
            raise InputError("`negate` is for `distances`")
        if self.distances and self.expand_queries:
            raise InputError("`expand_queries` needs the embeddings, which a matrix of distances does not have")
        if not self.expand_queries and (stray := self.changed("expand_k", "expand_alpha")):
            raise InputError(f"`{stray[0]}` is a setting of `expand_queries`, which was not given")

    def label_files(self) -> dict[str, Path | None]:
        files = super().label_files()
        for side in SIDES:
            files |= {f"{side}_{name.lower()}": Path(path) for name, path in self.labels_of(side).items()}
        return files

    def labels_of(self, side: str) -> Mapping[str, PathLike]:
        return getattr(self, f"{side}_labels") or {}

    def applied_to(self, options: Options) -> Options:
        """The names of labels are in lower case, since files are read in any case."""
        exclusions = {kind: [name.lower() for name in getattr(options, kind)] for kind in EXCLUSIONS}
        of_reranking = {name: getattr(self, name) for name in self.changed("k1", "k2", "mix")}
        if of_reranking and options.rerank is None:
            raise InputError(f"`{next(iter(of_reranking))}` is a setting of `rerank`, which was not given")
        rerank: KReciprocal | None = options.rerank and replace(options.rerank, **of_reranking)
        options = options.replaced(metric=None if self.distances else options.metric, rerank=rerank, **exclusions)
        options.check()
        for side in SIDES:
            if {name.lower() for name in self.labels_of(side)} - set(options.exclusions):
                raise InputError(f"`{side}_labels` is only for the names in `exclude_same` or `exclude_different`")
        return options

    @property
    def expansion(self) -> dict[str, Any]:
        k = expansion.USUAL_K if self.expand_k is None else self.expand_k
        return {"k": k, "alpha": expansion.USUAL_ALPHA if self.expand_alpha is None else self.expand_alpha}


@documented()
def from_files(
    query: PathLike | None = None, gallery: PathLike | None = None, **keywords: Unpack[FileKeywords]
) -> ReidResult:
    """CMC, mAP, mINP and MAP@R from files of embeddings or distances. This is ``fastmetrics reid``.

    Parameters
    ----------
    query : path, optional
        An .npz, .pt, .safetensors or .mat file with the queries' features, ids and perhaps cams. It may hold the
        gallery too.
    gallery : path, optional
        The same for the gallery.
    by : str or list of str, optional
        Also give the values for each label of the queries: cams, ids, the name of another array, or a file of labels.

    Returns
    -------
    ReidResult

    Examples
    --------
    >>> np.savez("query.npz", features=[[1.0, 0.0], [0.0, 1.0]], ids=[1, 2])
    >>> np.savez("gallery.npz", features=[[0.9, 0.1], [0.1, 0.9], [0.5, 0.5]], ids=[1, 3, 2])
    >>> fm.reid.from_files("query.npz", "gallery.npz").map
    0.75
    """
    files, rest = FileOptions.from_keywords(keywords)
    options, execution = Options.from_keywords(rest)
    options = files.applied_to(options)
    if files.expand_queries and options.metric == "hamming":
        raise InputError("`expand_queries` takes means of embeddings, so it is not for hash codes")
    paths = [Path(path) for path in (query, gallery) if path is not None]
    check_outputs(
        inputs=[*paths, files.distances, *files.label_files().values()],
        files=[files.per_query, files.save_lists],
        pictures=[files.plot, files.plot_worst],
        team=files.team,
    )

    found = _read(paths, files, options)
    images = mistakes.Images.of(found, files.image_root or [])
    if files.plot_worst:
        images.require_all()
    as_read = labelled_files.sets_of(found, options)
    has_label_sets = is_multi_hot(as_read.query.ids, as_read.query.rows)
    if has_label_sets and (stray := files.changed("expand_queries", "save_lists", "plot_worst")):
        raise InputError(f"`{stray[0]}` needs one id for each row, and not multi-hot labels")
    if not has_label_sets:
        labelled_files.require_no_self_matches(as_read, options)

    slices = {name: _query_labels(name, found, paths[0] if paths else files.distances) for name in files.by or ()}

    sets = _expanded(as_read, options, files.expansion, execution) if files.expand_queries else as_read
    result = _evaluate(sets, options, execution, files.team)
    if not has_label_sets:
        result = replace(result, sample_names=as_numbers_if_plain(result.sample_names))
    if files.expand_queries:
        result = replace(result, settings=result.settings | {"expand_queries": files.expansion})
    if files.expand_queries or options.rerank:
        result = replace(result, _plain=_evaluate(as_read, options.replaced(rerank=None), execution, files.team))
    if files.distances and not files.as_given and not has_label_sets:
        _refuse_backward_distances(result, sets, options.junk_id)

    case_fix = None if options.compare_ids == "text" else Fix("if they are two groups", compare_ids="text")
    result = result.sliced(slices, files.intervals, case_fix)
    if files.team.is_main:
        note_ties(result.tied, "of the queries", options.ties)
        with writing_beside(result):
            _write(result, sets, images, files, options, execution)
    return result


def _read(paths: list[Path], files: FileOptions, options: Options) -> dict[str, Any]:
    reader = files.reader(options, wants_images=bool(files.save_lists or files.plot_worst))
    if files.distances and not paths and not files.leave_one_out:
        found = reader.distances(files.distances)
        return found | {"distances": last_check.negated(found["distances"])} if files.negate else found
    if not files.distances and len(paths) == 1 and files.leave_one_out:
        return reader.embeddings(paths, SIDES[:1])
    if not files.distances and paths and not files.leave_one_out:
        return reader.embeddings(paths)
    raise InputError(
        "give a query file and a gallery file, or one file with both, or one file with `leave_one_out`, or `distances`"
    )


def _query_labels(name: str, found: dict[str, Any], path: Path) -> Any:
    from fastmetrics.reid.reading.reader import query_labels

    return np.ravel(found[f"query_{name}"] if f"query_{name}" in found else query_labels(name, path))


def _expanded(sets: Sets, options: Options, settings: dict[str, Any], execution: Execution) -> Sets:
    """Junk is no row's neighbour, and stays as it is."""
    name = "query" if sets.is_one_set else "gallery"
    items = arrays.to_host(arrays.numbers(sets.items.rows, name, axes="rows x width"))
    kept = Matches.among(ItemSet(items, sets.items.ids), len(items), options).labels.of_items != REMOVED
    query = items[:0] if sets.is_one_set else sets.query.rows
    query, expanded = expansion.expand_queries(query, items[kept], **settings, **execution)
    items = items.astype(expanded.dtype)
    items[kept] = expanded
    if sets.is_one_set:
        return Sets(sets.query._replace(rows=items))
    return Sets(sets.query._replace(rows=query), sets.items._replace(rows=items))


def _evaluate(sets: Sets, options: Options, execution: Execution, team: Team) -> ReidResult:
    """Every process has read the whole input, and takes its share of the queries."""
    with labelled_files.offering_no_cameras():
        if team.size == 1 or sets.is_one_set or is_multi_hot(sets.query.ids, sets.query.rows):
            return team.from_main(lambda: evaluate(sets, options, execution))
        count = len(arrays.numbers(sets.query.rows, "query", axes="queries x columns"))
        own = sets.query.checked("query_", count, "queries").take(team.share(count))
        return evaluate(sets._replace(query=own), options, execution, Sharding(team, "queries"))


def _refuse_backward_distances(result: ReidResult, sets: Sets, junk_id: int | str | None) -> None:
    items = int(np.count_nonzero(sets.items.ids.astype(str) != str(junk_id)))
    is_matched = result.first_rank > 0
    share_ahead = float(result.first_rank[is_matched].mean() - 1) / max(items - 1, 1)
    if codes.ranks_run_backwards(share_ahead, len(np.unique(sets.query.ids[is_matched]))):
        raise InputError(
            "the distances run backwards: the matches come last", Fix("if they are similarities", negate=True), AS_GIVEN
        )


def _write(
    result: ReidResult, sets: Sets, images: mistakes.Images, files: FileOptions, options: Options, execution: Execution
) -> None:
    if files.per_query:
        columns = {"query": np.arange(len(result.ap))} | ({} if result.sample_names is None else {"id": sets.query.ids})
        columns |= {name: getattr(result, name) for name in PER_QUERY}
        write_csv(files.per_query, columns | {f"ap@{k}": values for k, values in (result.ap_at or {}).items()})
    if files.plot:
        plots.save(plots.cmc_curve(result.cmc, f"CMC (mAP {result.map:.3f})"), files.plot)
    if files.save_lists or files.plot_worst:
        nearest = list_nearest(sets, files.list_length, options, execution)
        if files.save_lists:
            mistakes.save_lists(files.save_lists, sets, images, nearest)
        if files.plot_worst:
            mistakes.plot_worst(files.plot_worst, sets, images, nearest, result)
