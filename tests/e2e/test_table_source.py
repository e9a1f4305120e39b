"""A table as a source."""

import signal
import time

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

from tests.support.harness import FORMATS, table
from tests.support.lake import bag, commit_to_delta, delta_actions, others

ROWS = [{"key": f"k{i % 7}", "amount": i} for i in range(3000)]


def read_table(project, path, own, **options):
    project.source.pop("file")
    project.source["table"] = {"path": str(path), "format": own, **options}
    project.config["sinks"] = {}
    project.collect("rows")


@pytest.mark.parametrize("own", FORMATS)
def test_it_gets_each_row_once_through_compactions_and_kills(project, writer, own):
    writer.to(table=table(own, partition_by="key"))
    writing = writer.start()
    read_table(project, writer.folder / "table", own)
    project.source["schema"] = "auto"
    for commit in range(12):
        writer.add_file(ROWS[250 * commit : 250 * (commit + 1)])
        writing.await_metric("sink_commits_total", commit + 1)
        if commit in (2, 5):
            project.run(code=-signal.SIGKILL, TAILRACE_CRASH_AT="offsets-written:2")
        if commit == 7:
            reading = project.start()
    writing.await_metric("sink_compactions_total", 1)
    reading.until(lambda: len(project.collected("rows")) >= len(ROWS), "all rows")
    reading.stop()
    project.run()
    assert bag(project.collected("rows")) == bag(ROWS)


def test_it_goes_on_within_a_file(project):
    rows = [{"key": "k", "amount": i} for i in range(300_000)]
    write_deltalake(project.folder / "theirs", pa.Table.from_pylist(rows))
    read_table(project, project.folder / "theirs", "delta")
    project.config |= {"batch_interval": "10ms", "memory": "16MiB"}
    project.run(code=-signal.SIGKILL, TAILRACE_CRASH_AT="batch-committed:2")
    project.run()
    assert project.collected("rows") == rows


def test_a_commit_that_changes_rows_stops_it_after_the_rows_before(project):
    path = project.folder / "theirs"
    write_deltalake(path, pa.Table.from_pylist(ROWS[:2]))
    read_table(project, path, "delta", start="latest")
    project.run()
    write_deltalake(path, pa.Table.from_pylist(ROWS[2:4]), mode="append")
    DeltaTable(path).delete("amount = 0")
    write_deltalake(path, pa.Table.from_pylist(ROWS[4:5]), mode="append")
    assert "on_change: skip" in project.run(code=2).error
    assert project.collected("rows") == ROWS[2:4]
    assert "on_change: skip" in project.check("--connect", code=2).stdout
    project.source["table"]["on_change"] = "skip"
    assert "passing over the commit 2 " in project.run().log
    assert project.collected("rows") == ROWS[2:5]


def test_a_file_that_is_listed_again_with_new_statistics_is_read_once(project):
    path = project.folder / "theirs"
    write_deltalake(path, pa.Table.from_pylist(ROWS[:2]))
    read_table(project, path, "delta")
    project.run()
    (add,) = delta_actions(path, 0, "add")
    commit_to_delta(path, {"add": add | {"dataChange": False}})
    write_deltalake(path, pa.Table.from_pylist(ROWS[2:4]), mode="append")
    project.run()
    assert project.collected("rows") == ROWS[:4]


@pytest.mark.parametrize("start", ["earliest", "latest"])
def test_it_may_start_before_the_tables_first_commit(project, start):
    path, rows = project.folder / "theirs", pa.Table.from_pylist(ROWS[:4])
    catalog = SqlCatalog("test", uri="sqlite:///:memory:")
    catalog.create_namespace("db")
    theirs = catalog.create_table("db.t", rows.schema, f"file://{path}")
    read_table(project, path, "iceberg", start=start)
    project.run()
    for half in (rows[:2], rows[2:]):
        theirs.append(half)
        project.run()
    assert project.collected("rows") == ROWS[:4]


@pytest.mark.parametrize("own", FORMATS)
def test_a_syncs_target_is_refused_for_the_tables_own_format(project, writer, own):
    writer.to(table=table(own))
    writer.add_file(ROWS[:2])
    writer.run()
    read_table(project, writer.folder / "table", own)
    for target in others(own):
        project.source["table"]["format"] = target
        assert f"synced from, with `format: {own}`" in project.run(code=2).error
    project.source["table"]["format"] = own
    project.run()
    assert bag(project.collected("rows")) == bag(ROWS[:2])


@pytest.mark.parametrize("own", FORMATS)
def test_it_may_fall_behind_after_a_quiet_spell_longer_than_retention(project, writer, own):
    writer.to(table=table(own, targets=[], retention="20s"))
    writer.add_file(ROWS[:1])
    writer.run()
    read_table(project, writer.folder / "table", own)
    project.run()
    time.sleep(20)
    writing = writer.start()
    for commit in range(1, 13):
        writer.add_file([ROWS[commit]])
        writing.await_metric("sink_commits_total", commit)
    writing.stop()
    project.run()
    assert bag(project.collected("rows")) == bag(ROWS[:13])


def test_a_keyed_tables_deleted_rows_are_not_read(project, writer):
    writer.to(table=table("iceberg", primary_key="key"))
    for rows in (ROWS[:7], ROWS[7:10]):
        writer.add_file(rows)
        writer.run()
    read_table(project, writer.folder / "table", "iceberg")
    project.source["schema"] = "auto"
    project.run()
    assert bag(project.collected("rows")) == bag(ROWS[3:10])


def test_a_table_that_was_created_anew_is_not_taken_for_the_old_one(project):
    path = project.folder / "theirs"
    write_deltalake(path, pa.Table.from_pylist(ROWS[:1]))
    read_table(project, path, "delta")
    project.run()
    project.delete("theirs")
    for row in ROWS[1:4]:
        write_deltalake(path, pa.Table.from_pylist([row]), mode="append")
    assert "created anew" in project.run(code=2).error
    assert project.collected("rows") == ROWS[:1]


@pytest.mark.parametrize("own", ["delta", "iceberg"])
def test_skip_passes_over_a_keyed_tables_updates(project, writer, own):
    writer.to(table=table(own, primary_key="key"))
    read_table(project, writer.folder / "table", own, on_change="skip")
    for rows in (ROWS[:5], ROWS[7:8], ROWS[5:7]):
        writer.add_file(rows)
        writer.run()
        project.run()
    assert bag(project.collected("rows")) == bag(ROWS[:7])


@pytest.mark.parametrize("own", FORMATS)
def test_it_may_start_before_its_writer_has_rows(project, writer, own):
    writer.to(table=table(own))
    writer.run()
    read_table(project, writer.folder / "table", own)
    reading = project.start().await_ready()
    writer.add_file(ROWS[:3])
    writer.run()
    reading.until(lambda: len(project.collected("rows")) >= 3, "the rows")
    assert bag(project.collected("rows")) == bag(ROWS[:3])
