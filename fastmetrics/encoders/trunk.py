"""torchvision's Inception 3 up to a spatial mean, rearranged for inference.

Batch norms are folded into their convolutions and channels lie last. The FID network differs from torchvision's only
in its pool branches, so its weights load into the wrong one without complaint.
"""

from pathlib import Path
from typing import Any

import torch
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from fastmetrics.core.extras import require
from fastmetrics.encoders.runtime import load_weights

LAST_LAYER = {64: "maxpool1", 192: "maxpool2", 768: "Mixed_6e", 2048: "Mixed_7c"}
SIDE = 299


class Trunk(torch.nn.Module):
    """N x 3 x 299 x 299 in -1..1 -> N x `dims`."""

    def __init__(self, state: dict[str, Any], path: Path, dims: int, *, fid_pools: bool) -> None:
        super().__init__()
        models = require("torchvision.models", "images", "The Inception network")
        with torch.random.fork_rng(devices=[]):  # making layers draws from the caller's generator
            children = dict(models.Inception3(aux_logits=False, init_weights=False).named_children())
        names = list(children)[: list(children).index(LAST_LAYER[dims]) + 1]
        named = torch.nn.ModuleDict({name: children[name] for name in names})
        load_weights(named.float(), state, path)
        layers = (
            _Mixed(layer, name, fid_pools) if name.startswith("Mixed") else _fused(layer)
            for name, layer in named.items()
        )
        self.layers = torch.nn.Sequential(*layers).to(memory_format=torch.channels_last)

    def forward(self, images: Any) -> Any:
        return self.layers(images.contiguous(memory_format=torch.channels_last)).mean((2, 3))


def _fused(layer: Any) -> Any:
    if not hasattr(layer, "bn"):
        return layer
    return torch.nn.Sequential(fuse_conv_bn_eval(layer.conv, layer.bn), torch.nn.ReLU(inplace=True))


class _Mixed(torch.nn.Module):
    """Layers named ``branchX_1``, ``branchX_2`` form a chain, which may end in a fork, ``_3a`` and ``_3b``."""

    def __init__(self, block: Any, name: str, fid_pools: bool) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleDict({part: _fused(layer) for part, layer in block.named_children()})
        self.fid_pools = fid_pools
        self.max_pool = fid_pools and name == "Mixed_7c"

    def forward(self, features: Any) -> Any:
        chains: dict[str, Any] = {}
        ends: dict[str, list[Any]] = {}
        for part, layer in self.layers.items():
            branch = part.partition("_")[0]
            if part == "branch_pool":
                ends[branch] = [self._pooled(layer, features)]
            elif part.endswith("a"):  # a fork takes the place of its chain's end
                ends[branch] = [layer(chains[branch])]
            elif part.endswith("b"):
                ends[branch].append(layer(chains[branch]))
            else:
                chains[branch] = layer(chains.get(branch, features))
                ends[branch] = [chains[branch]]
        reduced = [] if "branch_pool" in self.layers else [functional.max_pool2d(features, 3, stride=2)]
        return torch.cat([end for branch in ends.values() for end in branch] + reduced, dim=1)

    def _pooled(self, layer: Any, features: Any) -> Any:
        if self.max_pool:
            return layer(functional.max_pool2d(features, 3, stride=1, padding=1))
        # Averaging commutes with a 1 x 1 convolution, after which there are far fewer channels to average.
        narrowed = functional.conv2d(features, layer[0].weight)
        averaged = functional.avg_pool2d(narrowed, 3, stride=1, padding=1, count_include_pad=not self.fid_pools)
        return averaged.add_(layer[0].bias[:, None, None]).relu_()
