"""Scoring a run: recommendations or search results whose users and items have ids."""

import dataclasses
from typing import Any

import numpy as np

from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.recsys import ties
from fastmetrics.recsys.formulas import Hits, RecsysResult, score_users, summarise
from fastmetrics.recsys.interactions import Judgements
from fastmetrics.recsys.options import Options
from fastmetrics.recsys.sources import Sources


def score_run(run: Any, test: Any, sources: Sources, options: Options) -> RecsysResult:
    from fastmetrics.files.engine import Engine
    from fastmetrics.files.interactions import InteractionReader
    from fastmetrics.files.runs import judge

    with Engine(sources.threads) as engine:
        reader = InteractionReader(engine, sources.description, options.graded, options.no_match)
        run_rows, test_rows = reader.read(run, "run"), reader.read(test, "test")
        sources.description.require_all_found()
        found = judge(engine, run_rows, test_rows, sources.compare_ids)
    judged = found.judged.lengths > 0
    judgements = Judgements(found.judged, found.grades, judged, test_rows.no_match(None))
    counted = judgements.naming(found.items).counting(options)

    counts = options.counts(found.grades)
    kept = counts[found.standings.entries]
    entries, ranks, before, equal = (values[kept] for values in found.standings)
    entries = (np.cumsum(counts) - 1)[entries]
    owners = counted.lists.owners()[entries]
    hits = Hits(ItemLists.of_lengths(np.bincount(owners, minlength=len(judged)), entries), ranks)
    tied = ties.tied_users(len(judged), owners, before, equal, counted.grades[entries], options)

    per_user = score_users(hits, counted, options, tied)
    unserved = per_user.scored & ~found.served
    result = summarise(per_user, options, found.users)
    return dataclasses.replace(result, unjudged=int((~judged).sum()), unserved=int(unserved.sum()))
