"""Checkpoints, tables, files and syncs on Azurite, behind a relay that meddles."""

import os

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
from tests.support.azurite import KEY, Container
from tests.support.harness import FORMATS, table
from tests.support.relay import lose_reply


@pytest.fixture
def new_bucket(azurite):
    return Container(azurite)


def test_large_files_go_in_blocks_whatever_befalls_them(project, bucket):
    struck = set()

    def meddle(request):
        kind = ("comp=blocklist" in request.path, "/table/" in request.path)
        if kind in struck or "comp=block" not in request.path:
            return request.send()
        struck.add(kind)
        return lose_reply(request) if kind[0] else request.send_half()

    bucket.relay.meddle = meddle
    rows = [{"key": os.urandom(500).hex(), "amount": i} for i in range(50_000)]
    project.add_file(rows)
    project.config |= {"memory": "1GiB", "batch_interval": "1h"}
    project.to(table=table("delta", bucket.url("table"), commit_interval="1h"))
    project.run()
    assert {(True, True), (False, True)} <= struck
    for name in FORMATS:
        assert sorted(project.read(name), key=lambda row: row["amount"]) == rows


def test_listings_of_several_pages(project, bucket):
    def meddle(request):
        status, headers, body = request.send()
        # Azure may end a page anywhere, and even send an empty one.
        if (
            "comp=list" in request.path
            and "prefix=in" in request.path
            and "marker" not in request.path
        ):
            return (
                status,
                headers,
                b"<EnumerationResults><Blobs/><NextMarker>in/</NextMarker></EnumerationResults>",
            )
        return status, headers, body

    bucket.relay.meddle = meddle
    bucket.put("in/a.jsonl", b'{"key": "a", "amount": 1}')
    project.source["file"]["path"] = bucket.url("in")
    assert project.run().rows == [{"key": "a", "amount": 1}]
    assert any("marker" in path for _, path in bucket.relay.seen)


def test_a_store_that_ignores_conditional_writes_is_refused(project, bucket):
    def meddle(request):
        if "If-None-Match" in request.headers and request.body == b"second":
            return replies[-1]
        replies.append(request.send())
        return replies[-1]

    replies, bucket.relay.meddle = [], meddle
    assert "ignores conditional writes" in project.run(code=2).error
    assert bucket.keys() == []


@pytest.mark.parametrize("own", ["delta", "iceberg"])
def test_each_spelling_is_the_same_place(project, bucket, own):
    url = bucket.url("table")
    others = [("abfss:", "abfs:"), (".dfs.", ".blob."), ("@tailrace.dfs.", "@TAILRACE.BLOB.")]
    for path in (url, *(url.replace(*spelling) for spelling in others)):
        project.to(table=table(own, path))
        project.add_file([{"key": "a", "amount": 1}])
        project.run(AZURE_STORAGE_ACCOUNT_KEY=KEY + "\r\n")
    assert [len(project.read(name)) for name in FORMATS] == [4, 4, 4]


def test_wrong_credentials_are_named_and_not_shown(project, bucket):
    secret = "YS13cm9uZy1zZWNyZXQ="
    refused = project.run(code=1, AZURE_STORAGE_ACCOUNT_KEY=secret)
    assert ("Check the Azure credentials" in refused.error, secret in refused.log) == (True, False)
    assert "checkpoint can be written" in project.check("--connect").stdout
    malformed = project.run(code=1, AZURE_STORAGE_ACCOUNT_KEY="not a key!")
    assert "AZURE_STORAGE_ACCOUNT_KEY is not Base64" in malformed.error


@pytest.mark.parametrize(
    ("url", "remedy"),
    [
        ("abfss://absent@tailrace.dfs.core.windows.net/c", "Create the container"),
        ("wasbs://lake@tailrace.blob.core.windows.net/c", "Write it in one of those forms"),
        ("abfss://container/c", "names no account"),
        ("abfs:/lake@tailrace.dfs.core.windows.net/c", "lacks a slash"),
        ("abfss://lake@tailrace.dfs.core.windows.net/c?sv=1&sig=x", "set AZURE_STORAGE_SAS_TOKEN"),
    ],
)
def test_a_wrong_path_is_named(project, bucket, url, remedy):
    project.config["checkpoint"] = url
    assert remedy in project.run(code=2).error
