"""Compaction, history, growing columns and statistics of our own tables."""

import json
import math
import random
import signal
from datetime import UTC, date, datetime, timedelta

import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from pyiceberg.catalog.sql import SqlCatalog

from tests.support.crash_points import UPKEEP_POINTS
from tests.support.harness import FILTERED_SCHEMA, FORMATS, table, wait_until
from tests.support.lake import (
    assert_rows,
    bag,
    contents,
    delta_files,
    iceberg,
    iceberg_files,
    read_target,
)
from tests.support.table_writers import commit_batches, commit_each, read_own_topic, singles


@pytest.fixture
def path(project, broker):
    read_own_topic(project, broker)
    return project.folder / "table"


@pytest.mark.parametrize("own", FORMATS)
def test_files_and_history_stay_bounded_and_idle_time_commits_nothing(project, path, own):
    project.to(table=table(own, commit_interval="0s", retention="0s", max_history=12))
    rows = commit_each(project, singles(0, 105))
    project.run()
    assert_rows(path, rows)
    files = {str(file) for file in path.glob("*.parquet")}
    assert delta_files(path) == iceberg_files(path) == files
    assert sorted(name.split("_")[-2] for name in files) == ["0-0-0"] * 5 + ["2-0-0"]
    assert len(iceberg(path).snapshots()) <= 12
    for folder in ("_delta_log", "metadata", ".hoodie"):
        assert len(list((path / folder).iterdir())) < 70, folder

    before = contents(path)
    daemon = project.start().await_ready()
    daemon.await_commit()
    daemon.stop()
    assert contents(path) == before


def test_replaced_files_stay_for_the_retention(project, path):
    project.to(table=table("hudi", commit_interval="0s", partition_by=["key"], max_history=1))
    rows = commit_each(project, singles(0, 22))
    assert (len(delta_files(path)), len(list(path.glob("key=*/*.parquet")))) == (4, 24)
    assert len(list(path.glob(".hoodie/*.replacecommit"))) == 2
    assert_rows(path, rows)
    project.to(table=table("hudi", partition_by=["key"], retention="0s"))
    project.run()
    assert len(list(path.glob("key=*/*.parquet"))) == 4
    assert_rows(path, rows)


@pytest.mark.parametrize("behind", ["iceberg", "hudi"])
def test_file_stays_while_a_format_needs_it(project, path, behind):
    options = {"commit_interval": "0s", "retention": "0s"}
    project.to(table=table(**options))
    early = commit_each(project, singles(0, 5))
    project.to(table=table(targets=[], **options))
    later = commit_each(project, singles(5, 35))
    assert_rows(path, early, [behind])
    project.to(table=table(**options))
    project.run()
    assert_rows(path, early + later)
    project.run()
    assert {str(file) for file in path.glob("*.parquet")} == delta_files(path)
    assert_rows(path, early + later)


@pytest.mark.parametrize("own", ["delta", "iceberg"])
def test_hudi_added_after_compactions_shows_no_replaced_file(project, path, own):
    project.to(table=table(own, targets=[], commit_interval="0s"))
    rows = commit_each(project, singles(0, 23))
    project.to(table=table(own))
    project.run()
    assert (path / ".hoodie").exists()
    assert_rows(path, rows)


def test_replaced_files_stay_while_icebergs_hint_still_leads_to_them(project, path):
    project.to(table=table("delta", targets=["iceberg"], commit_interval="0s"))
    rows = commit_each(project, singles(0, 9))
    hint = path / "metadata/version-hint.text"
    before_compaction = hint.read_text()
    commit_each(project, singles(9, 12))
    newest, files = hint.read_text(), set(path.glob("*.parquet"))
    project.to(table=table("delta", targets=[], retention="0s"))
    hint.write_text(before_compaction)
    project.run()
    assert_rows(path, rows, ["iceberg"])
    hint.write_text(newest)
    project.run()
    assert set(path.glob("*.parquet")) < files


@pytest.mark.parametrize("own", FORMATS)
@pytest.mark.parametrize(
    "point", [*UPKEEP_POINTS, "file-placed", "plan-applied", "hudi-inflight", "target-synced"]
)
def test_kill_at_each_step_of_compaction_and_clean_up(project, path, own, point):
    project.to(table=table(own, commit_interval="0s", retention="0s", max_history=2))
    rows = commit_each(project, singles(0, 9))
    # The first visits of the ordinary points are the tenth commit's, and the next its compaction's.
    visit = 1 if point in UPKEEP_POINTS else 2 + (point == "target-synced")
    daemon = project.start(TAILRACE_CRASH_AT=f"{point}:{visit}")
    while daemon.running:
        assert len(rows) < 60, "it never passed the point"
        batch = singles(len(rows), len(rows) + 1)
        project.topic.send(batch)
        rows += batch
        commits = len(rows) - 9
        wait_until(lambda n=commits: not daemon.running or has_committed(daemon, n), "a commit")
    daemon.wait(-signal.SIGKILL)
    for name in FORMATS:
        found = sorted(row["amount"] for row in read_target(path, name))
        assert found == list(range(max(9, len(found)))), name
    project.run()
    assert_rows(path, rows)


def has_committed(daemon, count):
    try:
        return daemon.metric("sink_commits_total") >= count
    except (OSError, AssertionError):
        return False


def test_missed_delta_checkpoint_is_made_up_for(project, path):
    project.to(table=table(targets=[], commit_interval="0s", partition_by=["amount"]))
    rows = commit_each(project, singles(0, 9))
    project.topic.send(singles(9, 10))
    project.run(code=-9, TAILRACE_CRASH_AT="plan-done")
    assert not list(path.glob("_delta_log/*checkpoint*"))
    project.run()
    assert (
        DeltaTable(path).version()
        == json.loads((path / "_delta_log/_last_checkpoint").read_text())["version"]
        == 10
    )
    assert_rows(path, rows + singles(9, 10), ["delta"])


def test_marker_survives_compaction_and_expiry_by_deltalake(project, path):
    project.to(table=table(targets=["iceberg"], commit_interval="0s"))
    rows = commit_each(project, singles(0, 2))
    project.topic.send(singles(2, 3))
    project.run(code=-9, TAILRACE_CRASH_AT="plan-applied")
    DeltaTable(path).optimize.compact()
    DeltaTable(path).create_checkpoint()
    for version in range(4):
        (path / f"_delta_log/{version:020}.json").unlink()
    project.run()
    assert_rows(path, rows + singles(2, 3), ["delta", "iceberg"])


def test_marker_survives_a_rewrite_and_expiry_by_pyiceberg(project, path):
    project.to(table=table("iceberg", targets=["delta"], commit_interval="0s"))
    rows = commit_each(project, singles(0, 2))
    project.topic.send(singles(2, 3))
    project.run(code=-9, TAILRACE_CRASH_AT="plan-applied")
    catalog = SqlCatalog("test", uri="sqlite:///:memory:")
    catalog.create_namespace("db")
    theirs = catalog.register_table("db.t", str(path / "metadata/v4.metadata.json"))
    theirs.overwrite(theirs.scan().to_arrow())
    theirs.maintenance.expire_snapshots().older_than(datetime.now(UTC)).commit()
    assert len(theirs.snapshots()) == 1
    # As an engine without a catalog commits.
    (path / theirs.metadata_location.removeprefix("file:")).rename(
        path / "metadata/v5.metadata.json"
    )
    for file in path.glob("metadata/0000*.json"):
        file.unlink()
    project.run()
    assert_rows(path, rows + singles(2, 3), ["delta", "iceberg"])
    rows += singles(2, 3) + commit_each(project, singles(3, 4))
    assert_rows(path, rows, ["delta", "iceberg"])


def test_compaction_yields_to_another_engine(project, path):
    project.to(table=table(targets=["iceberg"], commit_interval="0s"))
    rows = commit_each(project, singles(0, 9))
    project.topic.send(singles(9, 10))
    project.run(code=-9, TAILRACE_CRASH_AT="file-placed:2")
    DeltaTable(path).delete("amount = 0")
    project.run()
    assert_rows(path, rows[1:] + singles(9, 10), ["delta", "iceberg"])


def test_foreign_file_in_our_folders_is_refused_for_hudi_until_it_is_mirrored(project, path):
    project.to(table=table(commit_interval="0s"))
    rows = commit_each(project, singles(0, 2))
    DeltaTable(path).optimize.compact()
    assert f"Remove {path}/.hoodie" in project.run(code=1).error
    project.delete("table/.hoodie")
    project.run()
    assert_rows(path, rows)


@pytest.mark.parametrize("own", FORMATS)
def test_columns_may_be_added_and_left_out(project, path, own):
    project.source["schema"] = {"key": "string", "place": "struct<lat:double>", "amount": "int64"}
    project.to(table=table(own, commit_interval="0s"))
    rows = commit_batches(
        project, [[{"key": "a", "place": {"lat": 1.5}, "amount": i}] for i in range(8)]
    )
    project.source["schema"] = {
        "tags": "list<string>",
        "place": "struct<name:string,lat:double>",
        "key": "string",
    }
    wider = {"key": "b", "place": {"lat": 2.5, "name": "x"}, "tags": ["t"]}
    expected = [row | {"place": {"lat": 1.5, "name": None}} for row in rows]
    expected += commit_batches(project, [[wider]])
    assert_rows(path, expected, ["delta", "iceberg"])
    assert len(read_target(path, "hudi")) == 9
    expected += commit_batches(project, [[wider]])
    assert_rows(path, expected)
    (file,) = delta_files(path)
    in_file = {
        field.name: int(field.metadata[b"PARQUET:field_id"]) for field in pq.read_schema(file)
    }
    assert in_file == {field.name: field.field_id for field in iceberg(path).schema().fields}
    assert list(in_file) == ["key", "place", "amount", "tags"]


@pytest.mark.parametrize("own", FORMATS)
def test_partitions_by_day_and_hour(project, path, own):
    project.source["schema"] = {"ts": "timestamp"}
    project.to(table=table(own, partition_by=[{"day": "ts", "as": "on"}, {"hour": "ts"}]))
    project.topic.send(
        [{"ts": "1969-12-31T23:59:59.999999Z"}, {"ts": "2024-03-01T01:30:00+02:00"}, {}]
    )
    project.run()
    before_1970 = datetime(1969, 12, 31, 23, 59, 59, 999999, UTC)
    rows = [
        {"ts": before_1970, "on": date(1969, 12, 31), "ts_hour": "1969-12-31-23"},
        {
            "ts": datetime(2024, 2, 29, 23, 30, tzinfo=UTC),
            "on": date(2024, 2, 29),
            "ts_hour": "2024-02-29-23",
        },
        {},
    ]
    assert_rows(path, rows)
    assert (path / "on=2024-02-29/ts_hour=2024-02-29-23").is_dir()
    assert len(iceberg_files(path, "on = '2024-02-29'")) == 1


def test_null_partition_and_odd_path_in_the_delta_log(project, path):
    project.to(table=table(partition_by=["key"]))
    project.topic.send([{"amount": 1}, {"key": "a/b c", "amount": 2}])
    project.run()
    actions = map(json.loads, (path / f"_delta_log/{1:020}.json").read_text().splitlines())
    added = {
        add["partitionValues"]["key"]: add["path"].split("/")[0]
        for action in actions
        if (add := action.get("add"))
    }
    assert added == {None: "key=__HIVE_DEFAULT_PARTITION__", "a/b c": "key=a%252Fb%20c"}


@pytest.mark.filterwarnings("ignore:The pyarrow engine")  # It leans on statistics the most.
@pytest.mark.parametrize("commits", [8, 13])
def test_filters_on_statistics_agree_with_a_full_scan(project, path, commits):
    """The larger number is after a Delta checkpoint."""
    rng = random.Random(5)
    start = datetime(2024, 1, 1, tzinfo=UTC)
    project.source["schema"] = FILTERED_SCHEMA
    project.to(table=table(commit_interval="0s", target_file_size="1KiB"))

    def row(i):
        return {
            "n": 2**53 + i,
            "time": (start + timedelta(microseconds=i * 333 + 1)).isoformat(),
            "text": rng.choice(["", "z" * 40, "é" * 40, "~" * 40]) + f"{i:03}" if i % 7 else None,
            "real": "NaN" if i % 11 == 0 else i / 3,
            "price": f"{10**17 + i}.01",
        }

    commit_batches(project, [[row(3 * commit + i) for i in range(3)] for commit in range(commits)])
    everything = read_target(path, "delta")
    assert len(iceberg_files(path, f"n = {2**53}")) == 1
    assert 1 < len(iceberg_files(path, "real = 1.0")) < commits, "only a NaN widens a file's bounds"
    comparisons = {"=": lambda a, b: a == b, ">=": lambda a, b: a >= b, "<=": lambda a, b: a <= b}
    for column in project.source["schema"]:
        known = [
            row
            for row in everything
            if row[column] is not None and not (column == "real" and math.isnan(row[column]))
        ]
        for bound in rng.sample([row[column] for row in known], 6):
            literal = (
                f"'{bound.isoformat() if column == 'time' else bound}'"
                if column in ("time", "text", "price")
                else bound
            )
            for sign, holds in comparisons.items():
                expected = bag({"n": row["n"]} for row in known if holds(row[column], bound))
                scans = {
                    "delta": DeltaTable(path).to_pyarrow_table(filters=[(column, sign, bound)]),
                    "iceberg": iceberg(path).scan(f"{column} {sign} {literal}").to_arrow(),
                }
                for name, scan in scans.items():
                    found = [
                        row
                        for row in scan.to_pylist()
                        if not (column == "real" and math.isnan(row[column]))
                    ]
                    assert bag({"n": row["n"]} for row in found) == expected, (
                        name,
                        column,
                        sign,
                        bound,
                    )
