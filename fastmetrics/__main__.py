"""The way into the command. It imports nothing large until Ctrl-C has a meaning."""

import os
import signal

INTERRUPTED = 130


def main(may_join_torchrun: bool = False) -> None:
    # A compiled module would turn the exception into an ImportError, and there is nothing to clean up yet.
    is_usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_usual:
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    from fastmetrics import cli

    if is_usual:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    cli.main(may_join_torchrun)


if __name__ == "__main__":
    main(may_join_torchrun=True)
