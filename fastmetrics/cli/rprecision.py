"""``fastmetrics rprecision``."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer

from fastmetrics.cli import launch, options, output
from fastmetrics.cli.options import file_option
from fastmetrics.core.errors import InputError
from fastmetrics.core.extras import require
from fastmetrics.io import storage
from fastmetrics.io.roles import Given
from fastmetrics.pipeline.features import Pipeline
from fastmetrics.rprecision import Embedded, encoding
from fastmetrics.rprecision.formulas import CaptionTies, Options


def command(
    files: Annotated[list[Path] | None, typer.Argument(help="Embeddings: one .npz, or IMAGES.npy TEXTS.npy.")] = None,
    images: Annotated[Path | None, file_option("A folder of generated images.", metavar="DIR")] = None,
    captions: Annotated[Path | None, file_option("A table, or a folder of text files.", metavar="PATH")] = None,
    extra_captions: Annotated[
        list[Path] | None, file_option("More wrong captions; repeatable.", metavar="PATH")
    ] = None,
    caption_columns: Annotated[
        list[str] | None, file_option("Of a table, as in caption=prompt,group=none.", metavar="ROLES")
    ] = None,
    keys: Annotated[list[str] | None, file_option("Of embeddings, as in groups=labels.", metavar="ROLES")] = None,
    encoder: Annotated[Literal["damsm", "clip"] | None, typer.Option(help="The networks for --images.")] = None,
    model: Annotated[str, typer.Option(help="CLIP: a Hugging Face name or a folder.")] = "openai/clip-vit-base-patch32",
    image_checkpoint: Annotated[Path | None, file_option("DAMSM: image_encoder*.pth.")] = None,
    text_checkpoint: Annotated[Path | None, file_option("DAMSM: text_encoder*.pth.")] = None,
    vocabulary: Annotated[Path | None, file_option("DAMSM: captions.pickle.")] = None,
    max_words: Annotated[
        int | None,
        file_option("DAMSM: words kept of a longer caption. Default: 25 for birds, 20 for COCO.", metavar="N"),
    ] = None,
    align_corners: Annotated[bool, typer.Option(help="DAMSM: resize as DM-GAN does, or as DF-GAN.")] = True,
    true_text: Annotated[Path | None, file_option("With embeddings: each image's row of texts.")] = None,
    groups: Annotated[Path | None, file_option("With embeddings: each text's group.")] = None,
    r: Annotated[int, typer.Option("-r", "--r", help="A hit is a place among the best r.")] = 1,
    candidates: Annotated[
        str, typer.Option(metavar="N", help="Captions to rank, the true one included, or 'all'.")
    ] = "100",
    seed: Annotated[int, typer.Option(help="Of the draw of wrong captions.")] = 0,
    folds: Annotated[int, typer.Option(help="The spread is over this many folds.")] = 10,
    ties: Annotated[CaptionTies, typer.Option(help="optimistic is the published scripts' rule.")] = "share",
    replace: Annotated[bool, typer.Option("--replace", help="Draw with replacement, as DM-GAN does.")] = False,
    save_embeddings: Annotated[
        Path | None, file_option("Keep the embeddings, as an .npz that this command reads.")
    ] = None,
    save_candidates: Annotated[Path | None, file_option("Keep the draw, as an images x candidates .npy.")] = None,
    batch_size: options.BatchSize = None,
    device: options.Device = None,
    as_json: options.Json = False,
    backend: options.BackendFlag = None,
    threads: options.Threads = None,
    memory_limit: options.MemoryLimit = None,
    progress: options.Progress = True,
) -> None:
    """R-precision for text-to-image models, with its spread and its exact expectation.

    \b
    Examples:
      fastmetrics rprecision embeddings.npz --seed 1
      fastmetrics rprecision --images generated --captions captions.csv --encoder clip
      fastmetrics rprecision --images generated --captions birds/text --encoder damsm \\
          --image-checkpoint image_encoder200.pth --text-checkpoint text_encoder200.pth \\
          --vocabulary captions.pickle
    """
    launch.leave_to_main()
    files = files or []
    extra = extra_captions or []
    checkpoints = [image_checkpoint, text_checkpoint, vocabulary]
    options.check_outputs(
        [*files, captions, *extra, *checkpoints, true_text, groups], [save_embeddings, save_candidates], []
    )
    if not candidates.isdecimal() and (candidates.lower() != "all" or save_candidates):
        raise InputError(f"--candidates must be a number, or 'all' without --save-candidates, not {candidates!r}")
    chosen = Options(int(candidates) if candidates.isdecimal() else None, r, folds, ties, replace, seed)
    execution = options.execution(backend, threads, memory_limit, progress)
    if images and encoder and not any((files, true_text, groups)):
        captioned = _captioned(
            images, captions, extra, chosen, options.roles_and_names(caption_columns, "--caption-columns")
        )
        networks = _networks(encoder, model, checkpoints, device, max_words=max_words, align_corners=align_corners)
        embedded = encoding.encode(captioned, networks, Pipeline(batch_size, threads, progress))
    elif len(files) in {1, 2} and not any((images, captions, extra, encoder)):
        label_files = {"true_text": true_text, "groups": groups}
        embedded = _stored(files, label_files, options.roles_and_names(keys, "--keys"))
    else:
        raise InputError("give embeddings (one .npz, or two .npy files), or else --images and --encoder")
    if save_embeddings:
        embedded.save(save_embeddings)
    result = embedded.evaluate(**dataclasses.asdict(chosen), **execution)

    def print_result() -> None:
        if as_json:
            output.print_json(result)
        else:
            counts = {"images": len(result.hits), "captions": len(embedded.texts), "tied": result.tied}
            output.print_values(output.titled(result) | {f"std over {folds} folds": result.std} | counts)

    with output.before_printing(print_result):
        if save_candidates:
            with storage.whole_file(save_candidates) as stream:
                np.save(stream, embedded.drawn(candidates=chosen.candidates, seed=seed, replace=replace))


def _stored(files: list[Path], label_files: dict[str, Path | None], keys: Given) -> Embedded:
    from fastmetrics.io import bundles, id_lists
    from fastmetrics.rprecision.reading import embedded

    labels = {role: id_lists.read_labels(path, embedded.ROLES[role]) for role, path in label_files.items() if path}
    if "true_text" in labels and labels["true_text"].dtype == object:
        labels["true_text"] = labels["true_text"].astype(np.float64)
    if len(files) == 2:
        return Embedded(*map(bundles.read_only_array, files), **labels)
    return dataclasses.replace(Embedded.load(files[0], keys={**dict.fromkeys(labels), **keys}), **labels)


def _captioned(images: Path, captions: Path | None, extra: list[Path], chosen: Options, columns: Given) -> Any:
    """The images and captions, checked against the options before any is encoded."""
    from fastmetrics.rprecision.reading.captions import read_captioned

    captioned = read_captioned(images, captions, extra, chosen.candidates, columns)
    if captioned.unused:
        output.note(f"the captions of {captioned.unused:,} names without an image are left out; see --extra-captions")
    chosen.require(len(captioned.images))
    if not captioned.candidates:
        blanks = (np.empty((len(rows), 0)) for rows in (captioned.images, captioned.places))
        encoding.labelled(captioned, *blanks).pool().require(chosen.candidates, chosen.replace)
    return captioned


def _networks(encoder: str, model: str, checkpoints: list[Any], device: str | None, **damsm: Any) -> encoding.Encoder:
    if encoder == "clip":
        require("transformers", "clip", "CLIP").logging.disable_progress_bar()
        from fastmetrics.encoders.clip import Clip

        return Clip(model, device=device)
    if not all(checkpoints):
        raise InputError("DAMSM needs --image-checkpoint, --text-checkpoint and --vocabulary")
    from fastmetrics.encoders.damsm import Damsm

    return Damsm(*checkpoints, device=device, **damsm)
