"""Checkpoints, devices and batches."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch

from fastmetrics.core.errors import InputError
from fastmetrics.core.extras import require
from fastmetrics.io import storage

CPU_BATCH = 8
"""Activations of this many images stay in cache. It is fixed, since another size can change a feature's last bits."""
GPU_BATCH = 50
AUTOCAST_DEVICES = "cpu", "cuda", "mps", "xpu"


def load_checkpoint(path: Path) -> dict[str, Any]:
    """A flat state dict, without the ``module.`` of data-parallel training. Only tensors are ever unpickled."""
    if not path.is_file():
        raise InputError(f"there is no checkpoint at {path}")
    if path.suffix == ".safetensors":
        safetensors = require("safetensors.torch", "images", "Reading safetensors")
        with storage.reading(path, "a checkpoint", Exception):
            state = safetensors.load_file(path)
    else:
        state = storage.read_torch(path)
    if not isinstance(state, Mapping) or not all(isinstance(value, torch.Tensor) for value in state.values()):
        raise InputError(f"{path} is not a plain state dict of tensors")
    return {str(name).removeprefix("module."): tensor for name, tensor in state.items()}


def load_weights(network: Any, state: dict[str, Any], path: Path) -> None:
    """Every weight must be there, in its shape: an untrained layer gives numbers that look right."""
    wanted = {name: tensor for name, tensor in network.state_dict().items() if not name.endswith("num_batches_tracked")}
    for name, tensor in wanted.items():
        if name not in state:
            raise InputError(f"{path} is not a checkpoint of this network: it has no {name}")
        if state[name].shape != tensor.shape:
            raise InputError(
                f"{path} does not fit: its {name} is {tuple(state[name].shape)}, not {tuple(tensor.shape)}"
            )
    network.load_state_dict({name: state[name] for name in wanted}, strict=False)
    network.eval().requires_grad_(False)


def load_pretrained(kind: Any, name: str, title: str) -> Any:
    """A whole model of transformers, in float32 and ready to evaluate."""
    try:
        model, report = kind.from_pretrained(name, output_loading_info=True, weights_only=True)
    except Exception as error:  # transformers passes on the errors of each format's reader
        raise InputError(f"cannot load {name} as a {title} model: {error}") from error
    if untrained := sorted(map(str, [*report["missing_keys"], *report["mismatched_keys"]])):
        raise InputError(f"{name} is not a whole {title} checkpoint: {untrained[0]} is missing, or has a wrong shape")
    return model.float().eval()


def choose_device(device: str | None) -> Any:
    try:
        return torch.empty(0, device=device or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"cannot use the device {device!r}: {error}") from error


def run_in_batches(
    network: Callable[[Any], Any], inputs: Iterable[Any], device: Any, batch_size: int | None
) -> Iterator[Any]:
    """The network's output for batches of equal-shaped arrays. The last is padded, so that all run alike."""
    size = CPU_BATCH if device.type == "cpu" else batch_size or GPU_BATCH
    remaining = iter(inputs)
    while batch := list(itertools.islice(remaining, size)):
        padded = batch + [batch[0]] * (size - len(batch))
        with exact_inference():
            stacked = torch.stack([torch.as_tensor(each) for each in padded])
            outputs = network(stacked.to(device))[: len(batch)].cpu()
        yield outputs


@contextmanager
def exact_inference() -> Iterator[None]:
    """No gradients, and neither a caller's autocast nor TF32 or bfloat16 products, which move FID."""
    with torch.inference_mode(), _without_autocast(), _full_precision():
        yield


@contextmanager
def _without_autocast() -> Iterator[None]:
    with ExitStack() as restore:
        for kind in filter(torch.is_autocast_enabled, AUTOCAST_DEVICES):
            restore.callback(torch.set_autocast_enabled, kind, True)
            torch.set_autocast_enabled(kind, False)
        yield


@contextmanager
def _full_precision() -> Iterator[None]:
    """Only settings that do not follow their parent are touched, so that afterwards the others still do."""
    backends = torch.backends
    with ExitStack() as restore:

        def change(owner: Any, name: str, value: Any) -> None:
            if (before := getattr(owner, name)) != value:
                restore.callback(setattr, owner, name, before)
                setattr(owner, name, value)

        change(backends.cudnn, "benchmark", False)
        if hasattr(backends, "fp32_precision"):
            families = (backends.cudnn, backends.mkldnn)
            operations = [getattr(family, name) for family in families for name in ("conv", "rnn")]
            for owner in (backends, *families, *operations, backends.cuda.matmul, backends.mkldnn.matmul):
                change(owner, "fp32_precision", "ieee")
        else:  # before torch 2.9
            change(backends.cudnn, "allow_tf32", False)
            restore.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
        yield
