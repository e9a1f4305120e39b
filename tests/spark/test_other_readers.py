"""DuckDB and Polars read our Delta and Iceberg."""

import pytest

from tests.spark.other_readers import with_duckdb, with_polars
from tests.support.harness import EVERY_TYPE, FORMATS, FULL_JSON
from tests.support.lake import bag, read_target
from tests.support.table_writers import commit_each, read_own_topic, write_to

pytestmark = pytest.mark.short


@pytest.mark.parametrize("own", FORMATS)
def test_every_type_after_compaction_and_a_new_column(project, broker, own):
    path = read_own_topic(project, broker).folder / "table"
    project.source["schema"] = dict(EVERY_TYPE)
    write_to(project, path, own, partition_by=["key"], retention="0s", max_history=3)
    commit_each(project, [FULL_JSON.encode()] * 12 + [{"key": "a/b c"}, {"big": 1}])
    project.source["schema"]["added"] = "int64"
    commit_each(project, [{"key": "a/b c", "added": 1}])
    expected = read_target(path, "delta")
    assert len(expected) == 15
    for read in (with_duckdb, with_polars):
        for name in ("delta", "iceberg"):
            assert bag(read(path, name, None)) == bag(expected), (read.__name__, name)
            some = [row for row in expected if row["key"] == "a/b c"]
            assert bag(read(path, name, "a/b c")) == bag(some), (read.__name__, name)
