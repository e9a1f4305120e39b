"""DuckDB and Polars as readers of Delta and Iceberg."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from tests.support.lake import iceberg


def with_duckdb(path, name, key):
    where = f" where key = '{key}'" if key else ""
    output = path.with_name("result.parquet")
    script = Path(__file__).with_name("read_with_duckdb.py")
    subprocess.run(
        [sys.executable, script, f"from {name}_scan('{path}'){where}", output],
        env=os.environ | {"PYTHONPATH": os.environ["TAILRACE_DUCKDB"], "HOME": str(path.parent)},
        check=True,
    )
    return pq.read_table(output).to_pylist()


def with_polars(path, name, key):
    frame = pl.scan_delta(str(path)) if name == "delta" else pl.scan_iceberg(iceberg(path))
    return (frame.filter(pl.col("key") == key) if key else frame).collect().to_arrow().to_pylist()
