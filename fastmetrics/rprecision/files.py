"""R-precision from files of embeddings, or from images and their captions."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Unpack

import numpy as np

from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.extras import require
from fastmetrics.core.messages import note
from fastmetrics.core.options import BaseOptions, Option, PathLike
from fastmetrics.io import storage
from fastmetrics.pipeline.features import Pipeline
from fastmetrics.pipeline.options import NetworkKeywords
from fastmetrics.plots.outputs import check_outputs, writing_beside
from fastmetrics.rprecision import encoding
from fastmetrics.rprecision.embedded import Embedded
from fastmetrics.rprecision.options import Keywords, Options
from fastmetrics.rprecision.result import RPrecisionResult

if TYPE_CHECKING:
    from fastmetrics.rprecision.reading.captions import Captioned

DAMSM_FILES = "image_checkpoint", "text_checkpoint", "vocabulary"


class OwnKeywords(NetworkKeywords, total=False):
    true_text: Annotated[PathLike | None, Option(None, "With embeddings: a file with each image's row of the texts.")]
    groups: Annotated[PathLike | None, Option(None, "With embeddings: a file with each text's group.")]
    keys: Annotated[
        Mapping[str, str | None] | None, Option(None, "With embeddings: which array is images, texts or groups.")
    ]
    images: Annotated[PathLike | None, Option(None, "A folder of generated images, in place of embeddings.")]
    captions: Annotated[
        PathLike | None, Option(None, "A table, or a folder of text files. Default: the text files beside the images.")
    ]
    extra_captions: Annotated[
        PathLike | Sequence[PathLike] | None, Option(None, "More captions, which are only used as wrong ones.")
    ]
    columns: Annotated[
        Mapping[str, str | None] | None, Option(None, "Which column of the captions is image, caption or group.")
    ]
    encoder: Annotated[Literal["damsm", "clip"] | None, Option(None, "The networks that encode the `images`.")]
    model: Annotated[str, Option("openai/clip-vit-base-patch32", "For CLIP: a Hugging Face name or a folder.")]
    image_checkpoint: Annotated[PathLike | None, Option(None, "For DAMSM: the file image_encoder200.pth, or its like.")]
    text_checkpoint: Annotated[PathLike | None, Option(None, "For DAMSM: the file text_encoder200.pth, or its like.")]
    vocabulary: Annotated[PathLike | None, Option(None, "For DAMSM: the file captions.pickle.")]
    max_words: Annotated[
        int | None, Option(None, "For DAMSM: the words kept of a longer caption. Default: 25 for birds, 20 for COCO.")
    ]
    align_corners: Annotated[bool, Option(True, "For DAMSM: resize as DM-GAN does. DF-GAN does not align corners.")]
    save_embeddings: Annotated[PathLike | None, Option(None, "Write the embeddings to this .npz file, to use again.")]
    save_candidates: Annotated[PathLike | None, Option(None, "Write the draw to this .npy file: images x candidates.")]


class FileKeywords(OwnKeywords, Keywords, total=False): ...


class FileOptions(BaseOptions):
    KEYWORDS = OwnKeywords


@documented()
def from_files(
    embeddings: PathLike | None = None, texts: PathLike | None = None, **keywords: Unpack[FileKeywords]
) -> RPrecisionResult:
    """R-precision, its spread and its exact expectation, from files. This is ``fastmetrics rprecision``.

    Parameters
    ----------
    embeddings : path, optional
        One .npz file with the embeddings of the images and the texts, or an .npy file with those of the images.
    texts : path, optional
        An .npy file with the embeddings of the texts.

    Returns
    -------
    RPrecisionResult

    Examples
    --------
    >>> texts = np.random.default_rng(0).normal(size=(200, 16))
    >>> np.savez("embeddings.npz", images=texts, texts=texts)
    >>> fm.rprecision.from_files("embeddings.npz").score
    1.0
    """
    files, rest = FileOptions.from_keywords(keywords)
    options, execution = Options.from_keywords(rest)
    paths = [Path(path) for path in (embeddings, texts) if path is not None]
    inputs = [getattr(files, name) for name in ("captions", "true_text", "groups", *DAMSM_FILES)]
    check_outputs(
        inputs=[*paths, *inputs, *(files.extra_captions or [])], files=[files.save_embeddings, files.save_candidates]
    )
    if files.save_candidates and options.candidates is None:
        raise InputError("`save_candidates` needs a number of `candidates`")

    names = None
    if files.images and files.encoder and not paths and not files.changed("true_text", "groups"):
        captioned = _captioned(files, options)
        pipeline = Pipeline(files.batch_size, execution.get("threads"), execution.get("progress", False))
        embedded = encoding.encode(captioned, _networks(files), pipeline)
        names = np.array([Path(os.path.relpath(image, files.images)).as_posix() for image in captioned.images])
    elif paths and not files.changed("images", "captions", "extra_captions", "encoder"):
        embedded = _stored(paths, files)
    else:
        raise InputError("give embeddings (one .npz, or two .npy files), or else `images` and `encoder`")
    if files.save_embeddings:
        embedded.save(files.save_embeddings)

    result = replace(embedded.evaluate(**rest), sample_names=names)
    if files.save_candidates:
        with writing_beside(result), storage.whole_file(files.save_candidates) as stream:
            np.save(stream, embedded.drawn(candidates=options.candidates, seed=options.seed, replace=options.replace))
    return result


def _stored(paths: list[Path], files: FileOptions) -> Embedded:
    from fastmetrics.io import bundles, id_lists
    from fastmetrics.rprecision.reading.embedded import ROLES

    labels = {
        role: id_lists.read_labels(getattr(files, role), ROLES[role]) for role in files.changed("true_text", "groups")
    }
    if "true_text" in labels and labels["true_text"].dtype == object:
        labels["true_text"] = labels["true_text"].astype(np.float64)
    if len(paths) == 2:
        return Embedded(*map(bundles.read_only_array, paths), **labels)
    return replace(Embedded.load(paths[0], keys={**dict.fromkeys(labels), **(files.keys or {})}), **labels)


def _captioned(files: FileOptions, options: Options) -> "Captioned":
    """The images and captions, checked against the options before any is encoded."""
    from fastmetrics.rprecision.reading.captions import read_captioned

    extra = files.extra_captions or []
    captioned = read_captioned(files.images, files.captions, extra, options.candidates, files.columns or {})
    if captioned.unused:
        as_wrong_ones = Fix("to use them as wrong captions", extra_captions=...)
        note(f"the captions of {captioned.unused:,} names without an image are left out", as_wrong_ones)
    options.require(len(captioned.images))
    if not captioned.candidates:
        blanks = (np.empty((len(rows), 0)) for rows in (captioned.images, captioned.places))
        encoding.labelled(captioned, *blanks).pool().require(options.candidates, options.replace)
    return captioned


def _networks(files: FileOptions) -> encoding.Encoder:
    if files.encoder == "clip":
        require("transformers", "clip", "CLIP").logging.disable_progress_bar()
        from fastmetrics.encoders.clip import Clip

        return Clip(files.model, device=files.device)
    checkpoints = [getattr(files, name) for name in DAMSM_FILES]
    if not all(checkpoints):
        raise InputError("DAMSM needs `image_checkpoint`, `text_checkpoint` and `vocabulary`")
    from fastmetrics.encoders.damsm import Damsm

    return Damsm(*checkpoints, device=files.device, max_words=files.max_words, align_corners=files.align_corners)
