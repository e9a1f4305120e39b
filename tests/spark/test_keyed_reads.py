"""Spark, DuckDB and Polars read keyed tables."""

import pytest

from tests.spark.other_readers import with_duckdb, with_polars
from tests.spark.tables import load, rows_in
from tests.support.changes import SCHEMA, Changes, by_key, keyed
from tests.support.harness import FORMATS

CASES = [
    pytest.param("delta", {"partition_by": ["part"]}, marks=pytest.mark.short),
    ("iceberg", {"iceberg_version": 3, "partition_by": ["part"]}),
    ("hudi", {}),
    ("hudi", {"partition_by": ["odd", "part"]}),
    ("iceberg", {"write_mode": "copy-on-write", "partition_by": ["part"]}),
]


@pytest.mark.parametrize(("own", "options"), CASES)
def test_after_compaction_and_clean_up(spark, project, own, options):
    project.source["schema"] = SCHEMA | {"odd": "int32"}
    project.to(table=keyed(own, retention="0s", max_history=3, **options))
    changes, path = Changes(keys=1000), project.folder / "table"
    for _ in range(23):
        project.add_file(row | {"odd": row["n"] % 2} for row in changes.draw(150))
        project.run()
    some = {key: row for key, row in changes.rows.items() if row[0] == "a"}
    for name in FORMATS:
        assert by_key(project.read(name)) == changes.rows, name
        assert by_key(rows_in(spark, path, name)) == changes.rows, name
        frame = load(spark, path, name)
        assert frame.count() == len(changes.rows), name
        assert by_key(frame.where("part = 'a'").toArrow().to_pylist()) == some, name
    for read in (with_duckdb, with_polars):
        for name in ("delta", "iceberg"):
            assert by_key(read(path, name, None)) == changes.rows, (read.__name__, name)
