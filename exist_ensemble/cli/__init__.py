"""The command line: arguments in, one call, text out."""

import os
import sys

from exist_ensemble.errors import ExistError, causes, is_out_of_memory


def main() -> None:
    try:
        try:
            from exist_ensemble.cli.app import run  # here, where Ctrl-C is caught

            run()
        finally:
            sys.stdout.flush()
    except BaseException as error:
        # A library that is interrupted while it is imported may report that as another error.
        if any(isinstance(each, KeyboardInterrupt) for each in causes(error)):
            _exit("Interrupted.", 130)
        if isinstance(error, ExistError):
            _exit(f"Error: {error}")
        if isinstance(error, OSError):
            if sys.stdout is sys.__stdout__:  # or Python would try its unwritten text again
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            _exit(f"Error: {error.filename or 'Cannot write'}: {error.strerror or error}.")
        if isinstance(error, Exception) and is_out_of_memory(error):
            _exit("Error: There is too little memory. Close other programs.")
        raise


def _exit(message: str, status: int = 2) -> None:
    print(message, file=sys.stderr)
    sys.exit(status)
