"""The generative metrics of one set of files or several, such as the checkpoints of a training run."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, TypedDict, Unpack

from fastmetrics import plots
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import LOG, note
from fastmetrics.core.options import BaseOptions, Option, PathLike
from fastmetrics.fid.distance import STANDARD_WEIGHTS
from fastmetrics.generative.encoding import SetEncoder
from fastmetrics.generative.evaluation import FeaturesOrStats, evaluate
from fastmetrics.generative.features import Features
from fastmetrics.generative.options import EncoderOptions, ImageKeywords, Options
from fastmetrics.generative.result import Checkpoints
from fastmetrics.plots.outputs import check_outputs, writing_beside


class OwnKeywords(TypedDict, total=False):
    save_features: Annotated[PathLike | None, Option(None, "Write the features of each set of images to this folder.")]
    plot: Annotated[PathLike | None, Option(None, "Draw each metric against the generated sets to this file.")]


class FileKeywords(ImageKeywords, OwnKeywords, total=False): ...


class FileOptions(BaseOptions):
    KEYWORDS = OwnKeywords


@documented()
def from_checkpoints(
    real: PathLike, generated: PathLike | Sequence[PathLike], **keywords: Unpack[FileKeywords]
) -> Checkpoints:
    """As `from_images`, for one generated set or several. This is ``fastmetrics generative``.

    The real set is encoded once, and its own work is done once.

    Parameters
    ----------
    real : path
        A folder, a .zip or an .npz of images, or a file of their features.
    generated : path or list of path
        The same for each generated set.

    Returns
    -------
    Checkpoints
        A dict with a `GenerativeResult` by the path of each generated set.

    Examples
    --------
    >>> real = np.random.default_rng(0).normal(size=(100, 4))
    >>> for name, features in {"real": real, "early": real + 2, "late": real + 1}.items():
    ...     np.save(name, features)
    >>> steps = fm.generative.from_checkpoints("real.npy", ["early.npy", "late.npy"], metrics="fid")
    >>> [round(result.fid) for result in steps.values()]
    [16, 4]
    """
    files, rest = FileOptions.from_keywords(keywords)
    networks, rest = EncoderOptions.from_keywords(rest)
    options, execution = Options.from_keywords(rest)
    paths = list(map(Path, [real, generated] if isinstance(generated, str | os.PathLike) else [real, *generated]))
    if len(set(paths[1:])) < max(len(paths[1:]), 1):
        raise InputError("a generated set is given twice" if paths[1:] else "give at least one generated set")
    team = networks.team
    check_outputs(inputs=paths, pictures=[files.plot], team=team)
    reader = SetEncoder(networks, execution)
    sets = reader.open_all([(str(path), path) for path in paths], options)
    of_images = [Path(each.name) for each in sets if each.has_images]
    unsaved = _feature_files(files.save_features, of_images) if team.is_main else {}

    def read(number: int) -> FeaturesOrStats:
        side = reader.read(sets[number])
        if isinstance(side, Features) and (file := unsaved.pop(paths[number], None)):
            side.save(file)
            LOG.info("saved the features of %s to %s", paths[number], file)
        return side

    real_side = read(0)
    results = Checkpoints()
    for number, path in enumerate(paths[1:], 1):
        results[str(path)] = team.from_main(partial(evaluate, real_side, read(number), options, execution))
    if team.is_main:
        _note_what_is_unusual(results, options)
    if team.is_main and files.plot:
        with writing_beside(results):
            plots.save(plots.checkpoints(results), files.plot)
    return results


def _feature_files(folder: Path | None, paths: list[Path]) -> dict[Path, Path]:
    """Named after their sets, with as many of the folders above those as tell them apart."""
    if folder is None:
        return {}
    parts = {path: path.resolve().parts[1:] for path in paths}
    for depth in range(1, max(map(len, parts.values()), default=0) + 1):
        names = {path: "-".join(own[-depth:]) for path, own in parts.items()}
        files = {path: folder / f"{name if path.is_dir() else Path(name).stem}.npz" for path, name in names.items()}
        if len(set(files.values())) == len(files):
            break
    else:
        files = {path: folder / f"{number}.npz" for number, path in enumerate(parts)}
    folder.mkdir(parents=True, exist_ok=True)
    if taken := [file for file in files.values() if file.exists()]:
        raise InputError(f"{taken[0]} exists; `save_features` never replaces a file. To use it, give it as the set")
    return files


def _note_what_is_unusual(results: Checkpoints, chosen: Options) -> None:
    settings = [result.settings for result in results.values()]
    if settings[0]["encoder"] == "inception" and settings[0]["weights"] != STANDARD_WEIGHTS:
        note("these are not the standard Inception weights, so the values are not those of other tools")
    if len({each["generated_samples"] for each in settings}) > 1:
        note("the generated sets differ in size, and FID, recall and coverage depend on that")
    least = min(each["kid_subset_size"] or chosen.kid_subset_size for each in settings)
    if "kid" in chosen.metrics and least < chosen.kid_subset_size:
        note(f"KID's subsets have only {least:,} samples, which is all that a set has")
