"""Tell the user how a file was read."""

from exist_ensemble.data.files.records import Table
from exist_ensemble.progress import log


def log_layout(table: Table) -> None:
    """It quotes a post, so it is not for a service."""
    log.info(f"Read {table.path}: {table.layout.describe()}")
    for warning in table.layout.warnings:
        log.warning(warning)
