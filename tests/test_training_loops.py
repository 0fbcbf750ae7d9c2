"""The torchmetrics wrapper, alone and in a real Lightning `Trainer`; and the examples."""

import io
import json
import runpy
import sys
from pathlib import Path

import lightning
import numpy as np
import pytest
import torch
import torchmetrics
from torch.utils.data import DataLoader, TensorDataset

import fastmetrics as fm
from fastmetrics.dropin.torchmetrics import Metric
from tests.test_distributed import ROOT, torchrun

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
COUNT = 37
SCORES = torch.from_numpy(np.random.default_rng(0).integers(1, 4, (COUNT, 3)).astype(np.float32))  # so many tie
TARGET = (torch.arange(COUNT) >= 20) + (torch.arange(COUNT) >= 30).long()  # the first batches have one class
MASKS = torch.from_numpy(np.random.default_rng(0).integers(0, 3, (2, COUNT, 6, 6)))
WANTED = {
    "hd95": fm.segmentation.from_masks(target=list(MASKS[0]), pred=list(MASKS[1])).hd95,
    "iou": fm.confusion.from_scores(SCORES, TARGET).mean_iou,
    "val/auc": fm.roc.from_scores(SCORES, TARGET, softmax=True).auc,
    "val/accuracy@1": fm.topk.from_scores(SCORES, TARGET).accuracy[1],
    "reid/map": fm.reid.leave_one_out(SCORES, TARGET).map,
}


class Model(lightning.LightningModule):
    def __init__(self, numbered=True):
        super().__init__()
        self.numbered = numbered
        self.weight = torch.nn.Parameter(torch.zeros(1))
        self.iou = Metric(fm.confusion.Accumulator(3), value="mean_iou", padded=numbered)
        self.hd95 = Metric(fm.segmentation.Accumulator(), value="hd95", padded=numbered)
        self.reid = Metric(fm.reid.Accumulator(), "reid/", padded=numbered)
        both = {"roc": fm.roc.Accumulator(softmax=True), "topk": fm.topk.Accumulator()}
        both = {name: Metric(accumulator, padded=numbered) for name, accumulator in both.items()}
        self.both = torchmetrics.MetricCollection(both, prefix="val/")

    def training_step(self, batch):
        return self.weight.sum()

    def validation_step(self, batch):
        scores, target, numbers = batch
        indices = numbers if self.numbered else None
        self.iou(scores, target, indices=indices)
        self.log("iou", self.iou)
        self.hd95.update(MASKS[1, numbers], MASKS[0, numbers], batched=True, indices=indices)
        self.log("hd95", self.hd95)
        self.both.update(scores, target, indices=indices)
        self.reid.update(scores, target, is_query=None, indices=indices)

    def on_validation_epoch_end(self):
        for metric in (self.both, self.reid):
            self.log_dict(metric.compute())
            metric.reset()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def fit(model, folder, devices=1, samples=COUNT, epochs=2, **keywords):
    loader = DataLoader(TensorDataset(SCORES[:samples], TARGET[:samples], torch.arange(samples)), 4)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(accelerator="cpu", devices=devices, max_epochs=epochs, default_root_dir=folder, **quiet)
    trainer.fit(model, loader, loader, **keywords)
    return {name: trainer.callback_metrics[name].item() for name in WANTED}


def test_a_trainer_passes_its_sanity_check_logs_the_values_and_resumes(tmp_path):
    with pytest.warns(UserWarning, match="sanity check.*only one class"):
        assert fit(Model(), tmp_path) == pytest.approx(WANTED)
    (checkpoint,) = tmp_path.glob("checkpoints/*")
    assert fit(Model(), tmp_path, epochs=3, ckpt_path=checkpoint) == pytest.approx(WANTED)


def test_a_real_epoch_hides_nothing(tmp_path):
    with pytest.raises(ValueError, match=r"only one class"):
        fit(Model(), tmp_path, samples=20)


def test_undefined_values_are_nan_or_an_error_as_asked():
    lenient, strict = (Metric(fm.roc.Accumulator(), value="auc", undefined=rule) for rule in ("nan", "error"))
    for _ in range(2):
        for metric in [lenient, strict] * 3:
            metric.update(torch.rand(4), torch.zeros(4, dtype=torch.long))
        with pytest.warns(UserWarning, match="only one class"):
            assert lenient.compute().isnan()
        with pytest.raises(fm.InputError, match="only one class"):
            strict.compute()


def test_two_processes_give_the_value_of_one_if_samples_are_numbered(tmp_path):
    done = torchrun(2, "-m", "tests.test_training_loops", tmp_path)
    assert done.returncode == 0, done.stderr[-3000:]
    for rank in "01":
        numbered, padded = json.loads((tmp_path / rank).read_text())
        assert numbered == pytest.approx(WANTED, abs=1e-7)
        assert all(abs(padded[name] - value) > 1e-4 for name, value in WANTED.items())


BATCHES = {
    "multilabel": (
        fm.confusion.MultilabelAccumulator(3),
        lambda rows: {"scores": SCORES[rows] / 3, "target": SCORES[rows].flip(1) > 1},
    ),
    "confusion": (fm.confusion.Accumulator(3), lambda rows: {"scores": SCORES[rows], "target": TARGET[rows]}),
    "lanes": (fm.lanes.Accumulator(), lambda rows: {"scores": SCORES[rows], "target": TARGET[rows]}),
    "topk": (fm.topk.Accumulator(), lambda rows: {"scores": SCORES[rows], "target": TARGET[rows]}),
    "roc": (fm.roc.Accumulator(softmax=False), lambda rows: {"scores": SCORES[rows], "target": TARGET[rows]}),
    "recsys": (fm.recsys.Accumulator(k=(1, 2), auc=True), lambda rows: {"scores": SCORES[rows], "test": TARGET[rows]}),
    "reid": (
        fm.reid.Accumulator(max_rank=7),
        lambda rows: {"embeddings": SCORES[rows], "ids": TARGET[rows], "is_query": rows % 3 == 0},
    ),
}


@pytest.mark.parametrize(("accumulator", "batch"), BATCHES.values(), ids=BATCHES)
def test_any_accumulator_through_a_checkpoint_and_a_move(accumulator, batch):
    rows = torch.arange(COUNT)
    whole = accumulator.blank()
    whole.update(**batch(rows))
    metric = Metric(accumulator)
    for part in rows[:30].split(10):
        metric.update(**batch(part), indices=part)
    assert not metric.state_dict()
    metric.persistent(True)
    torch.save(torch.nn.ModuleDict({"metric": metric.clone()}).state_dict(), stream := io.BytesIO())
    resumed = torch.nn.ModuleDict({"metric": Metric(accumulator)})
    resumed.load_state_dict(torch.load(io.BytesIO(stream.getvalue()), weights_only=True))
    last = rows[28:]  # two are repeats
    resumed.to("cpu", torch.float16)["metric"].update(**batch(last), indices=last)
    assert {name: each.item() for name, each in resumed["metric"].compute().items()} == whole.compute().flat()
    assert resumed["metric"].result().digest == whole.compute().digest


def test_queries_and_gallery_may_each_be_numbered_from_0():
    metric = Metric(fm.reid.Accumulator(), value="map")
    for is_query, rows in ((True, torch.arange(0, COUNT, 3)), (False, torch.arange(COUNT))):
        for numbers in torch.arange(len(rows) + 1).remainder(len(rows)).split(5):
            metric.update(SCORES[rows[numbers]], TARGET[rows[numbers]], is_query=is_query, indices=numbers)
    assert metric.compute() == fm.reid.from_embeddings(SCORES[::3], SCORES, TARGET[::3], TARGET).map


def test_numbers_that_start_again_in_each_batch_are_refused():
    metric = Metric(fm.topk.Accumulator())
    for _ in range(3):
        metric.update(SCORES, TARGET, indices=torch.arange(COUNT))
    with pytest.raises(ValueError, match="came twice"):
        metric.compute()


def test_a_fast_dev_run_with_one_class(tmp_path):
    loader = DataLoader(TensorDataset(SCORES, TARGET, torch.arange(COUNT)), 4)
    trainer = lightning.Trainer(accelerator="cpu", fast_dev_run=True, default_root_dir=tmp_path)
    trainer.fit(Model(), loader, loader)
    assert trainer.callback_metrics["val/auc"].isnan()


def test_a_collection_takes_torchmetrics_keywords():
    ours = {"iou": Metric(fm.confusion.Accumulator(3), value="mean_iou"), "topk": Metric(fm.topk.Accumulator(1))}
    collection = torchmetrics.MetricCollection(ours | {"theirs": torchmetrics.Accuracy("multiclass", num_classes=3)})
    collection.update(preds=SCORES, target=TARGET)
    found = collection.compute()
    assert found["iou"] == WANTED["iou"] and found["accuracy@1"] == pytest.approx(found["theirs"].item())


@pytest.mark.parametrize("numbered", [False, True])
def test_merge_state_adds_the_other_metrics_batches(numbered):
    halves = [Metric(fm.reid.Accumulator(ties="index"), value="map") for _ in range(2)]
    for metric, rows in zip(halves, torch.arange(COUNT).split(20), strict=True):
        for part in rows.split(7):
            metric.update(SCORES[part], TARGET[part], is_query=None, indices=part if numbered else None)
    alone = [metric.compute() for metric in halves]
    halves[0].merge_state(halves[1])
    assert halves[0].compute() == fm.reid.leave_one_out(SCORES, TARGET, ties="index").map
    assert halves[1].result().map == alone[1]
    with pytest.raises(TypeError, match="another fastmetrics Metric"):
        halves[0].merge_state({})


@pytest.mark.parametrize("keyword", ["dist_sync_fn", "dist_sync_on_step", "distributed_available_fn"])
def test_a_keyword_without_an_effect_is_refused(keyword):
    with pytest.raises(ValueError, match=f"{keyword} would have no effect"):
        Metric(fm.topk.Accumulator(), **{keyword: print})


def test_fid_against_real_statistics():
    real = fm.fid.Accumulator()
    real.update(SCORES)
    assert Metric(fm.fid.Accumulator(), value="value", reference=real.compute())(SCORES + 1).item() == pytest.approx(3)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [("lightning_segmenter", "mean IoU 0.8"), ("torch_reid", r"**\* |"), ("compare_recommenders", "}$^{*}$")],
)
def test_examples(monkeypatch, capsys, tmp_path, name, wanted):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert wanted in capsys.readouterr().out


if __name__ == "__main__":
    found = [fit(Model(numbered), sys.argv[1], devices=2) for numbered in (True, False)]
    with pytest.raises(ValueError, match=r"indices=.*padded=False"):
        Metric(fm.topk.Accumulator()).update(SCORES, TARGET)
    Path(sys.argv[1], str(torch.distributed.get_rank())).write_text(json.dumps(found))
