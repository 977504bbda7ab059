"""Tables whose values have types: Parquet, and rows in memory."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, count
from pathlib import Path
from typing import Any

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.files.layout import Layout
from exist_ensemble.data.files.plan import RawRow, RawTable
from exist_ensemble.errors import ExistError, first_line
from exist_ensemble.reading import MAX_ROW_CHARACTERS, InputFile, Peeked, oversized


def open_parquet(file: InputFile) -> RawTable:
    import pyarrow.parquet

    names: list[str] = []

    def batches() -> Iterator[list[dict[str, object]]]:
        with file.open() as stream:
            try:
                parquet = pyarrow.parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
                names[:], line = parquet.schema_arrow.names, 1
                for group in map(parquet.metadata.row_group, range(parquet.num_row_groups)):
                    if group.total_byte_size > 4 * MAX_ROW_CHARACTERS * max(group.num_rows, 1):
                        raise oversized(file.path, line)
                    line += group.num_rows
                yield from (b.to_pylist() for b in parquet.iter_batches(1024, use_threads=False))
            except (pyarrow.ArrowException, UnicodeError) as error:
                cause = f"{file.path} is not a Parquet file: {first_line(error)}"
                raise ExistError(cause) from error

    def rows() -> Iterator[RawRow]:
        return map(RawRow, count(1), chain.from_iterable(peeked.blocks()))

    peeked = Peeked(batches)
    return RawTable(file.path, Layout("Parquet"), map(RawRow, count(1), peeked.head), rows, names)


def open_in_memory(rows: Any, known: Collection[str], reading: ReadOptions) -> RawTable:
    """A DataFrame, a Series, a `datasets.Dataset`, or a list of dictionaries or of texts."""
    name = Path(f"the {type(rows).__name__}")
    if hasattr(rows, "notna"):  # pandas, which has several kinds of missing value
        rows = rows.astype(object).where(rows.notna(), None)
        if hasattr(rows, "columns"):
            reading.check_repeats(name, [*map(str, rows.columns)], known)
            rows = rows.to_dict("records")
    if isinstance(rows, Mapping | bytes) or not isinstance(rows, Iterable):
        raise ExistError(f"Expected a file, a list, a DataFrame or one Dataset; found {name}.")
    objects = (
        {str(key): value for key, value in row.items()}
        if isinstance(row, Mapping)
        else {"text": row}
        for row in rows
    )
    loaded = [*map(RawRow, count(1), objects)]
    return RawTable(name, Layout(), loaded, loaded.__iter__)
