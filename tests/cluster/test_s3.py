"""Checkpoints, tables, files and syncs on a real S3 server, behind a relay that meddles."""

import gzip
import io
import itertools
import json
import os
import random
from email.utils import formatdate

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from deltalake import DeltaTable, write_deltalake

from tests.support.harness import FORMATS, final_totals, table, tailrace, totals
from tests.support.marks import short_for
from tests.support.relay import SLOW_DOWN, lose_reply
from tests.support.weather import as_sessions, expected_sessions, watch_stations

ROWS = [{"key": f"k{i % 7}", "amount": i} for i in range(50)]


def unreliable(seed):
    """Of ten requests, one is throttled and one loses its reply."""
    chance, struck = random.Random(seed), set()

    def meddle(request):
        draw = chance.random()
        if draw < 0.2:
            struck.add((request.method.replace("POST", "PUT"), draw < 0.1))
            return SLOW_DOWN if draw < 0.1 else lose_reply(request)
        return request.send()

    return meddle, struck


@pytest.mark.parametrize("own", short_for("hudi", FORMATS))
def test_main_job(project, broker, bucket, readings, own):
    bucket.relay.meddle, struck = unreliable(1)
    topic = broker.new_topic(partitions=3)
    project.read_from(topic)
    watch_stations(project, own=own, path=bucket.url("table"), partition_by=["origin"])
    project.config["snapshot_interval"] = "1s"
    for part, readings_sent in enumerate(itertools.batched(readings, 9000)):
        daemon = project.start().await_ready()
        for partition, station in enumerate(("EWR", "JFK", "LGA")):
            topic.send(
                (r | {"temp": 1} for r in readings_sent if r["origin"] == station), partition
            )
        daemon.await_metric("sink_commits_total", 1)
        daemon.kill() if part % 2 else daemon.stop()
        project.delete("state")
    project.run("--drain")
    for name in FORMATS:
        assert as_sessions(project.read(name)) == expected_sessions(readings), name
    project.tool("checkpoint", "--verify")
    assert {("PUT", True), ("PUT", False), ("GET", True), ("GET", False)} <= struck


@pytest.mark.parametrize("scheme", short_for("s3", ["s3", "s3a"]))
def test_sync_of_another_engines_table(project, bucket, scheme):
    bucket.relay.meddle, struck = unreliable(2)
    dataset = {"tableBasePath": bucket.url("theirs/").replace("s3:", f"{scheme}:")}
    datasets = {
        "sourceFormat": "DELTA",
        "targetFormats": ["ICEBERG", "HUDI"],
        "datasets": [dataset],
    }
    project.text = yaml.safe_dump(datasets)
    rows = [{"key": key, "amount": i} for i, key in enumerate(["a b", "c+d", "e%f", "é=ü"] * 2)]
    for mode in ("snapshot", "incremental"):
        write_deltalake(bucket.url("theirs"), pa.Table.from_pylist(rows), mode="append")
        if mode == "incremental":
            DeltaTable(bucket.url("theirs")).delete("amount = 0")
        assert [row["mode"] for row in project.start(command="sync").wait().rows] == [mode] * 2
    expected = sorted(rows[1:] * 2, key=str)
    for name, path in [("iceberg", "theirs"), ("hudi", "theirs/_hudi")]:
        assert sorted(project.read(name, path), key=str) == expected
    assert struck


@pytest.mark.short
def test_partition_values_that_need_escaping(project, bucket):
    rows = [{"key": key, "amount": 1} for key in ("a b", "c+d", "é", "x=y")]
    project.add_file(rows)
    project.to(table=table("iceberg", bucket.url("table"), partition_by=["key"]))
    project.run()
    for name in ("delta", "iceberg"):
        assert sorted(project.read(name), key=str) == sorted(rows, key=str)


@pytest.mark.short
def test_files_in_and_out(project, bucket):
    lines = "".join(json.dumps(row) + "\n" for row in ROWS).encode()
    parquet = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(ROWS), parquet)
    for key, content in {
        "in/a.jsonl": lines.rstrip(),
        "in/b.jsonl.gz": gzip.compress(lines),
        "in/empty.jsonl": b"",
        "in/_SUCCESS": b"x",
        "in/day=1/c.parquet": parquet.getvalue(),
        "in/day=1/deeper/d.parquet": b"x",
        "input.jsonl": lines,
    }.items():
        bucket.put(key, content)
    places = {"folder": "in", "glob": "in/*/*.parquet", "one": "input.jsonl"}
    project.config["sources"] = {
        name: project.source | {"file": {"path": bucket.url(key)}} for name, key in places.items()
    }
    out = {"path": bucket.url("out"), "roll_interval": "50ms"}
    project.config["sinks"] = {"out": {"input": list(places), "file": out}}
    project.run()
    daemon = project.start().await_ready()
    bucket.put("in/later.jsonl", lines)
    daemon.await_metric("sink_rows_total", len(ROWS))
    daemon.stop()
    written = b"".join(map(bucket.get, bucket.keys("out/"))).splitlines()
    assert sorted(map(json.loads, written), key=str) == sorted(ROWS * 5, key=str)
    assert (
        "amount: int64" in tailrace("infer", bucket.url("input.jsonl"), cwd=project.folder).stdout
    )


def test_listings_of_several_pages(project, bucket):
    for number in range(1100):
        bucket.put(f"in/{number}.jsonl", json.dumps({"key": "a", "amount": number}).encode())
    project.source["file"]["path"] = bucket.url("in")
    assert sorted(row["amount"] for row in project.run().rows) == list(range(1100))
    assert any("continuation-token" in path for _, path in bucket.relay.seen)


def test_large_files_go_in_parts_whatever_befalls_them(project, bucket):
    struck = set()

    def meddle(request):
        kind = (request.method, request.path.partition("?")[2][:8], "/table/" in request.path)
        if kind in struck or not request.path.partition("?")[2].startswith(("partNum", "uploadId")):
            return request.send()
        struck.add(kind)
        return request.send_half() if request.method == "PUT" else lose_reply(request)

    bucket.relay.meddle = meddle
    rows = [{"key": os.urandom(500).hex(), "amount": i} for i in range(50_000)]
    project.add_file(rows)
    project.config |= {"memory": "1GiB", "batch_interval": "1h"}
    project.to(table=table("delta", bucket.url("table"), commit_interval="1h"))
    project.run()
    assert {("PUT", "partNumb", True), ("POST", "uploadId", True)} <= struck
    for name in FORMATS:
        assert sorted(project.read(name), key=lambda row: row["amount"]) == rows
    assert "Uploads" not in bucket.store.client.list_multipart_uploads(Bucket=bucket.name)


@pytest.mark.short
def test_a_store_that_ignores_conditional_writes_is_refused(project, bucket):
    def meddle(request):
        reply = request.send()
        return (200, [], b"") if reply[0] == 412 else reply

    bucket.relay.meddle = meddle
    project.add_file(ROWS)
    for checkpoint in (bucket.url("checkpoint"), "checkpoint"):
        project.config["checkpoint"] = checkpoint
        project.to(table=table(path=bucket.url("table")))
        assert "ignores conditional writes" in project.run(code=2).error
        assert bucket.keys() == []


def test_retries_end_and_nothing_is_lost(project, bucket):
    project.through(totals(), table=table(path=bucket.url("table")))
    daemon = project.start().await_ready()
    bucket.relay.meddle = lambda r: lose_reply(r) if "/commits/" in r.path else r.send()
    project.add_file(ROWS)
    assert "cannot write " + bucket.url("checkpoint/shard-0/commits/") in daemon.wait(1, 120).error
    bucket.relay.meddle = lambda request: request.send()
    project.run()
    project.assert_table_totals(ROWS)


@pytest.mark.short
def test_a_denial_without_a_cause_is_tried_again(project, bucket):
    """After a clock jump, a HEAD looks so if another request has corrected the SDK's time first."""
    denied = set()

    def deny_each_once(request):
        if request.method != "HEAD" or request.path in denied:
            return request.send()
        denied.add(request.path)
        return 403, [("Date", formatdate(usegmt=True)), ("Content-Length", "0")], b""

    bucket.relay.meddle = deny_each_once
    project.through(totals(), table=table(path=bucket.url("table")))
    project.add_file(ROWS)
    assert ": 403 " not in project.run().log
    assert any("/epochs/" in path for path in denied)
    bucket.relay.meddle = lambda request: request.send()
    project.assert_table_totals(ROWS)


@pytest.mark.short
def test_a_second_daemon_takes_over(project, bucket):
    project.through(totals(), table=table(path=bucket.url("table")))
    project.add_file(ROWS)
    first = project.start()
    first.await_metric("sink_commits_total", 1)
    second = project.start().await_ready()
    assert "taken over" in first.wait(1).error
    project.add_file(ROWS)
    second.await_metric("sink_commits_total", 1)
    second.stop()
    project.assert_table_totals(ROWS * 2)
    assert project.totals_in_state() == final_totals(ROWS * 2)


@pytest.mark.short
def test_mistakes_are_named(project, bucket):
    secret = "a-wrong-secret"
    refused = project.run(code=1, AWS_SECRET_ACCESS_KEY=secret)
    assert ("Check the AWS credentials" in refused.error, secret in refused.log) == (True, False)
    assert "checkpoint can be written" in project.check("--connect").stdout
    assert bucket.keys() == []
    project.config["checkpoint"] = "s3://no-such-bucket/checkpoint"
    assert "Create the bucket" in project.run(code=2).error


@pytest.mark.short
def test_a_sync_looks_for_deleted_files_by_listing(project, bucket):
    project.to(table=table(path=bucket.url("table"), targets=["iceberg"], target_file_size="1KiB"))
    project.add_file({"key": f"k{i}", "amount": i} for i in range(5000))
    project.run()
    files = [key for key in bucket.keys("table/") if key.endswith(".parquet")]
    assert len(files) > 20
    bucket.relay.seen.clear()
    project.run()
    assert len([path for _, path in bucket.relay.seen if path.endswith(".parquet")]) < 5
