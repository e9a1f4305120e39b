"""The deletion vectors and position deletes that Spark writes reach the other formats."""

import pytest

from tests.spark.other_readers import with_duckdb
from tests.spark.tables import new_iceberg_name, rows_in
from tests.support.lake import bag, delta_actions, iceberg, others, read_target, sync

MERGE_ON_READ = ", ".join(f"'write.{kind}.mode' = 'merge-on-read'" for kind in ("delete", "update"))
PROPERTIES = {
    "vectors": "'delta.enableDeletionVectors' = 'true'",
    "positions": f"'format-version' = '2', {MERGE_ON_READ}",
    "puffin": f"'format-version' = '3', {MERGE_ON_READ}",
}


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        pytest.param("delta", "vectors", marks=pytest.mark.short),
        ("iceberg", "positions"),
        ("iceberg", "puffin"),
    ],
)
def test_deletes_updates_and_a_rewrite(spark, tmp_path, source, kind):
    path = tmp_path / "table"
    name, path = (f"delta.`{path}`", path) if source == "delta" else new_iceberg_name(spark)
    spark.sql(
        f"create table {name} using {source} partitioned by (part)"
        f" tblproperties ({PROPERTIES[kind]})"
        " as select id, concat('p', id % 3) as part, 0 as n from range(0, 30000, 1, 2)"
    )
    rewrite = (
        f"call lake.system.rewrite_data_files('{name}', options => map('rewrite-all', 'true'))"
    )
    commands = [
        f"delete from {name} where id % 7 = 0",
        f"update {name} set n = 1, part = 'p0' where id % 11 = 0",
        f"delete from {name} where id between 500 and 25000",
        f"reorg table {name} apply (purge)" if source == "delta" else rewrite,
    ]
    for command in commands:
        spark.sql(command)
        assert all("path" in report for report in sync(path, source).values())
        if command == commands[0] and source == "delta":
            assert all("deletionVector" in add for add in delta_actions(path, 1, "add"))
        if command != commands[-1]:
            assert any(task.delete_files for task in iceberg(path).scan().plan_files())
        expected = bag(spark.table(name).toArrow().to_pylist())
        for target in others(source):
            assert bag(read_target(path, target)) == expected, (command, target)
            assert bag(rows_in(spark, path, target)) == expected, (command, target)
            if target != "hudi":
                assert bag(with_duckdb(path, target, None)) == expected, (command, target)
