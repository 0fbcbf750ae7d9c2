import collections
import collections.abc
import functools
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import fastmetrics as fm
from fastmetrics.dropin.fastreid import ReidEvaluator
from tests.hosts.conftest import clusters
from tests.test_distributed import torchrun

pytestmark = [pytest.mark.hosts, pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")]
QUERIES = 70


def batches(rows=400):
    images, ids = clusters(25, rows, noise=1.2)
    parts = zip(images.split(35), (ids - 1).split(35), torch.randint(3, (rows,)).split(35), strict=True)
    return list(parts)


@pytest.fixture
def fastreid(monkeypatch):
    """Its release predates Python 3.10, compiles into its own folder, and looks for neighbours on a GPU."""
    monkeypatch.setattr(collections, "Mapping", collections.abc.Mapping, raising=False)
    from fastreid import config, evaluation
    from fastreid.utils import compute_dist

    monkeypatch.setattr(evaluation.ReidEvaluator, "_compile_dependencies", lambda _: None)
    on_cpu = functools.partial(compute_dist.compute_jaccard_distance, search_option=3)
    monkeypatch.setattr(compute_dist, "compute_jaccard_distance", lambda rows, k1, k2, **_: on_cpu(rows, k1, k2))

    def settings(**changes):
        cfg = config.get_cfg()
        cfg.merge_from_list([each for key, value in changes.items() for each in (f"TEST.{key}", value)])
        return cfg

    return SimpleNamespace(settings=settings, Evaluator=evaluation.ReidEvaluator, run=evaluation.inference_on_dataset)


class Loader(list):
    dataset = range(400)


class Features(torch.nn.Module):
    def forward(self, inputs):
        return inputs["images"] / 4


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"AQE.ENABLED": True},
        {"AQE.ENABLED": True, "AQE.QE_TIME": 2, "AQE.QE_K": 3, "AQE.ALPHA": 1.0},
        {"RERANK.ENABLED": True},
        {"RERANK.ENABLED": True, "RERANK.K1": 7, "RERANK.K2": 1, "RERANK.LAMBDA": 0.6},
        {"RERANK.ENABLED": True, "RERANK.K1": 5, "RERANK.K2": 9, "AQE.ENABLED": True},
    ],
    ids=str,
)
def test_fast_reid(fastreid, metric, changes):
    cfg = fastreid.settings(METRIC=metric, **changes)
    loader = Loader(dict(zip(("images", "targets", "camids"), each, strict=True)) for each in batches())
    ours, theirs = (
        fastreid.run(Features(), loader, each(cfg, QUERIES)) for each in (ReidEvaluator, fastreid.Evaluator)
    )
    assert type(ours) is type(theirs) and list(ours) == list(theirs)
    assert ours == pytest.approx(theirs, abs=1e-3)
    assert 5 < ours["mAP"] < 95


def test_fast_reid_refusals(fastreid):
    with pytest.raises(fm.InputError, match=r"TEST\.ROC is not supported"):
        ReidEvaluator(fastreid.settings(**{"ROC.ENABLED": True}), 1)
    with pytest.raises(fm.InputError, match="'jaccard' is not supported"):
        ReidEvaluator(fastreid.settings(METRIC="jaccard"), 1)
    evaluator = ReidEvaluator(fastreid.settings(), 5)
    with pytest.raises(fm.InputError, match="do not go with their labels"):
        evaluator.process({"targets": [1, 2], "camids": [0]}, torch.ones(2, 4))
    evaluator.process({"targets": [1, 2], "camids": [0, 1]}, torch.ones(2, 4))
    with pytest.raises(fm.InputError, match="num_query is 5, but there are only 2 rows"):
        evaluator.evaluate()


RANKS = """
import torch, torch.distributed as dist
from fastmetrics.dropin.fastreid import ReidEvaluator

cfg, parts = torch.load("job.pt", weights_only=False)
def values(some):
    evaluator = ReidEvaluator(cfg, 70)
    for images, ids, cams in some:
        evaluator.process({"targets": ids, "camids": cams}, images)
    return evaluator.evaluate()

alone = values(parts)
dist.init_process_group("gloo")
assert values(parts[1:] if dist.get_rank() else parts[:1]) == ({} if dist.get_rank() else alone)
dist.destroy_process_group()
"""


def test_fast_reid_on_two_processes(tmp_path):
    off = SimpleNamespace(ENABLED=False)
    cfg = SimpleNamespace(TEST=SimpleNamespace(METRIC="cosine", ROC=off, AQE=off, RERANK=off))
    torch.save((cfg, batches()), tmp_path / "job.pt")
    (tmp_path / "ranks.py").write_text(RANKS)
    done = torchrun(2, "ranks.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr[-2000:]


@pytest.mark.parametrize("options", [{}, {"dist_metric": "cosine"}, {"normalize_feature": True}, {"rerank": True}])
def test_the_recipe_for_torchreid(options, capsys):
    from torchreid.reid.engine import Engine

    mixin = runpy.run_path(str(Path(__file__).parents[2] / "examples/torchreid_engine.py"))["WithoutMatrix"]
    loader = [dict(zip(("img", "pid", "camid"), each, strict=True)) for each in batches()]
    loaders = {"set": {"query": loader[:2], "gallery": loader[2:]}}
    data = SimpleNamespace(train_loader=None, test_loader=loaders, sources=["set"])

    def evaluate(kind):
        engine, logged = kind(data, use_gpu=False), []
        engine.model = torch.nn.Identity()
        engine.writer = SimpleNamespace(add_scalar=lambda _, value, epoch: logged.append(value))
        engine.test(**options)
        return logged

    ours = evaluate(type("Ours", (mixin, Engine), {}))
    assert ("distance matrix" in capsys.readouterr().out) == ("rerank" in options)
    assert len(ours) == 2 and ours == pytest.approx(evaluate(Engine), abs=1e-6)
