"""``fastmetrics fid``."""

from pathlib import Path
from typing import Annotated

import typer

from fastmetrics import fid
from fastmetrics.cli import launch, options, output
from fastmetrics.cli.options import file_option
from fastmetrics.core.errors import InputError
from fastmetrics.fid.images import ImageReader, Preset


def command(
    path1: Annotated[Path, typer.Argument(help="A folder of images, .npy features or .npz statistics.")],
    path2: Annotated[Path, typer.Argument(help="Likewise; with --save-stats, the file to write.")],
    save_stats: Annotated[bool, typer.Option("--save-stats", help="Write PATH1's statistics to PATH2.")] = False,
    preset: Annotated[
        Preset | None, typer.Option(help="Whose resizing to follow. Default: that of the statistics, else pytorch-fid.")
    ] = None,
    dims: Annotated[int, typer.Option(help="The layer to take features from: 64, 192, 768 or 2048.")] = 2048,
    weights: Annotated[Path | None, file_option("Inception weights, instead of downloading the standard ones.")] = None,
    batch_size: options.BatchSize = None,
    num_workers: Annotated[int | None, file_option("pytorch-fid's name for --threads.", metavar="N")] = None,
    device: options.Device = None,
    as_json: options.Json = False,
    backend: options.BackendFlag = None,
    threads: options.Threads = None,
    memory_limit: options.MemoryLimit = None,
    progress: options.Progress = True,
) -> None:
    """The Fréchet Inception Distance. Folders of images need the 'images' extra.

    \b
    Examples:
      fastmetrics fid real_images generated_images
      fastmetrics fid real_images real.npz --save-stats
      fastmetrics fid real.npz generated_images --batch-size 100
    """
    if threads is None and num_workers is not None:
        threads = max(num_workers, 1)
    execution = options.execution(backend, threads, memory_limit, progress)
    reader = ImageReader(preset, dims, weights, None, batch_size, device, execution, launch.team())
    if save_stats:
        if launch.team().is_main and path2.exists():
            raise InputError(f"{path2} exists; --save-stats never replaces a file")
        options.check_outputs([], [path2], [])
    stats = reader.stats_of_each(path1, *([] if save_stats else [path2]))
    launch.leave_to_main()
    if save_stats:
        stats[0].save(path2)
        output.note(f"saved the statistics of {len(stats[0].mean):,} features to {path2}")
        return
    result = fid.from_stats(*stats, **execution)
    if result.standard is False:
        output.note("these are not the 2,048 features of the standard weights, so this is not standard FID")
    if as_json:
        output.print_json(result)
    else:
        for title, value in output.titled(result).items():
            print(f"{title}:  {value}")  # as pytorch-fid has it, for scripts that read that line
        output.print_values({"mean term": result.mean_term, "covariance term": result.covariance_term})
