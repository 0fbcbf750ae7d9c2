"""``fastmetrics reid``."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from fastmetrics import arrays, distributed, plots, reid
from fastmetrics.cli import launch, options, output
from fastmetrics.cli.options import file_option
from fastmetrics.identifiers import identifiers
from fastmetrics.primitives.ranking import Metric
from fastmetrics.regression import CMC_RANKS
from fastmetrics.reid.formulas import AveragePrecision, NoMatch


def command(
    files: Annotated[list[Path] | None, typer.Argument(help="QUERY GALLERY as .npz or .npy, or one .mat.")] = None,
    distances: Annotated[Path | None, file_option("A queries x gallery matrix (.npy or .npz), not embeddings.")] = None,
    query_ids: Annotated[Path | None, file_option("An .npy array, or text with one id a line.")] = None,
    gallery_ids: Annotated[Path | None, file_option("Likewise.")] = None,
    query_cams: Annotated[Path | None, file_option("Likewise.")] = None,
    gallery_cams: Annotated[Path | None, file_option("Likewise.")] = None,
    leave_one_out: Annotated[
        bool, typer.Option("--leave-one-out", help="Each item of one file queries the rest.")
    ] = False,
    cams: Annotated[bool, typer.Option(help="Remove matches from the query's own camera.")] = True,
    metric: Annotated[Metric, typer.Option(help="How embeddings are compared.")] = "cosine",
    max_rank: Annotated[int, typer.Option(help="The length of the CMC.")] = 50,
    ap: Annotated[AveragePrecision, typer.Option(help="trapezoid is the Market-1501 kit's.")] = "step",
    junk_id: Annotated[str, typer.Option(help="Gallery items with this id are removed; 'none' for no such id.")] = "-1",
    no_match: Annotated[NoMatch, typer.Option(help="What a query without matches scores.")] = "skip",
    ties: options.TiesFlag = "index",
    single_gallery_shot: Annotated[bool, typer.Option("--single-gallery-shot", help="CUHK03's CMC, exactly.")] = False,
    per_query: Annotated[Path | None, file_option("Write each query's values as CSV.")] = None,
    plot: Annotated[Path | None, file_option("Draw the CMC curve.")] = None,
    as_json: options.Json = False,
    backend: options.BackendFlag = "auto",
    threads: options.Threads = None,
    memory_limit: options.MemoryLimit = None,
    progress: options.Progress = True,
) -> None:
    """CMC, mAP and mINP for re-identification and retrieval.

    An .npz holds features, ids and perhaps cams.

    \b
    Examples:
      fastmetrics reid query.npz gallery.npz --plot cmc.png
      fastmetrics reid --distances dist.npy --query-ids q.npy --gallery-ids g.npy
      fastmetrics reid pytorch_result.mat --ap trapezoid --no-match zero
    """
    label_files = {
        "query_ids": query_ids,
        "gallery_ids": gallery_ids,
        "query_cams": query_cams,
        "gallery_cams": gallery_cams,
    }
    options.check_outputs([*(files or []), distances, *label_files.values()], [per_query], [plot])
    given = _read(files or [], distances, label_files, leave_one_out)
    given = {name: value for name, value in given.items() if cams or not name.endswith("cams")}
    is_number = junk_id.removeprefix("-").isdecimal() and str(int(junk_id)) == junk_id
    keywords: dict[str, Any] = {
        "max_rank": max_rank,
        "ap": ap,
        "junk_id": None if junk_id.lower() == "none" else int(junk_id) if is_number else junk_id,
        "no_match": no_match,
        "ties": ties,
        "single_gallery_shot": single_gallery_shot,
        **({} if distances else {"metric": metric}),
        **options.execution(backend, threads, memory_limit, progress),
    }
    if not leave_one_out:
        result = _evaluate(given, keywords)
    if not launch.is_main():
        return
    if leave_one_out:
        result = reid.leave_one_out(**given, **keywords)

    if per_query:
        ids, queries = given["ids" if leave_one_out else "query_ids"], len(result.ap)
        labels = {"query": np.arange(queries), "id": identifiers(ids, "ids", queries, "queries")}
        output.write_csv(per_query, labels | {"ap": result.ap, "inp": result.inp, "first_rank": result.first_rank})
    if plot:
        plots.save(plots.cmc_curve(result.cmc, f"CMC (mAP {result.map:.3f})"), plot)
    if as_json:
        output.print_json(result)
    else:
        output.print_values(headlines(result))


def headlines(result: reid.ReidResult) -> dict[str, Any]:
    ranks = {f"rank-{k}": float(result.cmc[k - 1]) for k in CMC_RANKS if k <= len(result.cmc)}
    return {"mAP": result.map, "mINP": result.minp, **ranks, "queries": len(result.ap), "skipped": result.skipped}


def _read(
    files: list[Path], distances: Path | None, label_files: dict[str, Path | None], leave_one_out: bool
) -> dict[str, Any]:
    """The arrays, named as the function that will take them names them."""
    from fastmetrics.files import reid as readers

    def side(path: Path, name: str) -> dict[str, Any]:
        return readers.read_side(path, label_files[f"{name}_ids"], label_files[f"{name}_cams"], f"--{name}-ids")

    form = (len(files), distances is not None, leave_one_out)
    if distances and form == (0, True, False):
        return readers.read_distances(distances, label_files)
    if form == (1, False, True):
        return {"embeddings" if key == "features" else key: value for key, value in side(files[0], "query").items()}
    if form == (2, False, False):
        sides = side(files[0], "query"), side(files[1], "gallery")
    elif form == (1, False, False) and files[0].suffix.lower() == ".mat":
        sides = readers.read_mat(files[0])
    else:
        raise ValueError("give QUERY and GALLERY files, one .mat file, one file with --leave-one-out, or --distances")
    named = zip(("query", "gallery"), sides, strict=True)
    given = {
        name if key == "features" else f"{name}_{key}": value for name, each in named for key, value in each.items()
    }
    return given | readers.read_labels(label_files)


def _evaluate(given: dict[str, Any], keywords: dict[str, Any]) -> reid.ReidResult:
    main = "distances" if "distances" in given else "query"
    if not (ranks := launch.ranks()):
        return (
            reid.from_distances(**given, **keywords)
            if main == "distances"
            else reid.from_embeddings(**given, **keywords)
        )
    count = len(arrays.numbers(given[main], main, axes="queries x columns"))
    own = {
        name: identifiers(value, name, count, "queries") for name, value in given.items() if name.startswith("query_")
    }
    own = {name: value[ranks.share(count)] for name, value in (own | {main: given[main]}).items()}
    if main == "distances":
        return distributed.reid_distances(**(given | own), **keywords)
    return distributed.reid(**(given | own), sharded="queries", **keywords)
