"""Labels that come as one file a task: the organisers' gold files, and submissions."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile, is_zipfile

from exist_ensemble.data.files.columns import AS_FOUND, ReadOptions
from exist_ensemble.data.files.delimited import open_fixed
from exist_ensemble.data.files.editions import named_task
from exist_ensemble.data.files.json_files import open_document
from exist_ensemble.data.files.records import Record, Table
from exist_ensemble.data.files.rows import table_of
from exist_ensemble.data.files.shards import tables_in
from exist_ensemble.data.files.table import Source, open_table, path_of
from exist_ensemble.errors import ExistError, Option, accessing, listed
from exist_ensemble.reading import InputFile, TextLines
from exist_ensemble.tasks import FINEGRAINED, TWEETS

SUBMITTED = re.compile(rf"(task[1-6]|{FINEGRAINED})_.+_(\d+)")
_GOLD = re.compile(r"(.*task[1-6].*gold.*|task[1-6]_.+_\d+)\.json", re.IGNORECASE)


def is_answer_files(path: Path) -> bool:
    """Not a folder or zip that holds only other tables."""
    with accessing(path, "read"):
        if path.suffix.lower() == ".zip" and is_zipfile(path):
            return any(map(_is_answer_file, _inside(path)))
        if path.is_dir():
            return any(map(_is_answer_file, _inside(path))) or not tables_in(path)[0]
    return bool(SUBMITTED.fullmatch(path.name))


def edition_of(source: Source) -> tuple[int | None, str]:
    """A year from 2023 on and a medium, as far as a file of posts or of golds shows them."""
    if not (path := path_of(source)):
        return None, ""
    if is_answer_files(path):
        with accessing(path, "read"):
            media = {named_task(file)[1] for file in _inside(path) if _is_answer_file(file)}
        return None, media.pop() if len(media) == 1 else ""
    if InputFile(path).suffix != ".json":
        return None, ""
    table = open_table(path, ())
    return table.edition, table.medium


def read_answer_files(
    path: Path, ids: Collection[str] | None = None, run_number: int | None = None, medium: str = ""
) -> dict[str, Table]:
    """Each task's table from one file, a folder that holds them at any depth, or its zip.

    A folder may hold the golds of several splits. Only the files with some of the `ids` are read.
    It may hold several media too, of which only this `medium` is read.
    """

    def chosen(paths: Iterable[Path]) -> list[Path]:
        files = [*filter(_is_answer_file, paths)]
        files = [p for p in files if (named_task(p)[1] or TWEETS) == medium] or files
        return sorted(p for p in files if not run_number or p.stem.endswith(f"_{run_number}"))

    if path.suffix.lower() != ".zip":
        files = chosen(path.rglob("*")) if path.is_dir() else [path]
        return _by_task(path, [_read(file, file) for file in files], ids)
    try:
        with accessing(path, "read"), ZipFile(path) as zipped, TemporaryDirectory() as folder:
            names = chosen(Path(name) for name in zipped.namelist())
            files = [Path(zipped.extract(name.as_posix(), folder)) for name in names]
            return _by_task(path, [_read(f, path / f.name) for f in files], ids)
    except BadZipFile as error:
        raise ExistError(f"{path} is not a zip file. Give the submission's folder.") from error


def with_golds(posts: Table, golds: Sequence[Path], reading: ReadOptions = AS_FOUND) -> Table:
    """The posts, which were read with this `reading`, with their labels from separate files."""
    check_no_group(golds[0], reading)
    ids = posts.ids()
    tables = [table for path in golds for table in read_answer_files(path, {*ids}).values()]
    added: dict[str, dict[str, str]] = defaultdict(dict)
    for id_, record in (pair for table in tables for pair in table.identified()):
        added[id_] |= {
            name: cell for name, cell in record.cells.items() if name in _labels(record.cells)
        }
    if not added.keys() & ids:
        raise ExistError(f"{listed(map(str, golds))} labels none of the ids of {posts.path}.")
    new = list(dict.fromkeys(name for table in tables for name in _labels(table.columns)))
    # The file's own labels give way, even for a post that the gold files drop.
    replaced = [
        name for name in posts.columns if name.removesuffix("_scores") in map(_task, tables)
    ]
    blank = dict.fromkeys([*replaced, *new], "")
    records = [record.with_cells(blank | added[id_]) for id_, record in posts.identified()]
    columns = [*(name for name in posts.columns if name not in (*replaced, *new)), *new]
    edition, medium = tables[0].edition, posts.medium or tables[0].medium
    return replace(posts, columns=columns, records=records, edition=edition, medium=medium)


def check_no_group(golds: Path, reading: ReadOptions) -> None:
    if reading.annotators:
        raise ExistError(
            f"{golds} has the golds of all the annotators, so no group of them can be chosen. "
            "Give the organisers' labelled JSON alone."
        )


def _inside(path: Path) -> list[Path]:
    """The files of a folder or a zip, or else the file itself."""
    if path.suffix.lower() == ".zip":
        with ZipFile(path) as zipped:
            return [*map(Path, zipped.namelist())]
    return [*path.rglob("*")] if path.is_dir() else [path]


def _is_answer_file(path: Path) -> bool:
    is_left_by_macos = path.name.startswith("._")
    return not is_left_by_macos and any(each.fullmatch(path.name) for each in (SUBMITTED, _GOLD))


def _read(path: Path, shown_as: Path) -> Table:
    lines = TextLines(InputFile(path))
    start = next((line.strip() for line in lines.head if line.strip()), "")
    is_json = start.startswith(("{", "[")) or not SUBMITTED.fullmatch(path.name)
    columns = ("test_case", "id", path.name.partition("_")[0])
    raw = open_document(lines) if is_json else open_fixed(lines, columns)
    table = table_of(replace(raw, path=shown_as), ("id",), ReadOptions())
    if is_json and not (table.edition and _labels(table.columns)):
        raise ExistError(
            f"{shown_as} should hold an id and a value for each post, as gold files do."
        )
    return replace(table, records=list(table.records))


def _by_task(
    source: Path, tables: Sequence[Table], ids: Collection[str] | None
) -> dict[str, Table]:
    tables = [table for table in tables if ids and any(i in ids for i in table.ids())] or tables
    columns = [name for table in tables for name in _labels(table.columns)]
    if not tables or len({*columns}) < len(columns):
        raise ExistError(
            f"{source} should hold one file a task, named like 'task1_team_1', but holds "
            f"{listed(table.path.name for table in tables)}.",
            "Name the folder or file to score.",
            Option("choose among a submission's runs", "run-number", "N"),
        )
    tasks: dict[str, Table] = {}
    for table in tables:
        other = tasks.get(_task(table))
        tasks[_task(table)] = _merged(source, other, table) if other else table
    return tasks


def _merged(source: Path, first: Table, second: Table) -> Table:
    """A task's hard and soft files as one table."""
    columns = list(dict.fromkeys([*first.columns, *second.columns]))
    records: dict[str, Record] = {}
    for table in (first, second):
        table.count_rows()
        for id_, record in table.identified():
            records[id_] = records.get(id_, record).with_cells(record.cells)
    return Table(source, columns, list(records.values()), first.edition, medium=first.medium)


def _labels(columns: Iterable[str] | Mapping[str, str]) -> list[str]:
    return [name for name in columns if name.startswith(("task", FINEGRAINED))]


def _task(table: Table) -> str:
    return _labels(table.columns)[0].removesuffix("_scores")
