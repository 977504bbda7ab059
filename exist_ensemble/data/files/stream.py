"""Standard input, whose lines can be read once, as they arrive."""

from collections.abc import Callable, Iterator
from io import BufferedIOBase, StringIO
from pathlib import Path

from exist_ensemble.reading import UTF_16_MARKS, InputFile, codec_of

_BLOCK_BYTES = 2**20


class Stream(InputFile):
    """Until `follow` is called it has only the lines that came first, which show its format."""

    is_arriving = True
    suffix = ".txt"

    def __init__(self, source: BufferedIOBase) -> None:
        super().__init__(Path("standard input"))
        self._before_waiting: Callable[[], None] | None = None
        self._blocks, self._first = self._read(source), ""
        for block in self._blocks:
            self._first += block
            if block.strip():
                break

    def follow(self, before_waiting: Callable[[], None]) -> None:
        """The next pass reads to the end, and calls back whenever it has used all that has come."""
        self._before_waiting = before_waiting

    def lines(self) -> Iterator[str]:
        yield from StringIO(self._first, newline="")
        if self._before_waiting:
            for block in self._blocks:
                yield from StringIO(block, newline="")

    def text(self) -> str:
        self._first += "".join(self._blocks)
        return super().text()

    def _read(self, source: BufferedIOBase) -> Iterator[str]:
        """Whole lines, as many as there are."""
        held = bytearray()
        while True:
            if self._before_waiting:
                self._before_waiting()
            held += (block := source.read1(_BLOCK_BYTES))
            if not block or (b"\n" in block and not held.startswith(UTF_16_MARKS)):
                end = held.rindex(b"\n") + 1 if block else len(held)
                whole, held = bytes(held[:end]), held[end:]
                yield whole.decode(codec_of(whole), "surrogateescape")
            if not block:
                return
