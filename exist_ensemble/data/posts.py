"""The posts of an input file."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from exist_ensemble.data.files.announcing import log_layout
from exist_ensemble.data.files.columns import AS_FOUND, ReadOptions
from exist_ensemble.data.files.records import Record, Table
from exist_ensemble.data.files.rows import POST_COLUMNS
from exist_ensemble.data.files.table import Source, open_table, path_of
from exist_ensemble.data.labels.columns import spelled
from exist_ensemble.data.text.language import language_code
from exist_ensemble.reading import InputFile
from exist_ensemble.tasks import DECLARED, ENSEMBLE, TASKS

UNANSWERED = "unanswered"
"""The column of an output that says why a row has no answer."""

_SAMPLE = Path(__file__).with_name("sample")
SAMPLES = {ENSEMBLE: _SAMPLE} | {name: _SAMPLE / name for name in DECLARED}
"""Each group's folder with a `train.tsv` and a `test.tsv`."""
SAMPLE_NOTICE = (
    "Using the bundled sample. It is model-written and model-labelled, so its scores say nothing "
    "about real posts."
)


@dataclass(frozen=True)
class Post:
    id: str
    text: str
    language: str
    """Empty where the input does not say."""
    origin: str
    """Where the post stands in the input, for messages."""
    test_case: str = ""
    given: Mapping[str, object] = field(default_factory=dict)
    """Its whole row, under the file's own headers."""
    fault: str = ""
    """Why it can have no answer."""
    has_id: bool = False
    """Whether `id` is its own, and not only its place."""


def plain_id(id_: str) -> str:
    """An id that has shared an array with fractions comes back as `120001.0`."""
    return id_.removesuffix(".0")


def sample_test(tasks: Collection[str]) -> Path:
    """The bundled test posts that suit a run with these tasks."""
    return next((own for name, own in SAMPLES.items() if {name} == {*tasks}), _SAMPLE) / "test.tsv"


def open_input(
    source: Source | InputFile,
    tasks: Collection[str] = TASKS,
    reading: ReadOptions = AS_FOUND,
    watch: Callable[[Record], object] | None = None,
) -> Table:
    """A table of posts whose rows stay on disk. `watch` sees each row once, as it is checked."""
    table = open_table(source, (*POST_COLUMNS, *tasks), reading)
    table.require("text")
    is_arriving = isinstance(source, InputFile) and source.is_arriving
    return table.checked(watch) if watch or (table.may_be_numbered and not is_arriving) else table


def read_input(
    source: Source, tasks: Collection[str] = TASKS, reading: ReadOptions = AS_FOUND
) -> Table:
    table = open_input(source, tasks, reading)
    table = replace(table, records=list(table.records))
    if (path := path_of(source)) and not path.is_relative_to(_SAMPLE.parents[1]):
        log_layout(table)
    return table


def posts_of(table: Table) -> list[Post]:
    table.count_rows()
    return list(stream_posts(table))


def stream_posts(table: Table) -> Iterator[Post]:
    for id_, record in table.identified():
        yield Post(
            id=id_,
            text=record.cells["text"],
            language=language_code(record.cells["language"]),
            origin=record.origin,
            test_case=record.cells["test_case"].strip(),
            given=record.given,
            fault=record.fault and f"{record.origin}: {record.fault}",
            has_id="id" in table.columns,
        )


def training_hash(table: Table) -> str:
    """SHA-256 of the cells that training reads, so that saving the file anew changes nothing."""
    digest = hashlib.sha256()
    for record in table.records:
        language = language_code(record.cells.get("language", ""))
        # Named one by one: a task added later must not change the hash that saved runs hold.
        labels = [spelled(record, "task1"), spelled(record, "task2")]
        digest.update(json.dumps([record.cells["text"], language, *labels]).encode())
    return digest.hexdigest()


def content_hash(*values: object) -> str:
    """SHA-256 of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()
