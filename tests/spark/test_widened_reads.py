"""Spark and DuckDB read a table whose columns were widened, and whose older files are narrow."""

from decimal import Decimal

import pytest

from tests.spark.other_readers import with_duckdb
from tests.spark.tables import rows_in
from tests.support.harness import FORMATS, table
from tests.support.lake import bag


@pytest.mark.parametrize("own", ["delta", "hudi"])
def test_older_files_read_as_the_wide_types(spark, project, own):
    project.to(table=table(own))
    steps = [
        ({"n": "int32", "x": "float", "d": "decimal(3,1)"}, {"n": 1, "x": 0.5, "d": "1.5"}),
        ({"n": "int64", "x": "double", "d": "decimal(30,1)"}, {"n": 2**40, "x": 0.1, "d": "1e20"}),
    ]
    for schema, row in steps:
        project.source["schema"] = schema
        project.add_file([row])
        project.run()
    expected = bag(row | {"d": Decimal(row["d"])} for _, row in steps)
    path = project.folder / "table"
    for name in FORMATS:
        assert bag(rows_in(spark, path, name)) == expected, name
    for name in ("delta", "iceberg"):
        assert bag(with_duckdb(path, name, None)) == expected, name
