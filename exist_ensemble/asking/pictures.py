"""Each meme's picture. A table's paths can send nothing but the pictures in one folder."""

from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path, PureWindowsPath

from PIL import Image

from exist_ensemble.asking.replies import UnansweredError
from exist_ensemble.data.files.cells import as_cell
from exist_ensemble.data.files.columns import plain
from exist_ensemble.data.posts import Post
from exist_ensemble.errors import ExistError, Option, listed

_COLUMN, _NO_PICTURE = "path_memes", "no picture"
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF")
_MOST_MEGABYTES = 20


@dataclass(frozen=True)
class Pictures:
    folder: Path

    def check(self, posts: Sequence[Post], file: Path) -> None:
        if not (first := next(filter(None, map(_named, posts)), "")):
            raise ExistError(
                f"{file} names no pictures.", f"Give each meme's path in a column {_COLUMN!r}."
            )
        if not any(map(self._path, posts)):
            raise ExistError(
                f"None of the pictures, such as {listed([first])}, is within {self.folder}.",
                option=Option("say where they are", "pictures", "DIR"),
            )

    def data_url(self, post: Post) -> str:
        name = listed([_named(post)])
        if not (path := self._path(post)):
            raise UnansweredError(f"{_NO_PICTURE}: {name} is not in the pictures' folder")
        try:
            if path.stat().st_size > _MOST_MEGABYTES * 10**6:
                raise UnansweredError(f"{_NO_PICTURE}: {name} is over {_MOST_MEGABYTES} MB")
            content = path.read_bytes()
            with Image.open(BytesIO(content), formats=_FORMATS) as image:  # a suffix can be wrong
                kind = image.format if image.format in _FORMATS else "JPEG"  # a camera's is MPO
        except (OSError, Image.DecompressionBombError) as error:
            fault = f"{name} cannot be read as one of {', '.join(_FORMATS)}"
            raise UnansweredError(f"{_NO_PICTURE}: {fault}") from error
        return f"data:image/{kind.lower()};base64,{b64encode(content).decode()}"

    def _path(self, post: Post) -> Path | None:
        """By its path from the folder, or else by its name there."""
        named = PureWindowsPath(_named(post))  # which takes either slash
        for path in (self.folder / named.as_posix(), self.folder / named.name):
            with suppress(OSError, ValueError):
                if path.is_file() and path.resolve().is_relative_to(self.folder.resolve()):
                    return path
        return None


def _named(post: Post) -> str:
    cells = (value for header, value in post.given.items() if plain(header) == _COLUMN)
    return as_cell(next(cells, "")).strip()
