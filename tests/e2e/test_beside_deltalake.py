"""A sink's Delta table, which deltalake uses too."""

import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from tests.support.folder_catalog import FolderCatalog
from tests.support.lake import assert_rows, commit_to_delta, delta_actions, sync
from tests.support.table_writers import commit_each, read_own_topic, singles, write_to

SCHEMA = pa.schema({"key": pa.string(), "amount": pa.int64()})
THEIRS = [{"key": "theirs", "amount": -1}]


@pytest.fixture
def path(project, broker):
    read_own_topic(project, broker)
    write_to(project, project.folder / "table", "delta", targets=["iceberg"])
    return project.folder / "table"


def last_checkpoint(path):
    return pq.read_table(max(path.glob("_delta_log/*.checkpoint.parquet"))).to_pylist()


@pytest.mark.parametrize("operation", ["insert", "delete", "optimize"])
def test_their_open_transaction_survives_our_commits(project, path, operation):
    write_to(project, path, "delta", targets=["iceberg"], partition_by=["key"])
    rows = commit_each(project, [{"key": "old", "amount": i} for i in range(3)])
    opened = DeltaTable(path)
    rows += commit_each(project, singles(0, 2))
    if operation == "insert":
        write_deltalake(opened, pa.Table.from_pylist(THEIRS), mode="append")
        rows += THEIRS
    elif operation == "delete":
        opened.delete("key = 'old' and amount = 0")
        rows = rows[1:]
    else:
        assert opened.optimize.compact([("key", "=", "old")])["numFilesRemoved"] == 3
    assert not delta_actions(path, 4, "metaData")
    rows += commit_each(project, singles(2, 3))
    assert_rows(path, rows, ["delta", "iceberg"])


def test_a_version_that_a_slow_engine_could_take_stays_for_the_retention(project, path):
    write_to(project, path, "delta", targets=[], max_history=2)
    commit_each(project, singles(0, 45))
    head = DeltaTable(path).version()
    assert len(list(path.glob("_delta_log/*.json"))) == head + 1
    assert len(list(path.glob("_delta_log/*.checkpoint.parquet"))) == 2
    assert DeltaTable(path, version=15).to_pyarrow_table(engine="datafusion").num_rows == 14


def test_the_log_of_a_slow_table_goes_soon_after_the_retention(project, path):
    write_to(project, path, "delta", targets=[], retention="1h", max_history=2)
    heads = []
    for first in range(0, 100, 20):
        for file in path.glob("_delta_log/*"):
            earlier = file.stat().st_mtime - 25 * 60
            os.utime(file, (earlier, earlier))
        commit_each(project, singles(first, first + 20))
        heads.append(DeltaTable(path).version())
    # The first two rounds are over an hour old. The second has the checkpoint that the rest needs.
    oldest = int(min(path.glob("_delta_log/*.json")).stem)
    assert heads[0] < oldest <= heads[1]
    assert DeltaTable(path, version=heads[1]).to_pyarrow_table(engine="datafusion").num_rows == 40


def test_the_tables_own_retention_holds(project, path):
    kept = {
        "delta.logRetentionDuration": "interval 365 days",
        "delta.deletedFileRetentionDuration": "interval 2 weeks",
    }
    DeltaTable.create(path, SCHEMA, configuration=kept)
    write_to(project, path, "delta", targets=[], retention="0s", max_history=2)
    commit_each(project, singles(0, 35))
    for version in (1, 9):
        assert (
            DeltaTable(path, version=version).to_pyarrow_table(engine="datafusion").num_rows
            == version
        )


@pytest.mark.parametrize("retention", ["0s", "1h"])
def test_our_tombstones_stay_for_the_retention(project, path, retention):
    write_to(project, path, "delta", targets=[], retention=retention)
    rows = commit_each(project, singles(0, 35))
    # A new run reads the tombstones from a checkpoint.
    rows += commit_each(project, singles(35, 50))
    removed = sum(action["remove"] is not None for action in last_checkpoint(path))
    assert removed >= 30 if retention == "1h" else removed <= 10
    assert_rows(path, rows, ["delta"])


@pytest.mark.parametrize("retention", ["0s", "7d"])
def test_a_checkpoint_keeps_every_tombstone_of_theirs(project, path, retention):
    write_to(project, path, "delta", targets=[], retention=retention)
    commit_each(project, singles(0, 1))
    now_ms = delta_actions(path, 1, "commitInfo")[0]["timestamp"]
    removal = {"deletionTimestamp": now_ms, "dataChange": True}
    commit_to_delta(path, *({"remove": removal | {"path": f"{i}.parquet"}} for i in range(1500)))
    commit_each(project, singles(1, 9))
    removed = {action["remove"]["path"] for action in last_checkpoint(path) if action["remove"]}
    assert removed >= {f"{i}.parquet" for i in range(1500)}


def test_an_added_column_leaves_comments_alone(project, path):
    comment = {"comment": "who it was"}
    place = pa.struct([pa.field("lat", pa.float64(), metadata=comment)])
    fields = [pa.field("key", pa.string(), metadata=comment), pa.field("place", place)]
    DeltaTable.create(path, pa.schema(fields))
    commit_each(project, singles(0, 1))
    key, place, amount = json.loads(DeltaTable(path).schema().to_json())["fields"]
    assert key["metadata"] == place["type"]["fields"][0]["metadata"] == comment
    assert amount["name"] == "amount"


def test_a_protocol_upgrade_keeps_the_features_that_the_version_implied(path):
    source = FolderCatalog(path).create(SCHEMA)
    source.append(pa.Table.from_pylist(THEIRS))
    sync(path, "iceberg", ["delta"])
    DeltaTable(path).alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
    with source.update_schema() as update:
        update.union_by_name(pa.schema({"at": pa.timestamp("us")}))
    assert sync(path, "iceberg", ["delta"])["delta"]["outcome"] == "synced"
    assert {"changeDataFeed", "timestampNtz"} <= set(DeltaTable(path).protocol().writer_features)


def test_a_stale_hadoop_checksum_is_removed(project, path):
    commit_each(project, singles(0, 1))
    stale = [path / "_delta_log/._last_checkpoint.crc", path / "metadata/.version-hint.text.crc"]
    for file in stale:
        file.write_bytes(b"crc")
    commit_each(project, singles(1, 11))
    assert [file for file in stale if file.exists()] == []
