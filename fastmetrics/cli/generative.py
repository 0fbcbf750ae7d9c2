"""``fastmetrics generative``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fastmetrics import plots
from fastmetrics.cli import launch, options, output
from fastmetrics.cli.options import file_option
from fastmetrics.core.errors import InputError
from fastmetrics.fid.distance import STANDARD_WEIGHTS
from fastmetrics.fid.images import Preset
from fastmetrics.generative import Features, GenerativeResult
from fastmetrics.generative.encoding import EncoderName, SetEncoder
from fastmetrics.generative.evaluation import FeaturesOrStats, evaluate
from fastmetrics.generative.options import ALL_METRICS, Options


def command(
    real: Annotated[Path, typer.Argument(help="A folder, a .zip or an .npz of images; or their features.")],
    generated: Annotated[list[Path], typer.Argument(help="Likewise: one set, or one for each checkpoint.")],
    encoder: Annotated[EncoderName, typer.Option(help="The network, for sets of images.")] = "inception",
    weights: Annotated[
        str | None, file_option("A file for Inception; a Hugging Face name or a folder for DINOv2.", metavar="NAME")
    ] = None,
    preset: Annotated[Preset | None, typer.Option(help="Inception's resizing. Default: pytorch-fid.")] = None,
    metrics: Annotated[str, typer.Option(help="prdc is precision, recall, density and coverage.")] = ",".join(
        ALL_METRICS
    ),
    k: Annotated[int, typer.Option("-k", "--k", help="A ball reaches a point's k-th nearest other.")] = 5,
    kid_subsets: Annotated[str, typer.Option(help="How many; 'none' takes all pairs.", metavar="N")] = "100",
    kid_subset_size: Annotated[int, typer.Option(help="Smaller sets use all that they have.")] = 1000,
    seed: Annotated[int, typer.Option(help="Of KID's subsets.")] = 0,
    save_features: Annotated[
        Path | None, file_option("Write the features of each set of images here.", metavar="DIR")
    ] = None,
    plot: Annotated[Path | None, file_option("Draw each metric against the generated sets.")] = None,
    batch_size: options.BatchSize = None,
    device: options.Device = None,
    as_json: options.Json = False,
    backend: options.BackendFlag = None,
    threads: options.Threads = None,
    memory_limit: options.MemoryLimit = None,
    progress: options.Progress = True,
) -> None:
    """FID, KID, precision, recall, density and coverage, with each image encoded once.

    \b
    Examples:
      fastmetrics generative real_images generated_images
      fastmetrics generative real.zip samples.npz --encoder dinov2 --save-features features
      fastmetrics generative features/real.npz step_100k step_200k --encoder dinov2 --plot steps.png
    """
    chosen = Options(metrics.lower().replace(",", " ").split(), k, _subsets(kid_subsets), kid_subset_size, seed)
    execution = options.execution(backend, threads, memory_limit, progress)
    if len(set(generated)) < len(generated):
        raise InputError("a generated set is given twice")
    paths = [real, *generated]
    options.check_outputs([*paths], [], [plot])
    team = launch.team()
    reader = SetEncoder(encoder, weights, preset, batch_size, device, execution, team)
    sets = reader.open_all([(str(path), path) for path in paths], chosen)
    files = _feature_files(save_features, [Path(each.name) for each in sets if each.has_images]) if team.is_main else {}

    def read(number: int) -> FeaturesOrStats:
        side = reader.read(sets[number])
        if isinstance(side, Features) and (file := files.pop(paths[number], None)):
            side.save(file)
            output.note(f"saved the features of {paths[number]} to {file}")
        return side

    real_side = read(0)
    results = {}
    for number, path in enumerate(generated, 1):
        side = read(number)
        if team.is_main:
            results[str(path)] = evaluate(real_side, side, chosen, execution)
    launch.leave_to_main()
    _note_what_is_unusual(results, chosen)

    def print_result() -> None:
        if not as_json:
            _print_table(results)
        elif len(results) == 1:
            output.print_json(*results.values())
        else:
            output.print_json({name: result.to_dict() for name, result in results.items()})

    with output.before_printing(print_result):
        if plot:
            plots.save(plots.checkpoints(results), plot)


def _subsets(text: str) -> int | None:
    if options.name_or_none(text) is not None and not text.isdecimal():
        raise InputError(f"--kid-subsets must be a number, or 'none' for all pairs, not {text!r}")
    return int(text) if text.isdecimal() else None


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
        raise InputError(f"{taken[0]} exists; --save-features never replaces a file. To use it, give it as the set")
    return files


def _note_what_is_unusual(results: dict[str, GenerativeResult], chosen: Options) -> None:
    settings = [result.settings for result in results.values()]
    if settings[0]["encoder"] == "inception" and settings[0]["weights"] != STANDARD_WEIGHTS:
        output.note("these are not the standard Inception weights, so the values are not those of other tools")
    if len({each["generated_samples"] for each in settings}) > 1:
        output.note("the generated sets differ in size, and FID, recall and coverage depend on that")
    least = min(each["kid_subset_size"] or chosen.kid_subset_size for each in settings)
    if "kid" in chosen.metrics and least < chosen.kid_subset_size:
        output.note(f"KID's subsets have only {least:,} samples, which is all that a set has")


def _print_table(results: dict[str, GenerativeResult]) -> None:
    rows = []
    for name, result in results.items():
        row: dict[str, Any] = {"set": name}
        for title, value in output.titled(result).items():
            row |= {title: value} | ({"KID std": result.kid_std} if title == "KID" else {})
        rows.append(row | {"real": result.real_samples or "?", "generated": result.generated_samples or "?"})
    output.print_table(list(rows[0]), [list(row.values()) for row in rows])
