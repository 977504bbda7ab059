"""The command line: arguments in, one call, text out."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from exist_ensemble.errors import ExistError, Option, causes, is_out_of_memory


class _Signalled(KeyboardInterrupt):
    """Its argument is the signal's number."""


def main() -> None:
    try:
        try:
            with _unwinding_on_signals():
                from exist_ensemble.cli.app import run  # here, where Ctrl-C is caught

                run()
        finally:
            sys.stdout.flush()
    except BaseException as error:
        # A library that is interrupted while it is imported may report that as another error.
        for stop in (each for each in causes(error) if isinstance(each, KeyboardInterrupt)):
            _exit("Interrupted.", 128 + (stop.args[0] if isinstance(stop, _Signalled) else 2))
        if isinstance(error, ExistError):
            _exit(f"Error: {error.worded(Option.as_flag)}")
        if isinstance(error, OSError):
            if sys.stdout is sys.__stdout__:  # or Python would try its unwritten text again
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            _exit(f"Error: {error.filename or 'Cannot write'}: {error.strerror or error}.")
        if isinstance(error, Exception) and is_out_of_memory(error):
            _exit("Error: There is too little memory. Close other programs.")
        raise


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """A kill or a closed terminal acts as Ctrl-C does, so that no draft or copy of posts stays."""

    def stop(number: int, _: object) -> None:
        # `timeout` sends its signal twice, and the second must not cut the clearing up short.
        if not any(isinstance(each, _Signalled) for each in causes(sys.exception())):
            raise _Signalled(number)

    numbers = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    numbers = [each for each in numbers if signal.getsignal(each) is signal.SIG_DFL]  # not nohup's
    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _exit(message: str, status: int = 2) -> None:
    print(message, file=sys.stderr)
    sys.exit(status)
