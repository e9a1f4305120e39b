"""Other engines run random histories, with syncs in between. After each sync, every target has the
source's rows in its own format's reader, or was refused by name."""

import os
import random
import re

import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io.pyarrow import ArrowScan

from tests.spark.histories import Deltalake, PyIceberg, SparkDelta, SparkHudi, SparkIceberg
from tests.spark.tables import rows_in, without_hudi_columns
from tests.support.lake import bag, iceberg, read_target, sync

# 200 in all. TAILRACE_FIRST_SEED gives other ones.
HISTORIES = {Deltalake: 70, PyIceberg: 60, SparkDelta: 25, SparkIceberg: 25, SparkHudi: 20}
FIRST_SEED = int(os.environ.get("TAILRACE_FIRST_SEED", "0"))
CHANGES = 8
# What docs/sync.md lists, as far as these histories can cause it.
REFUSALS = re.compile("extra\\d+ renamed")


def filtered(path, name, part):
    if name == "iceberg":
        # PyIceberg plans with our metadata, but cannot filter deltalake's string views.
        table = iceberg(path)
        scan = ArrowScan(table.metadata, table.io, table.schema(), AlwaysTrue())
        batches = scan.to_record_batches(table.scan(f"part = '{part}'").plan_files())
        return [row for batch in batches for row in batch.to_pylist() if row["part"] == part]
    query = QueryBuilder().register("t", DeltaTable(path))
    return pa.table(query.execute(f"select * from t where part = '{part}'").read_all()).to_pylist()


def compare(engine, reports):
    expected = engine.rows()
    for name, report in reports.items():
        if "path" not in report:
            assert report["outcome"] == "refused", report
            assert REFUSALS.search(report["reason"]), report
            continue
        assert bag(without_hudi_columns(read_target(engine.path, name))) == bag(expected), report
        if name != "hudi":
            part = engine.parts[len(expected) % 4]
            found = without_hudi_columns(filtered(engine.path, name, part))
            assert bag(found) == bag(row for row in expected if row["part"] == part), report


@pytest.mark.filterwarnings("ignore:Delete operation did not match")
@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        pytest.param(kind, FIRST_SEED + i, marks=[pytest.mark.short] * (i < count // 20))
        for kind, count in HISTORIES.items()
        for i in range(count)
    ],
)
def test_history(request, tmp_path, record_property, kind, seed):
    rng = random.Random(f"{kind.__name__}/{seed}")
    spark = request.getfixturevalue("spark") if kind.__name__.startswith("Spark") else None
    engine = kind(tmp_path / "table", rng, spark)
    engine.create()
    made = 0
    while made < CHANGES:
        change = rng.choice(["append", *engine.changes.split()])
        print(change)
        if getattr(engine, change)() is False:
            continue
        made += 1
        record_property("change", change)
        if made == CHANGES or rng.random() < 0.6:
            reports = sync(engine.path, engine.source)
            print("sync", reports)
            compare(engine, reports)
            for report in reports.values():
                record_property("outcome", report["outcome"])
    for name, report in reports.items():
        if spark and "path" in report:
            assert bag(rows_in(spark, engine.path, name)) == bag(engine.rows()), f"Spark, {name}"
