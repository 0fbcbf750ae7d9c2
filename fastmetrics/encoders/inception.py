"""The FID Inception network and its weights."""

import http.client
import shutil
import urllib.request
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch

from fastmetrics.encoders import resizing, runtime
from fastmetrics.encoders.trunk import Trunk
from fastmetrics.io import storage
from fastmetrics.io.images import Rgb
from fastmetrics.io.storage import sha256

URL = "https://github.com/mseitzer/pytorch-fid/releases/download/fid_weights/pt_inception-2015-12-05-6726825d.pth"
TIMEOUT_SECONDS = 30


class FidInception:
    def __init__(self, weights: Path, dims: int, preset: str, device: str | None) -> None:
        self._preset = preset
        self._device = runtime.choose_device(device)
        self._trunk = Trunk(runtime.load_checkpoint(weights), weights, dims, fid_pools=True).to(self._device)
        self.width = dims
        self.weights_hash = sha256(weights)

    def prepare_image(self, image: Rgb) -> Any:
        return resizing.prepare(image, self._preset)

    def encode_images(self, prepared: Iterable[Any], batch_size: int | None) -> Iterator[Any]:
        return runtime.run_in_batches(self._trunk, prepared, self._device, batch_size)


def standard_weights(expected_hash: str) -> Path:
    """The file in torch's cache, where pytorch-fid keeps it too; it is downloaded if it is not there."""
    path = Path(torch.hub.get_dir(), "checkpoints", URL.rpartition("/")[2])
    if path.exists() and sha256(path) == expected_hash:
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with urllib.request.urlopen(URL, timeout=TIMEOUT_SECONDS) as response, storage.whole_file(path) as stream:
            shutil.copyfileobj(response, stream)
            stream.flush()
            if sha256(Path(stream.name)) != expected_hash:
                raise OSError(f"the download does not have the SHA-256 {expected_hash}")
    except (OSError, http.client.HTTPException) as error:
        raise OSError(
            f"could not get the FID Inception weights ({error}). Fetch {URL} on a machine with a network, "
            "and give that file as the weights option"
        ) from error
    return path
