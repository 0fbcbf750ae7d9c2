"""Run under torchrun by `test_processes`: times a job on single-threaded ranks that each hold a shard of the items."""

import json
import sys

import torch.distributed as dist

import fastmetrics as fm
from benchmarks import harness
from benchmarks.cases import recsys, reid
from fastmetrics.distributed.processes import Processes


def main(family: str, scale: float) -> None:
    dist.init_process_group("gloo")
    if family == "reid":
        query, gallery, labels = reid.market(scale, reid.TRAINED, 500_000)
        own = Processes().share(len(gallery))
        gallery = gallery[own].copy()
        labels |= {name: labels[name][own] for name in ("gallery_ids", "gallery_cams")}
    else:
        users, items, test, train = recsys.million(scale)
        items = items[Processes().share(len(items))].copy()

    def job() -> float:
        if family == "reid":
            return fm.distributed.reid(query, gallery, **labels, sharded="gallery", threads=1).map
        return fm.distributed.recsys(users, items, test, train, sharded="items", k=20, threads=1).ndcg[20]

    seconds, value = min(harness.timed(job) for _ in range(4 if scale else 1))
    megabytes = harness.peak_megabytes(job)
    if dist.get_rank() == 0:
        print(json.dumps({"seconds": seconds, "value": value, "megabytes": megabytes}))
    dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
