"""How much the service takes on."""

from dataclasses import dataclass

FILES_AT_ONCE = 2


@dataclass(frozen=True)
class Limits:
    body: int = 2_000_000
    """Bytes of JSON a request."""
    texts: int = 1000
    queue: int = 4000
    """Texts that are accepted and not yet answered."""
    file: int = 20_000_000
    """Bytes a spreadsheet."""
    rows: int = 100_000
    pause: float = 20
    """Seconds that a client may pause in sending or in reading."""

    @property
    def held(self) -> int:
        """Bytes of all the bodies that are arriving or waiting."""
        return 16 * self.body + FILES_AT_ONCE * self.file
