"""Seeded input, made on the card. The tiny sizes are made on the CPU, where they check the cases themselves."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch.nn.functional import normalize

from fastmetrics.cli import synthetic

Tensors = tuple[Any, ...]
VOID = 255


class Inputs:
    def __init__(self, is_tiny: bool) -> None:
        self._is_tiny = is_tiny
        self._device = "cpu" if is_tiny else "cuda"
        self._random = {"generator": torch.Generator(self._device).manual_seed(0), "device": self._device}

    def size(self, full: int, tiny: int) -> int:
        return tiny if self._is_tiny else full

    def normal(self, *shape: int) -> Any:
        return torch.randn(shape, **self._random)

    def whole(self, stop: int, *shape: int) -> Any:
        return torch.randint(stop, shape, **self._random)

    def clustered(self, noise: float, *id_sets: Any) -> Tensors:
        """As `synthetic.clustered_embeddings`."""
        centres = self.normal(max(int(ids.max()) for ids in id_sets) + 1, self.size(512, 32)) / noise
        centres[0] = 0
        return tuple(normalize(centres[ids] + self.normal(len(ids), centres.shape[1])) for ids in id_sets)

    def market(self, distractors: int = 0, noise: float = synthetic.TRAINED_NOISE) -> Tensors:
        """Queries, gallery, both sides' ids, and both sides' cameras."""
        query_ids, gallery_ids, query_cams, gallery_cams = synthetic.market_labels(np.random.default_rng(0)).values()
        queries = slice(self.size(3368, 40))
        padding = 0, self.size(distractors, 0)
        labels = query_ids[queries], np.pad(gallery_ids, padding), query_cams[queries], np.pad(gallery_cams, padding)
        on_device = [torch.from_numpy(each).to(self._device) for each in labels]
        return *self.clustered(noise, *on_device[:2]), *on_device

    def market_distances(self) -> Tensors:
        query, gallery, *labels = self.market()
        return 1 - query @ gallery.T, *labels

    def ten_classes(self) -> Tensors:
        sizes = self.size(3368, 40), self.size(15_913, 500)
        ids = [1 + self.whole(10, rows) for rows in sizes]
        return *self.clustered(3, *ids), *ids, *(self.whole(6, rows) for rows in sizes)

    def factors(self, users: int, items: int) -> Tensors:
        return self.normal(self.size(users, 30), 64), self.normal(self.size(items, 2000), 64)

    def interactions(self, users: int, items: int) -> Tensors:
        """Factors, and SciPy's test and train with 7 and 27 items a user. Each user leans towards one test item."""
        user_factors, item_factors = self.factors(users, items)
        users, items = len(user_factors), len(item_factors)
        step = items // 34
        chosen = torch.arange(34, device=self._device) * step + self.whole(step, users, 34)
        user_factors += 0.5 * item_factors[chosen[:, 0]]

        def as_sparse(lists: Any) -> Any:
            starts = np.arange(users + 1) * lists.shape[1]
            return sparse.csr_array((np.ones(lists.numel()), lists.cpu().numpy().ravel(), starts), (users, items))

        return user_factors, item_factors, as_sparse(chosen[:, :7]), as_sparse(chosen[:, 7:])

    def interaction_scores(self, users: int, items: int) -> Tensors:
        user_factors, item_factors, test, train = self.interactions(users, items)
        return user_factors @ item_factors.T, test, train

    def masks(self, images: int) -> Tensors:
        """uint8 regions of 100 pixels across, a twentieth of them void. The prediction's edges are 7 pixels off."""
        regions = self.whole(20, self.size(images, 2), 12, 22).to(torch.uint8)
        rows = torch.arange(self.size(1024, 8), device=self._device)[:, None]
        columns = torch.arange(2048, device=self._device)
        target, pred = (regions[:, (rows + shift) // 100, (columns + shift) // 100] for shift in (0, 7))
        return target.masked_fill(target == 19, VOID), pred % 19

    def mask_logits(self, images: int) -> Tensors:
        target, pred = self.masks(images)
        logits = self.normal(len(target), 19, *target.shape[1:])
        return target.long(), logits.scatter_(1, pred[:, None].long(), 5.0)

    def logits(self, samples: int, classes: int, *positions: int) -> Tensors:
        """With their labels, which are best about half of the time."""
        samples, classes = self.size(samples, 256), self.size(classes, 10)
        target = self.whole(classes, samples, *positions)
        lead = 3 + self.normal(samples, 1, *positions)
        return self.normal(samples, classes, *positions).scatter_(1, target[:, None], lead), target

    def probabilities(self, samples: int, classes: int) -> Tensors:
        logits, target = self.logits(samples, classes)
        return logits.softmax(1), target

    def labels(self, samples: int, classes: int) -> Tensors:
        logits, target = self.logits(samples, classes)
        return logits.argmax(1), target

    def binary(self, samples: int, *labels: int) -> Tensors:
        target = self.whole(2, self.size(samples, 500), *labels)
        return (self.normal(*target.shape) + target).sigmoid(), target

    def captions(self) -> Tensors:
        """Images, their texts, and 100 candidates for each, of which the first is the true one."""
        count = self.size(30_000, 200)
        texts = self.normal(count, 256)
        own = torch.arange(count, device=self._device)[:, None]
        wrong = (own + 1 + self.whole(count - 1, count, 99)) % count
        return 0.2 * texts + self.normal(count, 256), texts, torch.cat([own, wrong], 1)

    def features(self, samples: int) -> Tensors:
        """A real and a generated set, after a ReLU. Before it, the i-th direction has a variance of i^-1.2."""
        width = self.size(2048, 32)
        spreads = torch.arange(1, width + 1, device=self._device)[:, None] ** -0.6
        mixing = normalize(spreads * self.normal(width, width), dim=0)
        sets = (self.normal(self.size(samples, 100), width) @ mixing for _ in range(2))
        return tuple((spread * rows + 0.2).relu() for rows, spread in zip(sets, (0.4, 0.388), strict=True))

    def statistics(self) -> Tensors:
        return tuple(each for rows in self.features(10_000) for each in (rows.double().mean(0), rows.double().T.cov()))
