"""Standard input, whose lines can be read once, as they arrive."""

from collections.abc import Callable, Iterator
from io import BufferedIOBase
from pathlib import Path

from exist_ensemble.reading import InputFile


class Stream(InputFile):
    """Its head is the lines that came first."""

    is_arriving = True
    suffix = ".txt"

    def __init__(self, source: BufferedIOBase) -> None:
        super().__init__(Path("standard input"))
        self._unread = [source]
        self._before_waiting: Callable[[], None] = lambda: None

    def follow(self, before_waiting: Callable[[], None]) -> None:
        """Call back whenever all that has come is used."""
        self._before_waiting = before_waiting

    def blocks(self) -> Iterator[bytes]:
        source = self._unread.pop()
        while block := source.read1(2**20):
            yield block
            self._before_waiting()
