"""``fastmetrics reid``."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from fastmetrics import distributed, plots, reid
from fastmetrics.cli import last_check, launch, options, output, reid_input, reid_mistakes
from fastmetrics.cli.options import file_option
from fastmetrics.cli.reid_input import SIDES, Input, Likewise
from fastmetrics.core import arrays, checks
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Execution
from fastmetrics.dispatch.ranking import NoMatch
from fastmetrics.primitives.matching import REMOVED
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import AveragePrecision, KReciprocal, Options
from fastmetrics.reid.self_matches import one_set_hint

Names = list[str] | None


def command(
    files: Annotated[list[Path] | None, typer.Argument(help="QUERY GALLERY, or one file with both.")] = None,
    distances: Annotated[Path | None, file_option("A queries x gallery matrix, not embeddings.")] = None,
    query_ids: reid_input.QueryIds = None,
    gallery_ids: Likewise = None,
    query_cams: Likewise = None,
    gallery_cams: Likewise = None,
    query_images: reid_input.QueryImages = None,
    gallery_images: Likewise = None,
    query_labels: Annotated[Names, file_option("The labels of an exclusion, likewise.", metavar="NAME=FILE")] = None,
    gallery_labels: Annotated[Names, file_option("Likewise.", metavar="NAME=FILE")] = None,
    keys: reid_input.Keys = None,
    labels_from_names: reid_input.FromNames = None,
    compare_ids: options.CompareIdsFlag = "auto",
    leave_one_out: Annotated[
        bool, typer.Option("--leave-one-out", help="Each item of one file queries the rest.")
    ] = False,
    cams: reid_input.Cams = True,
    exclude_same: Annotated[
        Names, file_option("Remove matches with the query's own label, such as clothes.", metavar="NAME")
    ] = None,
    exclude_different: Annotated[Names, file_option("Remove matches with another label.", metavar="NAME")] = None,
    metric: reid_input.MetricFlag = "cosine",
    rerank: Annotated[bool, typer.Option("--rerank", help="k-reciprocal re-ranking.")] = False,
    k1: Annotated[int | None, file_option("Its neighbours (20).", metavar="N")] = None,
    k2: Annotated[int | None, file_option("The rows that it averages (6).", metavar="N")] = None,
    mix: Annotated[float | None, file_option("Its share of the original distance (0.3).", metavar="SHARE")] = None,
    expand_queries: Annotated[
        bool, typer.Option("--expand-queries", help="Average each row with its nearest first.")
    ] = False,
    expand_k: Annotated[int | None, file_option("How many (10).", metavar="N")] = None,
    expand_alpha: Annotated[float | None, file_option("The power of their cosines (3).", metavar="POWER")] = None,
    max_rank: Annotated[int, typer.Option(help="The length of the CMC.")] = 50,
    ap: Annotated[AveragePrecision, typer.Option(help="trapezoid is the Market-1501 kit's.")] = "step",
    junk_id: reid_input.JunkId = "-1",
    self_matches: reid_input.SelfMatchesFlag = "error",
    no_match: Annotated[NoMatch, typer.Option(help="What a query without matches scores.")] = "skip",
    ties: options.TiesFlag = "average",
    negate: Annotated[
        bool, typer.Option("--negate", help="The --distances are similarities: higher is closer.")
    ] = False,
    as_given: options.AsGiven = False,
    single_gallery_shot: Annotated[bool, typer.Option("--single-gallery-shot", help="CUHK03's CMC, exactly.")] = False,
    per_query: Annotated[Path | None, file_option("Write each query's values as CSV.")] = None,
    save_lists: Annotated[Path | None, file_option("Write each query's nearest items as CSV.")] = None,
    list_length: Annotated[int, typer.Option(help="How many.")] = 10,
    plot: Annotated[Path | None, file_option("Draw the CMC curve.")] = None,
    plot_worst: Annotated[Path | None, file_option("Draw the worst queries beside their nearest images.")] = None,
    image_root: Annotated[
        list[Path] | None, file_option("Where the paths start; repeat it if the gallery's differs.", metavar="DIR")
    ] = None,
    as_json: options.Json = False,
    backend: options.BackendFlag = None,
    threads: options.Threads = None,
    memory_limit: options.MemoryLimit = None,
    progress: options.Progress = True,
) -> None:
    """CMC, mAP, mINP and MAP@R for re-identification and retrieval.

    An .npz, .pt, .safetensors or .mat file holds features, ids and perhaps cams, under their usual names.

    \b
    Examples:
      fastmetrics reid query.npz gallery.npz --plot cmc.png
      fastmetrics reid query.npz gallery.npz --rerank --exclude-same clothes --plot-worst worst.png
      fastmetrics reid --distances dist.npy --query-ids q.npy --gallery-ids g.npy
      fastmetrics reid pytorch_result.mat --ap trapezoid --no-match zero
    """
    excluded = [name.lower() for name in exclude_same or []], [name.lower() for name in exclude_different or []]
    names = (*excluded[0], *excluded[1])
    label_files = {
        "query_ids": query_ids,
        "gallery_ids": gallery_ids,
        "query_cams": query_cams,
        "gallery_cams": gallery_cams,
        "query_images": query_images,
        "gallery_images": gallery_images,
        **_label_files("query", query_labels, names),
        **_label_files("gallery", gallery_labels, names),
    }
    options.check_outputs(
        [*(files or []), distances, *label_files.values()], [per_query, save_lists], [plot, plot_worst]
    )
    checks.integer(list_length, "--list-length", least=1)
    of_reranking = _settings("--rerank", rerank, {"k1": k1, "k2": k2, "mix": mix})
    of_expansion = _settings("--expand-queries", expand_queries, {"k": expand_k, "alpha": expand_alpha}, "expand-")
    if distances and expand_queries:
        raise InputError("--expand-queries needs the embeddings, which a matrix of distances does not have")
    chosen = Options(
        None if distances else metric,
        max_rank,
        ap,
        reid_input.junk_id_of(junk_id),
        no_match,
        ties,
        single_gallery_shot,
        compare_ids,
        *excluded,
        KReciprocal(**of_reranking) if rerank else None,
        self_matches,
    )
    execution = options.execution(backend, threads, memory_limit, progress)
    from fastmetrics.reid.reading.reader import ReidReader

    named = options.roles_and_names(keys, "--keys")
    reader = ReidReader(
        label_files, named, cams, names, labels_from_names, bool(save_lists or plot_worst), chosen.junk_id
    )
    if negate and not distances:
        raise InputError("--negate is for --distances")
    given = _read(reader, files or [], distances, leave_one_out)
    if negate:
        given = Input(given.found | {"distances": last_check.negated(given.found["distances"])})
    as_read = given
    if plot_worst:
        reid_mistakes.require_images(given, image_root or [])

    if not given.is_one_set and self_matches == "error":
        reid_input.require_no_self_matches(given, chosen, one_set_hint())
    if expand_queries:
        of_expansion = {"k": 10, "alpha": 3.0} | of_expansion
        given = _expanded(given, chosen, of_expansion, execution)
    result = _evaluate(given, chosen, execution)
    if expand_queries:
        result = replace(result, settings=result.settings | {"expand_queries": of_expansion})
    columns = {"value": result}
    if (rerank or expand_queries) and not as_json:
        title = " and ".join(word for word, is_on in (("expanded", expand_queries), ("re-ranked", rerank)) if is_on)
        columns = {"plain": _evaluate(as_read, replace(chosen, rerank=None), execution), title: result}
    if distances and not as_given:
        last_check.of_distances(result, given.found["query_ids"], given.found["gallery_ids"], chosen.junk_id)
    launch.leave_to_main()

    if result.tied:
        output.note_ties(f"{result.tied:,} of the queries", ties)

    def print_result() -> None:
        if as_json:
            output.print_json(result)
        else:
            summaries = [summary(each) for each in columns.values()]
            output.print_table(
                ("metric", *columns), ([name, *(each[name] for each in summaries)] for name in summaries[0])
            )

    with output.before_printing(print_result):
        if per_query:
            labels = {"query": np.arange(len(result.ap)), "id": given.found["query_ids"]}
            values = {name: getattr(result, name) for name in ("ap", "inp", "first_rank", "ap_at_r", "precision_at_r")}
            output.write_csv(per_query, labels | values)
        if plot:
            plots.save(plots.cmc_curve(result.cmc, f"CMC (mAP {result.map:.3f})"), plot)
        if save_lists or plot_worst:
            nearest = reid_mistakes.Nearest.of(given, replace(chosen, ties="index"), list_length, execution)
            if save_lists:
                reid_mistakes.save_lists(save_lists, given, nearest)
            if plot_worst:
                reid_mistakes.plot_worst(plot_worst, given, nearest, result, image_root or [])


def summary(result: reid.ReidResult) -> dict[str, Any]:
    return output.titled(result) | {
        "queries": len(result.ap),
        "skipped": result.skipped,
        "camera rule": reid_input.camera_rule(result),
    }


def _label_files(side: str, given: Names, exclusions: tuple[str, ...]) -> dict[str, Path]:
    found = {}
    for name, _, path in (text.partition("=") for text in given or []):
        if name.lower() not in exclusions or not path:
            raise InputError(
                f"--{side}-labels takes NAME=FILE, for a name that --exclude-same or --exclude-different has"
            )
        found[f"{side}_{name.lower()}"] = Path(path)
    return found


def _settings(flag: str, is_on: bool, values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Those that were given, which must not pass unused."""
    given = {name: value for name, value in values.items() if value is not None}
    if given and not is_on:
        raise InputError(f"--{prefix}{next(iter(given))} is a setting of {flag}, which was not given")
    return given


def _read(reader: Any, files: list[Path], distances: Path | None, leave_one_out: bool) -> Input:
    if distances and not files and not leave_one_out:
        return Input(reader.distances(distances))
    if not distances and len(files) == 1 and leave_one_out:
        return Input(reader.embeddings(files, SIDES[:1]))
    if not distances and len(files) in {1, 2} and not leave_one_out:
        return Input(reader.embeddings(files))
    raise InputError("give QUERY and GALLERY files, one file with both, one with --leave-one-out, or --distances")


def _expanded(given: Input, chosen: Options, settings: dict[str, Any], execution: Execution) -> Input:
    """Junk is no row's neighbour, and stays as it is."""
    side = given.sides[-1]
    items = arrays.to_host(arrays.numbers(given.found[side], side, axes="rows x width"))
    kept = Matches.among(len(items), given.found[f"{side}_ids"], None, chosen).labels.of_items != REMOVED
    query = items[:0] if given.is_one_set else given.found["query"]
    query, expanded = reid.expand_queries(query, items[kept], **settings, **execution)
    items = items.astype(expanded.dtype)
    items[kept] = expanded
    return Input(given.found | {"query": query} | {side: items})


def _evaluate(given: Input, chosen: Options, execution: Execution) -> reid.ReidResult:
    team = launch.team()
    main = "query" if chosen.metric else "distances"
    is_shared = team.size > 1 and not given.is_one_set
    if is_shared:
        count = len(arrays.numbers(given.found[main], main, axes="queries x columns"))
        own = {name: value for name, value in given.found.items() if name == main or name.startswith("query_")}
        if uneven := [name for name, value in own.items() if len(value) != count]:
            raise InputError(f"{uneven[0]} must have one value for each of the {count:,} queries")
        given = Input(given.found | {name: value[team.share(count)] for name, value in own.items()})
    keywords: dict[str, Any] = {
        name: value for name, value in vars(chosen).items() if name != "metric" or value
    } | execution
    keywords |= {kind: given.exclusions(keywords[kind]) for kind in ("exclude_same", "exclude_different")}
    evaluate: Any = reid.from_distances
    if is_shared:
        evaluate = partial(distributed.reid, sharded="queries") if chosen.metric else distributed.reid_distances
    elif given.is_one_set:
        launch.leave_to_main()
        evaluate = reid.leave_one_out
        del keywords["self_matches"]
    elif chosen.metric:
        evaluate = reid.from_embeddings
    return evaluate(*given.arguments(), **keywords)
