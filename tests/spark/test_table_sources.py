"""A table source follows tables that Spark writes."""

import pyarrow as pa
import pytest

from tests.spark.tables import HudiTable, new_iceberg_name
from tests.support.marks import short_for


def follow(project, path, own):
    project.source.pop("file")
    project.source["table"] = {"path": str(path), "format": own}
    project.source["schema"] = {"id": "int64"}
    project.config["sinks"] = {}
    project.collect("rows")


def ids_after_a_run(project, code=0):
    project.run(code=code)
    return sorted(row["id"] for row in project.collected("rows"))


@pytest.mark.parametrize(
    ("own", "properties"),
    [
        ("delta", "'delta.enableDeletionVectors' = 'true'"),
        ("iceberg", "'format-version' = '2', 'write.delete.mode' = 'merge-on-read'"),
        ("iceberg", "'format-version' = '3', 'write.delete.mode' = 'merge-on-read'"),
    ],
    ids=["vectors", "positions", "puffin"],
)
def test_appends_around_masked_rows(spark, project, tmp_path, own, properties):
    path = tmp_path / "theirs"
    name, path = (f"delta.`{path}`", path) if own == "delta" else new_iceberg_name(spark)

    def append(start):
        spark.sql(f"insert into {name} select id from range({start}, {start + 10}, 1, 1)")

    spark.sql(f"create table {name} (id long) using {own} tblproperties ({properties})")
    follow(project, path, own)
    assert ids_after_a_run(project) == []
    append(0)
    assert ids_after_a_run(project) == list(range(10))
    append(10)
    spark.sql(f"delete from {name} where id = 3")
    append(20)
    assert ids_after_a_run(project, code=2) == list(range(20))
    project.source["table"]["on_change"] = "skip"
    assert ids_after_a_run(project) == list(range(30))

    project.source["table"]["on_change"] = "fail"
    append(30)
    spark.sql(
        f"reorg table {name} apply (purge)"
        if own == "delta"
        else f"call lake.system.rewrite_data_files('{name}', options => map('rewrite-all', 'true'))"
    )
    append(40)
    assert ids_after_a_run(project) == list(range(50))


@pytest.mark.parametrize("version", short_for(9, [6, 9]))
@pytest.mark.parametrize("outcome", ["completes", "aborts"])
def test_a_hudi_commit_that_a_later_one_overtakes(spark, project, tmp_path, version, outcome):
    table = HudiTable(
        spark, tmp_path / "theirs", version, **{"hoodie.parquet.small.file.limit": "0"}
    )

    def insert(number):
        table.write(pa.Table.from_pylist([{"id": number, "part": "a"}]), "insert")

    insert(0)
    follow(project, table.path, "hudi")
    assert ids_after_a_run(project) == [0]
    insert(1)
    insert(2)
    # Without its last file, an instant looks as it does while its writer is at work.
    slow = table.commits()[1]
    (completed,) = table.path.glob(f".hoodie/**/{slow}*.commit")
    held = completed.rename(tmp_path / "held")
    assert ids_after_a_run(project) == [0, 2]
    if outcome == "completes":
        held.rename(completed)
    else:
        table.call("rollback", slow, **{"hoodie.cleaner.policy.failed.writes": "LAZY"})
    assert ids_after_a_run(project) == ([0, 1, 2] if outcome == "completes" else [0, 2])
    insert(3)
    assert ids_after_a_run(project) == sorted(
        spark.read.format("hudi").load(str(table.path)).toArrow()["id"].to_pylist()
    )
