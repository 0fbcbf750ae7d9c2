"""Scoring a run: recommendations or search results whose users and items have ids."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.ranking import ItemLists, Ties
from fastmetrics.recsys.formulas import Hits, score_users, summarise
from fastmetrics.recsys.interactions import Judgements
from fastmetrics.recsys.options import Options
from fastmetrics.recsys.reading.sources import Sources
from fastmetrics.recsys.result import RecsysResult
from fastmetrics.recsys.ties import Standings
from fastmetrics.recsys.trec_measures import Measures


def score_run(
    run: Any, test: Any, sources: Sources, options: Options, ties: Ties | None, measures: list[str]
) -> RecsysResult:
    """Without `ties`, a run in one of trec_eval's layouts keeps that tool's order, and any other is averaged."""
    from fastmetrics.io.engine import Engine
    from fastmetrics.recsys.reading.interactions import InteractionReader
    from fastmetrics.recsys.reading.runs import judge

    with Engine(sources.threads) as engine:
        reader = InteractionReader(engine, sources.description, options.graded or "rbp" in measures, options.no_match)
        run_rows, test_rows = reader.read(run, "run"), reader.read(test, "test")
        sources.description.require_all_found()
        drops = test_rows.drops_identical_ids(sources.identical_ids)
        found = judge(engine, run_rows, test_rows, sources.compare_ids, drops, "judged" in measures)
    options = options.with_gain(test_rows.gain).replaced(ties=ties or ("index" if run_rows.as_trec_eval else "average"))
    judged = found.judged.lengths > 0
    judgements = Judgements(found.judged, found.grades, judged, test_rows.no_match(None))
    counted = judgements.naming(found.items).counting(options)

    counts = options.counts(found.grades)
    kept = counts[found.standings.entries]
    entries, ranks, before, equal = (values[kept] for values in found.standings)
    entries = (np.cumsum(counts) - 1)[entries]
    standings = Standings(counted.lists.owners()[entries], before, equal, counted.grades[entries])
    if options.ties in {"pessimistic", "optimistic"}:
        ranks = standings.ranks_at_worst_or_best(options)
        order = np.lexsort((ranks, standings.owners))
        entries, ranks = entries[order], ranks[order]
    hits = Hits(ItemLists.of_lengths(np.bincount(standings.owners, minlength=len(judged)), entries), ranks)

    per_user = score_users(hits, counted, options, standings)
    unserved = per_user.scored & ~found.served
    result = summarise(per_user, options, found.users, None, **({"identical_ids": "drop"} if found.dropped else {}))
    result = replace(result, unjudged=int((~judged).sum()), unserved=int(unserved.sum()))
    if not measures:
        return result
    listed = _in_their_order(judgements, *found.standings, options)
    return Measures(judgements, listed, found.lengths, options).added_to(result, measures)


def _in_their_order(
    test: Judgements, entries: Ints, ranks: Ints, before: Ints, equal: Ints, options: Options
) -> Standings:
    """Of all the judged items. Unless ties are averaged, each has a place of its own."""
    standings = Standings(test.lists.owners()[entries], before, equal, test.grades[entries])
    if options.ties == "average":
        return standings
    ranks = ranks if options.ties == "index" else standings.ranks_at_worst_or_best(options)
    alone = standings._replace(ahead=ranks - 1, equal=np.ones_like(equal))
    return alone.take(np.lexsort((ranks, standings.owners)))
