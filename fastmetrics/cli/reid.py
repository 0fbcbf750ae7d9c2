"""``fastmetrics reid``."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from fastmetrics import distributed, plots, reid
from fastmetrics.cli import launch, options, output
from fastmetrics.cli.options import file_option
from fastmetrics.core import arrays
from fastmetrics.core.identifiers import identifiers
from fastmetrics.core.ranking import NoMatch
from fastmetrics.primitives.ranking import Metric
from fastmetrics.reid.options import AveragePrecision


def command(
    files: Annotated[list[Path] | None, typer.Argument(help="QUERY GALLERY, or one file with both.")] = None,
    distances: Annotated[Path | None, file_option("A queries x gallery matrix, not embeddings.")] = None,
    query_ids: Annotated[Path | None, file_option("An array, a table, or text with one id a line.")] = None,
    gallery_ids: Annotated[Path | None, file_option("Likewise.")] = None,
    query_cams: Annotated[Path | None, file_option("Likewise.")] = None,
    gallery_cams: Annotated[Path | None, file_option("Likewise.")] = None,
    keys: Annotated[list[str] | None, file_option("Name arrays: ids=labels,query_cams=view.", metavar="ROLES")] = None,
    compare_ids: options.CompareIdsFlag = "auto",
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

    An .npz, .pt, .safetensors or .mat file holds features, ids and perhaps cams, under their usual names.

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
    from fastmetrics.files.reid import ReidReader

    reader = ReidReader(label_files, options.roles_and_names(keys, "--keys"), cams)
    given = _read(reader, files or [], distances, leave_one_out)
    is_number = junk_id.removeprefix("-").isdecimal() and str(int(junk_id)) == junk_id
    keywords: dict[str, Any] = {
        "max_rank": max_rank,
        "ap": ap,
        "junk_id": None if junk_id.lower() == "none" else int(junk_id) if is_number else junk_id,
        "no_match": no_match,
        "ties": ties,
        "compare_ids": compare_ids,
        "single_gallery_shot": single_gallery_shot,
        **({} if distances else {"metric": metric}),
        **options.execution(backend, threads, memory_limit, progress),
    }
    if leave_one_out:
        launch.leave_to_main()
        result = reid.leave_one_out(**given, **keywords)
    else:
        result = _evaluate(given, keywords)
        launch.leave_to_main()

    if result.tied:
        output.note(
            f"the AP of {result.tied:,} of the queries depends on the order of tied scores; "
            "--ties pessimistic and --ties optimistic give the bounds"
        )
    if per_query:
        labels = {"query": np.arange(len(result.ap)), "id": given["ids" if leave_one_out else "query_ids"]}
        output.write_csv(per_query, labels | {"ap": result.ap, "inp": result.inp, "first_rank": result.first_rank})
    if plot:
        plots.save(plots.cmc_curve(result.cmc, f"CMC (mAP {result.map:.3f})"), plot)
    if as_json:
        output.print_json(result)
    else:
        output.print_values(summary(result))


def summary(result: reid.ReidResult) -> dict[str, Any]:
    return output.titled(result) | {"queries": len(result.ap), "skipped": result.skipped}


def _read(reader: Any, files: list[Path], distances: Path | None, leave_one_out: bool) -> dict[str, Any]:
    """The arrays, named as the function that will take them names them."""
    if distances and not files and not leave_one_out:
        return reader.distances(distances)
    if not distances and len(files) == 1 and leave_one_out:
        side = reader.embeddings(files, ("query",))
        return {"embeddings" if name == "query" else name.removeprefix("query_"): side[name] for name in side}
    if not distances and len(files) in {1, 2} and not leave_one_out:
        return reader.embeddings(files)
    raise ValueError("give QUERY and GALLERY files, one file with both, one with --leave-one-out, or --distances")


def _evaluate(given: dict[str, Any], keywords: dict[str, Any]) -> reid.ReidResult:
    main = "distances" if "distances" in given else "query"
    team = launch.team()
    if team.size == 1:
        alone: Any = reid.from_distances if main == "distances" else reid.from_embeddings
        return alone(**given, **keywords)
    count = len(arrays.numbers(given[main], main, axes="queries x columns"))
    own = {
        name: identifiers(value, name, count, "queries") for name, value in given.items() if name.startswith("query_")
    }
    own = {name: value[team.share(count)] for name, value in (own | {main: given[main]}).items()}
    if main == "distances":
        return distributed.reid_distances(**(given | own), **keywords)
    return distributed.reid(**(given | own), sharded="queries", **keywords)
