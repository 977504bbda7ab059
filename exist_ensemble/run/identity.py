"""What a run's answers depend on, so that stored ones are reused only when they would be equal."""

from importlib.metadata import version
from pathlib import Path

from exist_ensemble.data.files.shards import files_of
from exist_ensemble.data.posts import content_hash
from exist_ensemble.errors import accessing
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.run.member_files import FileRecord


def run_digest(run: Path, manifest: Manifest) -> str:
    """The same for a copy on another machine. It reads only files that have no checksum."""
    entries = ((entry.path, *each) for entry in manifest.members for each in entry.files.items())
    files = [run / folder / name for folder, name, record in entries if not record]
    for name in (n for group in manifest.groups.values() for n in group.recipe.extra.descriptions):
        files += files_of(Path(name).expanduser())
    with accessing(run, "read"):
        sums = [FileRecord.of(file).xxh3_128 for file in files if file.is_file()]
    return content_hash(version("exist-ensemble"), manifest.model_dump_json(), sums)
