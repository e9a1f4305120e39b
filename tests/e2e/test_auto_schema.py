"""`schema: auto`, and what a typed schema does with the fields that it lacks."""

import json
import signal
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.harness import FORMATS, builtin, table, wait_until
from tests.support.lake import assert_rows, bag


@pytest.fixture
def auto(project):
    project.source["schema"] = "auto"
    return project


def test_the_types_follow_from_the_values(auto):
    first = {"n": 1, "x": 1, "at": "2024-02-29T12:00:00+01:00", "on": "2024-02-29", "zip": "007"}
    second = {"x": 2.5, "ok": True, "o": {"tags": ["a"], "none": None}, "big": 2**70, "no": []}
    auto.add_file([first, second])
    auto.to(table=table())
    auto.run()
    first |= {"x": 1.0, "at": datetime(2024, 2, 29, 11, tzinfo=UTC), "on": date(2024, 2, 29)}
    second = {"x": 2.5, "ok": True, "o": {"tags": ["a"]}, "big": str(2**70)}
    assert_rows(auto.folder / "table", [first, second])


@pytest.mark.parametrize("own", FORMATS)
def test_new_fields_become_columns_while_it_runs(auto, own):
    auto.to(table=table(own))
    daemon = auto.start()
    daemon.await_ready()
    rows = [{"id": 1}, {"id": 2, "o": {"a": 1}}, {"id": 3, "o": {"b": [{"c": "x"}]}, "more": 1.5}]
    for count, row in enumerate(rows, 1):
        auto.add_file([row])
        daemon.await_metric("sink_rows_total", count)
    assert "o.b" in daemon.stop().log
    rows[1]["o"]["b"], rows[2]["o"]["a"] = None, None
    assert_rows(auto.folder / "table", rows)


def test_a_value_of_another_type_gets_a_column_of_its_own(auto):
    auto.to(table=table())
    auto.add_file([{"v": 1, "l": [1], "o": {"a": 1}}])
    auto.run()
    auto.add_file([{"v": 2.5, "l": [1, 0.5]}, {"v": 3, "o": "text"}])
    assert "v_double" in auto.run().log
    auto.add_file([{"v": "12"}, {"v": {"deep": 1}, "l": []}, {"v": 4.5, "o": {"b": False}}])
    auto.run()
    assert_rows(
        auto.folder / "table",
        [
            {"v": 1, "l": [1], "o": {"a": 1, "b": None}},
            {"v_double": 2.5, "l_list": [1.0, 0.5]},
            {"v": 3, "o_string": "text"},
            {"v_string": "12"},
            {"v_string": '{"deep": 1}', "l": []},
            {"v_double": 4.5, "o": {"a": None, "b": False}},
        ],
    )


def test_without_a_table_integers_widen_to_doubles_and_no_row_is_printed_twice(auto):
    auto.config["workers"] = 1
    auto.add_file([{"v": 1}])
    assert auto.run().rows == [{"v": 1}]
    auto.add_file([{"v": i} for i in range(6000)] + [{"v": 0.5}, {"v": 2**60 + 1}])
    rows = auto.run().rows
    assert [row["v"] for row in rows] == [*range(6000), 0.5, None]
    assert rows[-1]["v_int64"] == 2**60 + 1


def test_a_json_array_goes_on_from_the_record_that_needs_a_column(auto):
    rows = [{"id": i} for i in range(6000)] + [{"id": -1, "late": True}]
    (auto.folder / "in/all.json").write_text(json.dumps(rows, indent=1))
    assert bag(auto.run().rows) == bag(rows)


def test_fields_beyond_the_limit_are_kept_as_json(auto):
    auto.source["max_columns"] = 3
    auto.add_file([{"a": 1, "o": {"x": 1, "y": 2}, "b": "two"}, {"a": 2}])
    outcome = auto.run()
    assert "max_columns" in outcome.log
    assert outcome.rows == [
        {"a": 1, "o": {"x": 1}, "_rest": '{"o":{"y":2},"b":"two"}'},
        {"a": 2, "o": None, "_rest": None},
    ]


def test_an_object_of_many_keys_is_a_map(auto):
    rows = [{"counts": {f"user-{i}": i}} for i in range(300)]
    auto.add_file(rows)
    assert auto.run().rows == [{"counts": {f"user-{i}": str(i)}} for i in range(300)]


def test_declared_columns_win_and_feed_partitions_and_operators(auto):
    auto.source["columns"] = {"at": {"type": "timestamp", "unit": "s"}, "price": "decimal(5,2)"}
    op = builtin("dedupe", key="id")
    auto.through(op, table=table(partition_by=[{"day": "at"}]))
    daemon = auto.start()
    daemon.await_log("The pipeline waits")
    auto.add_file([{"id": 1, "at": 0, "price": 1}, {"id": 1}])
    wait_until(lambda: daemon.metric("sink_rows_total"), "the first row")
    auto.add_file([{"id": 1, "new": 1}, {"id": 2, "at": 86400, "new": 2}])
    daemon.await_metric("sink_rows_total", 2)
    daemon.stop()
    found = {(row["id"], row["at_day"].day, row["new"]) for row in auto.read("delta")}
    assert found == {(1, 1, None), (2, 2, 2)}


def test_a_column_that_a_sink_needs_and_the_records_lack_stores_nothing(auto):
    auto.add_file([{"at": 5}])
    auto.to(table=table(partition_by=[{"day": "at"}]))
    assert "is not checked" in auto.check().stdout
    assert "`columns`" in auto.run(code=2).error
    assert not (auto.folder / "checkpoint/learned").exists()


def test_any_name_gets_a_column_in_a_table(auto):
    row = {"@timestamp": 1, "user-agent": "a", "user_agent": "b", "k8s.pod": {"2nd": 1}, "é": 3}
    auto.add_file([row | {"ID": 4, "id": 5, "": 6}])
    auto.to(table=table(partition_by="user-agent"))
    auto.run()
    named = {"_timestamp": 1, "user_agent": "a", "user_agent_2": "b", "k8s_pod": {"_2nd": 1}}
    assert_rows(auto.folder / "table", [named | {"_xE9": 3, "ID": 4, "id_2": 5, "_": 6}])


@pytest.mark.parametrize("point", ["inputs-learned", "batch-committed:3", "plan-written"])
def test_a_kill_around_a_new_column_loses_and_doubles_nothing(auto, point):
    auto.to(table=table(commit_interval="1h"))
    rows = [{"id": 0}]
    auto.add_file(rows)
    auto.run()
    rows += [{"id": i} | ({"new": i} if i > 20_000 else {}) for i in range(1, 30_000)]
    auto.add_file(rows[1:])
    auto.run(code=-signal.SIGKILL, TAILRACE_CRASH_AT=point)
    auto.run()
    assert_rows(auto.folder / "table", rows)


def test_shards_learn_apart_and_share_one_table(auto, broker):
    topic = broker.new_topic(3)
    auto.read_from(topic)
    auto.to(table=table())
    auto.config |= {"name": topic.name, "shards": 3}
    rows = [{"id": p, f"only{p}": p} for p in range(3)]
    for partition, row in enumerate(rows):
        topic.send([row], partition)
    auto.run()
    assert_rows(auto.folder / "table", rows)

    daemon = auto.start()
    daemon.await_ready()
    rows.append({"id": 3, "late": "x"})
    topic.send(rows[-1:], 2)
    daemon.until(lambda: len(auto.read("delta")) == 4, "the row with the new column")
    daemon.stop()
    assert_rows(auto.folder / "table", rows)


def test_parquet_files_widen_a_table_in_every_format(auto):
    auto.source["format"] = "parquet"
    for own in FORMATS:
        auto.config["sinks"][own] = {"input": "rows", "table": table(own, path=own)}
    narrow = {"n": pa.int32(), "x": pa.float32(), "d": pa.decimal128(3, 1)}
    wide = {"n": pa.int64(), "x": pa.float64(), "d": pa.decimal128(30, 1)}
    rows = []
    for types, n in ((narrow, 1), (wide, 2**40), (narrow, 2)):
        values = pa.table({"n": [n], "x": [n + 0.5], "d": [f"{n}.5"]}).cast(pa.schema(types))
        pq.write_table(values, auto.folder / f"in/{n}.parquet")
        rows += values.to_pylist()
        auto.run()
    for own in FORMATS:
        assert_rows(auto.folder / own, rows)


def test_a_typed_schema_warns_once_of_each_field_that_it_passes_over(project):
    project.source["schema"] = {"key": "string", "o": "struct<a:int64>"}
    project.add_file([{"key": "k", "flat": 1}] * 300 + [{"o": {"a": 1, "b": 2}, "flat": 1}] * 2)
    log = project.run().log
    assert [log.count(f"no column reads the field '{name}'") for name in ("flat", "o.b")] == [1, 1]
    project.source["other_fields"] = "ignore"
    project.add_file([{"flat": 1}])
    assert "no column reads" not in project.run().log


def test_rest_and_value_keep_what_no_column_reads(project):
    project.source["schema"] = {
        "id": "int64",
        "items": "list<struct<sku:string>>",
        "rest": {"from": "rest"},
        "whole": {"type": "string", "from": "value"},
    }
    lines = [b'{"id":1,"items":[{"sku":"a"},{"n":1.50}],"x":{"y": null},"z":null}', b'{"id":2}']
    project.add_file(lines)
    outcome = project.run()
    assert [row["rest"] for row in outcome.rows] == [
        '{"items":[null,{"n":1.50}],"x":{"y": null}}',
        None,
    ]
    assert [row["whole"].encode() for row in outcome.rows] == lines
    assert "no column reads" not in outcome.log


def test_a_file_of_one_record_keeps_the_fields_around_its_list(auto):
    row = {"order": 1, "items": [{"sku": "a"}, {"sku": "b"}]}
    auto.add_file([row])
    assert auto.run().rows == [row]


def test_text_sinks_get_the_names_as_they_are(auto):
    row = {"a.b": 1, "a_b": 2, "id": 3, "ID": 4}
    auto.add_file([row])
    assert auto.run().rows == [row]


def test_a_field_cannot_take_the_name_of_a_column_that_the_table_adds(auto):
    auto.add_file([{"id": 1, "at": "2024-01-31T00:00:00Z", "at_day": "x", "_hoodie_record_key": 5}])
    auto.to(table=table(partition_by=[{"day": "at"}]))
    auto.run()
    for own in FORMATS:
        (row,) = auto.read(own)
        assert (row["at_day_2"], row["_hoodie_record_key_2"]) == ("x", 5)


def test_a_later_column_has_the_type_that_it_is_named_after(auto):
    auto.add_file([{"t": True}])
    auto.run()
    auto.add_file([{"t": 1}, {"t": "n/a"}])
    assert [(row["t_int64"], row["t_string"]) for row in auto.run().rows] == [
        (1, None),
        (None, "n/a"),
    ]
