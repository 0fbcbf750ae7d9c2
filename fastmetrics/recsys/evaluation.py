"""The steps of scoring user and item factors, for one process or several."""

from fastmetrics import dispatch
from fastmetrics.dispatch import Backend, Execution
from fastmetrics.primitives.run import Run
from fastmetrics.recsys.left_out import result_of
from fastmetrics.recsys.result import RecsysResult
from fastmetrics.recsys.scoring import score_all
from fastmetrics.recsys.sharing import FactorJob, Sharding, Share


def evaluate(job: FactorJob, execution: Execution, sharding: Sharding | None = None) -> RecsysResult:
    def rank(backend: Backend, run: Run) -> RecsysResult:
        share = Share(job) if sharding is None else sharding.share_of(job, execution)
        scores = share.scores(backend, run)
        given, options = share.interactions(scores, run)
        backend, scores, given = share.own_part(backend, scores, given)
        exposure = share.exposure(given) if job.factors.beyond_accuracy else None
        per_user = score_all(backend, run, scores, share.items, given, options, exposure)
        per_user, user_ids, left_out = share.all_users(per_user, exposure)
        result = result_of(per_user, options, user_ids, left_out, metric=job.factors.metric)
        return exposure.added_to(result) if exposure else result

    if sharding is None:
        return dispatch.call("Ranking", job.users, rank, execution)
    return dispatch.call("Ranking", job.items, rank, execution, sharding.team)  # a rank may have no users
