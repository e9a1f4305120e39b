"""Checkpoints, tables, files and syncs on fake-gcs-server, behind a relay that meddles."""

import gzip
import json
import os
import time

import pytest

from tests.cluster.test_s3 import (  # noqa: F401  These hold for any object store.
    ROWS,
    test_a_second_daemon_takes_over,
    test_files_in_and_out,
    test_main_job,
    test_partition_values_that_need_escaping,
    test_sync_of_another_engines_table,
)
from tests.cluster.test_vended_credentials import (  # noqa: F401
    catalog,
    test_a_sink_renews_them_and_the_checkpoint_keeps_its_own,
    test_a_source_and_a_sync_need_no_credentials_of_their_own,
    test_revoked_ones_are_replaced,
)
from tests.support.fake_gcs import TOKEN, GcsBucket
from tests.support.harness import FORMATS, table, totals
from tests.support.lake import bag
from tests.support.relay import lose_reply
from tests.support.web_server import serving


@pytest.fixture
def new_bucket(gcs):
    return GcsBucket(gcs)


def refusal(status, message):
    return status, [], json.dumps({"error": {"code": status, "message": message}}).encode()


def add_large_file(project, bucket):
    rows = [{"key": os.urandom(500).hex(), "amount": i} for i in range(50_000)]
    project.add_file(rows)
    project.config |= {"memory": "1GiB", "batch_interval": "1h"}
    project.to(table=table("delta", bucket.url("table"), commit_interval="1h"))
    return rows


def test_large_files_go_in_parts_whatever_befalls_them(project, bucket):
    fates = {}

    def meddle(request):
        span = request.headers.get("Content-Range", "bytes */*")
        if span == "bytes */*" or not bucket.key_of(request).startswith("table/") or span in fates:
            return request.send()
        fates[span] = "lost" if fates else "cut"
        return request.send_half() if fates[span] == "cut" else lose_reply(request)

    bucket.relay.meddle = meddle
    rows = add_large_file(project, bucket)
    project.run()
    assert list(fates.values())[:3] == ["cut", "lost", "lost"]
    assert not list(fates)[-1].endswith("*")
    for name in FORMATS:
        assert sorted(project.read(name), key=lambda row: row["amount"]) == rows


@pytest.mark.parametrize("when", ["start", "end"])
def test_a_large_file_that_is_there_already_is_left_alone(project, bucket, when):
    """Google may test an upload's condition at its start. The emulator does so at its end."""

    def meddle(request):
        is_start = request.method == "POST" and "uploadType=resumable" in request.path
        if when == "start" and is_start and bucket.key_of(request) in placed:
            return refusal(412, "At least one of the pre-conditions you specified did not hold.")
        return request.send()

    rows = add_large_file(project, bucket)
    project.run(code=-9, TAILRACE_CRASH_AT="file-placed")
    placed = {key: bucket.get(key) for key in bucket.keys("table/") if key.endswith(".parquet")}
    assert max(map(len, placed.values())) > 8 << 20
    bucket.relay.meddle = meddle
    project.run()
    assert {key: bucket.get(key) for key in placed} == placed
    assert sorted(project.read("delta"), key=lambda row: row["amount"]) == rows


def test_one_write_a_second_to_a_name(project, bucket):
    """A sync replays many commits, and replaces Iceberg's hint far less often."""
    written_at, hints, throttled = {}, [], []

    def meddle(request):
        key = bucket.key_of(request)
        if request.method == "GET":
            return request.send()
        if time.monotonic() < written_at.get(key, 0) + 1:
            throttled.append(key)
            return refusal(429, "The object exceeded the rate limit for object mutation operations")
        reply = request.send()
        if reply[0] < 300:
            written_at[key] = time.monotonic()
        if key.endswith("version-hint.text"):
            hints.append(key)
        return reply

    project.through(totals(), table=table("delta", bucket.url("table")))
    options = project.config["sinks"]["out"]["table"]
    project.add_file(ROWS)
    project.run()
    targets, options["targets"] = options["targets"], []
    for _ in range(12):
        project.add_file(ROWS)
        project.run()
    options["targets"], bucket.relay.meddle = targets, meddle
    project.run()
    project.assert_table_totals(ROWS * 13)
    assert 0 < len(hints) < 8
    assert throttled
    assert [key for key in throttled if key in hints] == []


def test_listings_of_several_pages(project, bucket):
    def meddle(request):
        if "prefix=in" in request.path:
            request.path += "&maxResults=2"
        return request.send()

    bucket.relay.meddle = meddle
    for row in ROWS[:5]:
        bucket.put(f"in/{row['amount']}.jsonl", json.dumps(row).encode())
    project.source["file"]["path"] = bucket.url("in")
    assert bag(project.run().rows) == bag(ROWS[:5])
    assert any("pageToken" in path for _, path in bucket.relay.seen)


def test_an_object_that_is_labelled_as_gzip_is_read_as_it_is_stored(project, bucket):
    lines = "".join(json.dumps(row) + "\n" for row in ROWS).encode()
    bucket.put("in/a.jsonl.gz", gzip.compress(lines), "&contentEncoding=gzip")
    project.source["file"]["path"] = bucket.url("in")
    assert bag(project.run().rows) == bag(ROWS)


def test_a_store_that_ignores_conditional_writes_is_refused(project, bucket):
    def meddle(request):
        request.path = request.path.replace("ifGenerationMatch=0", "any=0")
        return request.send()

    bucket.relay.meddle = meddle
    assert "ignores conditional writes" in project.run(code=2).error
    assert bucket.keys() == []


def admitting(token):
    def meddle(request):
        is_right = request.headers["Authorization"] == f"Bearer {token}"
        return request.send() if is_right else refusal(401, "Invalid Credentials")

    return meddle


def test_mistakes_are_named(project, bucket):
    bucket.relay.meddle = admitting(TOKEN)
    refused = project.run(code=1, GOOGLE_OAUTH_ACCESS_TOKEN="a-wrong-token")
    assert "Invalid Credentials. Check the Google credentials" in refused.error
    assert "a-wrong-token" not in refused.log
    from_a_file = project.check("--connect", GOOGLE_OAUTH_ACCESS_TOKEN=TOKEN + "\n")
    assert "checkpoint can be written" in from_a_file.stdout
    project.config["checkpoint"] = "gs:/lake/c"
    assert "lacks a slash" in project.run(code=2).error
    for url, remedy in [("gs://absent/c", "Create the bucket"), ("gs:///c", "gs://BUCKET/PREFIX")]:
        project.config["checkpoint"] = url
        assert remedy in project.run(code=2).error


@pytest.mark.parametrize("key", ["a%41", "a#b", "a/../b", "a b+é..c"])
def test_a_path_that_others_read_as_a_url_gets_a_warning(project, bucket, key):
    project.to(table=table("delta", bucket.url(key)))
    assert ("as parts of a URL" in project.check().log) == (" " not in key)


def test_credentials_come_from_googles_chain(project, bucket):
    def issue(_path, _headers, body):
        assert b"refresh_token=mine" in body
        return 200, {"access_token": "issued", "token_type": "Bearer", "expires_in": 3600}

    bucket.relay.meddle = admitting("issued")
    file = project.folder / "credentials.json"
    env = {"GOOGLE_APPLICATION_CREDENTIALS": str(file), "GOOGLE_OAUTH_ACCESS_TOKEN": ""}
    assert str(file) in project.run(code=1, **env).error
    with serving(issue) as url:
        user = {"type": "authorized_user", "client_id": "a", "client_secret": "b"}
        file.write_text(json.dumps(user | {"refresh_token": "mine", "token_uri": url}))
        project.add_file(ROWS)
        assert bag(project.run(**env).rows) == bag(ROWS)
