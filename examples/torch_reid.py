"""Train a tiny Re-ID model in a plain torch loop, and ask whether each epoch really helped."""

import torch
from torch.utils.data import DataLoader, TensorDataset

import fastmetrics as fm

SIGNAL, NOISE = 16, 48


def people(count: int, shots: int = 12) -> TensorDataset:
    """Each sample is an "image", its person, its camera, and whether it is a query. Most of an image is noise."""
    ids = torch.arange(count).repeat_interleave(shots)
    looks = torch.randn(count, SIGNAL)[ids] + 0.6 * torch.randn(len(ids), SIGNAL)
    images = torch.cat([looks, 1.5 * torch.randn(len(ids), NOISE)], 1)
    return TensorDataset(images, ids, torch.randint(4, ids.shape), torch.arange(len(ids)) % shots < 3)


@torch.no_grad()
def evaluate(model: torch.nn.Module, loader: DataLoader) -> fm.reid.ReidResult:
    accumulator = fm.reid.Accumulator()
    for images, ids, cams, is_query in loader:
        accumulator.update(model(images), ids, cams, is_query=is_query)
    return accumulator.compute()


torch.manual_seed(0)
training, validation = DataLoader(people(300), 64, shuffle=True), DataLoader(people(200), 256)
model, head = torch.nn.Linear(SIGNAL + NOISE, 32), torch.nn.Linear(32, 300)
optimiser = torch.optim.Adam([*model.parameters(), *head.parameters()], 0.01)

results = {"untrained": evaluate(model, validation)}
for epoch in (1, 2):
    for images, ids, _, _ in training:
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(head(model(images)), ids).backward()
        optimiser.step()
    results[f"epoch {epoch}"] = result = evaluate(model, validation)
    low, high = result.interval("map")
    print(f"epoch {epoch}: mAP {result.map:.3f}, 95% interval {low:.3f} to {high:.3f}")

print(fm.compare_models(results, metrics=["map", "rank-1", "rank-5"]).to_markdown())
