"""Finding the ranks of each query's matches: by sorting where the backend prefers that, else by counting."""

from fastmetrics.dispatch import Backend, ranking
from fastmetrics.primitives.ranking import Embeddings, ItemLists, Scores, order_for
from fastmetrics.primitives.run import Run
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import Options
from fastmetrics.reid.per_query import PerQuery, Recorder
from fastmetrics.reid.reranking import rerank
from fastmetrics.reid.single_shot import single_shot_cmc


def score_queries(
    backend: Backend, run: Run, scores: Scores, matches: Matches, options: Options, is_one_set: bool = False
) -> PerQuery:
    """Each query's values; unlike a summary, these may all be NaN."""
    per_query = PerQuery.blank(matches.labels.same_label, options)
    recorder = Recorder(per_query, options)
    order = order_for(options.ties)
    reranked = None
    if options.rerank is not None:
        if not per_query.same_id_counts.any():
            return per_query
        reranked, run = rerank(backend, run, scores, matches, options, is_one_set)
        scores = reranked.base
    elif not options.single_gallery_shot:
        plan = backend.plan_matches(scores, matches.labels, run)
        if plan.name != "count":
            backend.rank_matches(scores, matches.labels, plan, order, recorder.record)
            return recorder.finished()
    if options.single_gallery_shot and isinstance(scores, Embeddings):  # it counts once more for each identity
        scores = backend.prepare(scores, run.part(0))
    for rows, block, share in ranking.blocks(backend, run, scores, ranking.BYTES_PER_TARGET * per_query.same_id_counts):
        part = share.part(0.5 if options.single_gallery_shot else 1)
        targets, same_id = matches.lists(rows)
        if reranked:
            ahead = reranked.count_ahead(part, block, rows, targets, same_id, matches.groups.junk)
        else:
            ahead = ranking.count_ahead(backend, part, block, targets, same_id, matches.groups.junk)
        recorder.record(rows, ItemLists(targets.starts, ahead.before(order)), ahead.tied)
        if options.single_gallery_shot:
            per_query.shot_cmc[:] += single_shot_cmc(backend, part, block, targets, ahead.tied, rows, matches, options)
    return recorder.finished()
