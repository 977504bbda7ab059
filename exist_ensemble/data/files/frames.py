"""Tables whose values have types: Parquet, and rows in memory."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.rows import RawRow, RawTable
from exist_ensemble.errors import ExistError, first_line
from exist_ensemble.reading import InputFile


def open_parquet(file: InputFile) -> RawTable:
    import pyarrow.parquet

    @contextmanager
    def opened() -> Iterator[Any]:
        with file.open() as stream:
            try:
                yield pyarrow.parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            except (pyarrow.ArrowException, UnicodeError) as error:
                raise ExistError(
                    f"{file.path} is not a Parquet file: {first_line(error)}"
                ) from error

    def rows() -> Iterator[RawRow]:
        with opened() as parquet:
            batches = parquet.iter_batches(1024, use_threads=False)
            for each in enumerate((row for b in batches for row in b.to_pylist()), start=1):
                yield RawRow(*each)

    with opened() as parquet:
        return RawTable(file.path, rows, parquet.schema_arrow.names)


def open_in_memory(rows: Any, known: Collection[str], reading: ReadOptions) -> RawTable:
    """A DataFrame, a Series, a `datasets.Dataset`, or a list of dictionaries or of texts."""
    name = Path(f"the {type(rows).__name__}")
    if hasattr(rows, "notna"):  # pandas, which has several kinds of missing value
        rows = rows.astype(object).where(rows.notna(), None)
        if hasattr(rows, "columns"):
            reading.distinct_names(name, [*map(str, rows.columns)], known)
            rows = rows.to_dict("records")
    if isinstance(rows, Mapping | bytes) or not isinstance(rows, Iterable):
        raise ExistError(f"Expected a file, a list, a DataFrame or one Dataset; found {name}.")
    objects = [
        {str(key): value for key, value in row.items()}
        if isinstance(row, Mapping)
        else {"text": row}
        for row in rows
    ]
    return RawTable(name, lambda: (RawRow(*each) for each in enumerate(objects, start=1)))
