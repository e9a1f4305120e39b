"""Reads a table with each format's own Python library."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from deltalake import DeltaTable
from hudi import HudiTableBuilder
from pyiceberg.table import StaticTable

type Row = dict[str, Any]


def read_delta(path: Path) -> list[Row]:
    return list(DeltaTable(path).to_pyarrow_table(engine="datafusion").to_pylist())


def read_iceberg(path: Path) -> list[Row]:
    return list(StaticTable.from_metadata(str(path)).scan().to_arrow().to_pylist())


def read_hudi(path: Path) -> list[Row]:
    batches = HudiTableBuilder.from_base_uri(str(path)).build().read()
    return [row for batch in batches for row in batch.to_pylist()]


READERS: dict[str, Callable[[Path], list[Row]]] = {
    "delta": read_delta,
    "iceberg": read_iceberg,
    "hudi": read_hudi,
}
