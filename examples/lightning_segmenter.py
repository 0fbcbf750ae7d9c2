"""Train a tiny segmenter with Lightning, and log its exact mean IoU.

python examples/lightning_segmenter.py        # one process
python examples/lightning_segmenter.py 2      # two, under DDP
"""

import sys

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

import fastmetrics as fm
from fastmetrics.dropin.torchmetrics import Metric

CLASSES = 3


def noisy_blocks(images: int) -> TensorDataset:
    """Each sample is an image, its mask and its number. The number lets the metric drop a sampler's padding."""
    masks = torch.randint(CLASSES, (images, 4, 4)).repeat_interleave(8, 1).repeat_interleave(8, 2)
    colours = torch.nn.functional.one_hot(masks, CLASSES).permute(0, 3, 1, 2)
    return TensorDataset(colours + torch.randn(colours.shape), masks, torch.arange(images))


class Segmenter(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.network = torch.nn.Conv2d(3, CLASSES, 5, padding=2)
        self.metric = Metric(fm.confusion.Accumulator(CLASSES), prefix="val/")

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        images, masks, _ = batch
        return torch.nn.functional.cross_entropy(self.network(images), masks)

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        images, masks, numbers = batch
        self.metric.update(scores=self.network(images), target=masks, indices=numbers)

    def on_validation_epoch_end(self) -> None:
        self.log_dict(self.metric.compute())
        self.metric.reset()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), 0.02)


if __name__ == "__main__":
    torch.manual_seed(0)
    devices = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    trainer = lightning.Trainer(
        accelerator="cpu", devices=devices, max_epochs=2, logger=False, enable_checkpointing=False
    )
    trainer.fit(Segmenter(), DataLoader(noisy_blocks(128), 8), DataLoader(noisy_blocks(37), 8))
    trainer.print(f"mean IoU {trainer.callback_metrics['val/mean_iou']:.4f}")
