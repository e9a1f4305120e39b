"""Tables with a primary key, in each format's own reader."""

import shutil
import signal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from tests.support.changes import SCHEMA, Changes, by_key, keyed
from tests.support.harness import FORMATS, builtin, table
from tests.support.lake import delta_actions, delta_files, iceberg, sync
from tests.support.table_writers import commit_batches, read_own_topic, second_pipeline

MODES = ["merge-on-read", "copy-on-write"]


@pytest.fixture
def path(project):
    project.source["schema"] = dict(SCHEMA)
    return project.folder / "table"


def assert_state(project, changes, path="table"):
    for name in FORMATS:
        assert by_key(project.read(name, path)) == changes.rows, name


def run_with(project, rows, **options):
    project.add_file(rows)
    return project.run(**options)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("own", FORMATS)
def test_keys_move_between_partitions_and_a_column_is_added(project, path, own, mode):
    project.to(table=keyed(own, write_mode=mode, partition_by=["part"], retention="0s"))
    changes = Changes(keys=300)
    for commit in range(24):
        if commit == 20:
            project.source["schema"]["added"] = "int64"
        run_with(project, [row | {"added": commit} for row in changes.draw(100)])
        if commit % 4 == 3:
            assert_state(project, changes)
    assert {row["added"] for row in project.read("delta")} == {None, 20, 21, 22, 23}
    assert len(delta_files(path)) < 50, "it was not compacted"
    has_vectors = "deletionVectors" in (DeltaTable(path).protocol().reader_features or [])
    assert has_vectors == (mode == "merge-on-read")


@pytest.mark.parametrize("own", FORMATS)
def test_commits_that_only_delete_down_to_no_row(project, path, own):
    project.to(table=keyed(own))
    run_with(project, [{"key": key, "n": 1} for key in "abc"])
    for left in ("bc", "c", ""):
        run_with(project, [{"key": key, "gone": True} for key in "abcz" if key not in left])
        for name in FORMATS:
            assert sorted(row["key"] for row in project.read(name)) == list(left), name
    run_with(project, [{"key": "a", "n": 2}, {"key": "b", "n": 2}, {"key": "b", "gone": True}])
    for name in FORMATS:
        assert by_key(project.read(name)) == {"a": (None, 2)}


@pytest.mark.parametrize("own", ["iceberg", "delta"])
def test_iceberg_version_3_has_one_vector_for_each_file(project, path, own):
    project.to(table=keyed(own, iceberg_version=3, partition_by=["part"]))
    changes = Changes(keys=500)
    for _ in range(14):
        run_with(project, changes.draw(100))
    assert_state(project, changes)
    tasks = list(iceberg(path).scan().plan_files())
    assert iceberg(path).format_version == 3
    assert {file.file_format.name for task in tasks for file in task.delete_files} == {"PUFFIN"}


def test_key_of_several_columns_of_any_simple_type(project, path):
    project.source["schema"] = {"day": "date", "price": "decimal(5,2)", "tags": "list<string>"}
    project.to(table=table(primary_key=["day", "price"]))
    days = ["2024-01-01", "2024-01-02"]
    run_with(project, [{"day": day, "price": n, "tags": ["old"]} for day in days for n in (1, 2)])
    project.delete("checkpoint")
    shutil.rmtree(project.folder / "in")
    (project.folder / "in").mkdir()
    project.config["sinks"]["out"]["on_other_checkpoint"] = "append"
    run_with(project, [{"day": days[1], "price": "2.00", "tags": ["new"]}])
    for name in FORMATS:
        rows = sorted((str(r["day"]), r["price"], *r["tags"]) for r in project.read(name))
        assert [row[2] for row in rows] == ["old", "old", "old", "new"], name


def test_older_changes_are_dropped_even_after_a_delete(project, path):
    project.to(table=keyed(order_by="n"))
    first = [("late", 5), ("tie", 5), ("deleted", 5), ("kept", 5), ("back", 5)]
    run_with(project, [{"key": key, "n": n, "part": "first"} for key, n in first])
    deletes = [("deleted", 7), ("kept", 4), ("back", 6), ("unseen", 9)]
    run_with(project, [{"key": key, "n": n, "gone": True} for key, n in deletes])
    second = [("late", 4), ("tie", 5), ("deleted", 6), ("back", 8), ("unseen", 8)]
    run_with(project, [{"key": key, "n": n, "part": "second"} for key, n in second])
    assert by_key(project.read("delta")) == {
        "late": ("first", 5),
        "tie": ("second", 5),
        "kept": ("first", 5),
        "back": ("second", 8),
    }


def test_index_follows_a_change_of_order_by(project, path):
    project.source["schema"]["m"] = "int64"
    steps = [(None, 10, 1), ("n", 5, 1), ("m", 4, 2), ("m", 20, 1), (None, 3, 0)]
    for (order_by, n, m), kept in zip(steps, [10, 10, 4, 4, 3], strict=True):
        project.to(table=keyed(**{"order_by": order_by} if order_by else {}))
        run_with(project, [{"key": "a", "n": n, "m": m}])
        assert by_key(project.read("delta")) == {"a": (None, kept)}
    project.source["schema"]["added"] = "int64"
    project.to(table=keyed(order_by="added"))
    run_with(project, [{"key": "a", "n": 7, "added": -1}])
    assert by_key(project.read("delta")) == {"a": (None, 7)}


def test_the_key_changes_only_with_the_path_and_with_no_rows_waiting(project, path):
    project.to(table=keyed())
    project.add_file([{"key": "a", "n": 1}])
    project.start(TAILRACE_CRASH_AT="delivery-prepared").wait(-signal.SIGKILL)
    project.to(table=keyed(primary_key="n"))
    assert "Run the earlier pipeline once more" in project.run(code=2).error
    project.to(table=keyed())
    project.run()
    project.to(table=keyed(primary_key="n"))
    assert "Make them equal, or write to a new path" in project.run(code=2).error
    project.to(table=keyed(primary_key="n", path="other"))
    run_with(project, [{"key": "b", "n": 2}, {"key": "c", "n": 2}])
    assert by_key(project.read("delta", "other")) == {"c": (None, 2)}


def test_a_rejected_change_leaves_its_key_as_it_was(project, path):
    project.to(table=keyed(order_by="n", partition_by=["part"]))
    run_with(project, [{"key": "a", "part": "x", "n": 1}])
    project.add_file([{"n": 2}, {"key": "a", "part": "y"}, {"key": "a", "part": "y" * 300, "n": 9}])
    project.add_file([{"key": "k" * 70_000, "n": 1}])
    assert "field key: the primary key is" in project.run(code=1).error
    project.collect("out.rejected")
    project.run()
    assert sorted(row["field"] for row in project.collected("out.rejected")) == [
        "key",
        "key",
        "n",
        "part",
    ]
    assert by_key(project.read("delta")) == {"a": ("x", 1)}
    run_with(project, [{"key": "a", "part": "z", "n": 2}])
    assert by_key(project.read("delta")) == {"a": ("z", 2)}


@pytest.mark.parametrize("own", FORMATS)
@pytest.mark.parametrize("loss", ["lost", "restored"])
@pytest.mark.parametrize("remedy", ["resume", "append"])
def test_index_is_rebuilt_from_the_table(project, path, broker, own, loss, remedy):
    read_own_topic(project, broker).to(table=keyed(own, order_by="n"))
    changes = Changes(keys=200)
    for commit in range(3):
        if commit == 1:
            shutil.copytree(project.folder / "checkpoint", project.folder / "backup")
        changes.send(project.topic, 300)
        project.run()
    project.delete("checkpoint")
    if loss == "restored":
        (project.folder / "backup").rename(project.folder / "checkpoint")
    changes.send(project.topic, 300)
    assert "going on could double its rows" in project.run(code=2).error
    project.config["sinks"]["out"]["on_other_checkpoint"] = remedy
    for _ in range(2):
        project.run()
        assert_state(project, changes)
        changes.send(project.topic, 300)


def test_another_engines_write_stops_it_until_that_is_undone(project, path, broker):
    read_own_topic(project, broker).to(table=keyed(write_mode="copy-on-write", targets=["iceberg"]))
    changes = Changes(keys=50)
    daemon = project.start().await_ready()
    commit_batches(project, [changes.draw(100)], daemon)
    before = DeltaTable(path).version()
    write_deltalake(path, pa.table({"key": ["theirs"]}), mode="append", schema_mode="merge")
    changes.send(project.topic, 100)
    daemon.await_log("another engine has changed the files of the keyed table")
    daemon.kill()
    assert "Undo the change" in project.run(code=2).error
    DeltaTable(path).restore(before)
    project.run()
    assert by_key(project.read("delta")) == by_key(project.read("iceberg")) == changes.rows


def test_a_second_pipeline_takes_the_table_over_and_the_first_stops(project, path, broker):
    read_own_topic(project, broker).to(table=keyed(targets=[]), on_other_checkpoint="append")
    daemon = project.start().await_ready()
    commit_batches(project, [[{"key": "a", "n": 1}]], daemon)
    second = second_pipeline(project.folder)
    second.source["schema"] = SCHEMA
    second.to(table=keyed(path=str(path), targets=[]), on_other_checkpoint="append")
    run_with(second, [{"key": "a", "n": 2}])
    project.topic.send([{"key": "a", "n": 3}])
    daemon.await_log("A keyed table has one writer")
    daemon.kill()
    assert "has been written from elsewhere" in project.run(code=2).error
    assert by_key(project.read("delta")) == {"a": (None, 2)}


def test_a_table_that_has_gone_back_is_refused(project, path):
    project.to(table=keyed())
    run_with(project, [{"key": "a", "n": 1}])
    shutil.copytree(path, project.folder / "backup")
    run_with(project, [{"key": "a", "n": 2}])
    project.delete("table")
    (project.folder / "backup").rename(path)
    assert (
        "has gone back to an earlier commit"
        in run_with(project, [{"key": "a", "n": 3}], code=2).error
    )
    project.config["sinks"] = {"anew": project.config["sinks"]["out"]}
    project.config["sinks"]["anew"]["on_other_checkpoint"] = "append"
    project.config["dropped"] = ["out"]
    project.run()
    assert by_key(project.read("delta")) == {"a": (None, 3)}


@pytest.mark.parametrize(
    ("first", "then", "message"),
    [
        ({}, {"primary_key": "key"}, "was written with no `primary_key`"),
        ({"primary_key": "key"}, {}, "and this pipeline has no `primary_key`"),
        ({"primary_key": "key"}, {"primary_key": "n"}, "this pipeline has `primary_key: [n]`"),
        ({"primary_key": "key"}, {"primary_key": "key", "write_mode": MODES[1]}, "Make them equal"),
    ],
)
def test_a_table_keeps_its_key(project, path, first, then, message):
    project.to(table=table(**first))
    run_with(project, [{"key": "a", "n": 1}])
    project.delete("checkpoint")
    project.to(table=table(**then), on_other_checkpoint="append")
    assert message in project.run(code=2).error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"primary_key": "kye"}, "table.primary_key: there is no column 'kye'"),
        ({"order_by": "n"}, "Add `primary_key`"),
        ({"primary_key": "key", "order_by": "m"}, "table.order_by: there is no column 'm'"),
        ({"primary_key": "key", "order_by": "key"}, "Name a column outside the key"),
        ({"primary_key": "key", "delete_when": "n"}, "table.delete_when"),
        (
            {"primary_key": "key", "order_by": "n", "delete_retention": "0s"},
            "table.delete_retention",
        ),
        ({"primary_key": "key", "delete_retention": "1h"}, "for a table with `order_by`"),
    ],
)
def test_wrong_settings(project, path, options, message):
    project.to(table=table(**options))
    assert message in project.check(code=2).error


def test_a_window_keeps_one_row_for_each_key(project, path):
    project.with_event_time()
    sink = table(primary_key="key", order_by="window_end")
    project.through(builtin("window", time="event", size="10s"), table=sink)
    project.add_file({"key": "a", "time": second} for second in (1, 11, 12))
    project.run("--drain")
    assert [row["count"] for row in project.read("hudi")] == [2]


@pytest.mark.parametrize("own", FORMATS)
def test_targets_that_come_later_get_the_live_rows(project, path, own):
    project.to(table=keyed(own, targets=[], partition_by=["part"]))
    changes = Changes(keys=300)
    for _ in range(2):
        for _ in range(7):
            run_with(project, changes.draw(100))
        assert all(report["path"] == str(path) for report in sync(path, own).values())
        assert_state(project, changes)


@pytest.mark.parametrize("own", FORMATS)
def test_upkeep_leaves_few_files(project, path, broker, own):
    options = {"retention": "0s", "max_history": 3, "commit_interval": "0s"}
    read_own_topic(project, broker).to(table=keyed(own, **options))
    changes = Changes(keys=3000)
    commit_batches(project, (changes.draw(200) for _ in range(90)))
    run_after = project.run()
    assert "warning sink" not in run_after.log
    assert_state(project, changes)
    stored = sum(pq.read_metadata(file).num_rows for file in delta_files(path))
    assert stored < 3 * len(changes.rows)
    assert len(list(path.glob("*.parquet"))) < 40
    assert len(list(path.glob("*.bin"))) < 25
    assert len(list(path.glob("metadata/*-deletes.parquet"))) < 15
    live = {file.name.split("_")[0] for file in path.glob("*.parquet")}
    assert {file.name[1:].split("_")[0] for file in path.glob(".*.log.*")} <= live


@pytest.mark.long
def test_rows_that_die_during_a_compaction_stay_dead(project, path, broker):
    project.source["schema"]["pad"] = "string"
    read_own_topic(project, broker).to(table=keyed(commit_interval="0s"))
    project.config["memory"] = "32MiB"
    changes = Changes(keys=60_000)

    def send(count):
        rows = changes.draw(count)
        project.topic.send(row | {"pad": changes.rng.randbytes(400).hex()} for row in rows)

    def has_carried_over():
        versions = range(DeltaTable(path).version() + 1)
        adds = (add for version in versions for add in delta_actions(path, version, "add"))
        return any("deletionVector" in add and not add["dataChange"] for add in adds)

    send(60_000)
    project.run()
    daemon = project.start().await_ready()
    for _ in range(60):
        for _ in range(100):
            send(100)
        if has_carried_over():
            break
    daemon.stop()
    assert has_carried_over()
    project.run()
    assert_state(project, changes)
    assert not list(project.folder.glob("state/**/compaction-*/*"))
