"""The ``fastmetrics`` command: flags in, one call, a table out.

It may import anything, and nothing imports it.
"""

import atexit
import gc
import sys

import typer

from fastmetrics.cli import commands, exits, launch, output, spelling
from fastmetrics.cli.compare import compare
from fastmetrics.cli.demo import demo
from fastmetrics.cli.warm import warm
from fastmetrics.core.errors import InputError
from fastmetrics.core.extras import NoGpuError, WrongKernelError

BAD_INPUT = (ValueError, TypeError, OSError, ImportError, MemoryError, NoGpuError, WrongKernelError)

COMMANDS = (
    demo,
    commands.reid,
    commands.verify,
    commands.recsys,
    commands.rprecision,
    commands.confusion,
    commands.segmentation,
    commands.classify,
    commands.topk,
    commands.roc,
    commands.fid,
    commands.generative,
    compare,
    commands.info,
    warm,
)


def make_app(wanted: str | None = None) -> typer.Typer:
    """With only the `wanted` command, if there is such a one: building the others takes a third of a short job."""
    app = typer.Typer(
        help="Fast, exact evaluation metrics. Each command prints a table, or JSON with --json.",
        callback=lambda: None,  # or a lone command would lose its name
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for command in [each for each in COMMANDS if each.name == wanted] or COMMANDS:
        function = command.build()
        app.command(command.name, short_help=(function.__doc__ or "").partition("\n")[0])(function)
    return app


def main(may_join_torchrun: bool = False) -> None:
    """Only ``python -m fastmetrics`` joins a ``torchrun``, so the script can be called from inside such a job."""
    atexit.register(gc.freeze)  # or Python spends a tenth of a short command collecting what the system frees anyway
    with exits.on_signals(), launch.process_group(may_join_torchrun):
        try:
            with launch.team().together(), output.saying_the_log():
                status = _run()
        except BAD_INPUT as error:
            if exits.status_for(error):
                raise
            status = 2
            message = f"{error.filename}: {error.strerror}" if getattr(error, "filename", None) else str(error)  # type: ignore[union-attr]
            if isinstance(error, InputError):
                message = spelling.in_a_shell(error.cause, error.choices)
            output.say(f"error: {' '.join(message.splitlines()) or type(error).__name__}")
    sys.exit(status)


def _run() -> int | str | None:
    try:
        make_app(*sys.argv[1:2])(prog_name="fastmetrics")
    except SystemExit as stop:
        if exits.status_for(stop):
            raise
        return stop.code
    return 0
