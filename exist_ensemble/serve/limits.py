"""How much the service takes on."""

from dataclasses import dataclass, replace

from exist_ensemble.data.posts import Post

FILES_AT_ONCE = 2


@dataclass(frozen=True)
class Limits:
    body: int = 2_000_000
    """Bytes of JSON a request."""
    texts: int = 1000
    characters: int = 100_000
    """Of one post. It is read whole, and its turn at the model cannot be interrupted."""
    queue: int = 4000
    """Texts that are accepted and not yet answered."""
    file: int = 20_000_000
    """Bytes a file, as it is sent."""
    rows: int = 100_000
    seconds: float = 300
    """For a whole body to arrive, for a file to be checked, and for an answer to be taken."""
    pause: float = 20
    """Seconds that a client may take over its headers, or fall behind after them."""
    grace: float = 5
    """Seconds that a client may keep the service waiting once it has been told to stop."""

    @property
    def held(self) -> int:
        """Bytes of all the bodies that are arriving or waiting."""
        return 16 * self.body + FILES_AT_ONCE * self.file

    @property
    def unpacked(self) -> int:
        """Bytes of a workbook or a compressed file."""
        return 10 * self.file

    @property
    def memory(self) -> int:
        """Bytes for the process that reads a file and writes its answers."""
        return max(10**9, 50 * self.file)

    def bounded(self, post: Post) -> Post:
        if len(post.text) <= self.characters:
            return post
        fault = f"{post.origin}: its text has more than {self.characters:,} characters."
        return replace(post, text="", fault=fault)
