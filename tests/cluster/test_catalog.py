"""Apache Iceberg's REST catalog server, with PyIceberg as the other client."""

import contextlib
import hashlib
import json
import os
import re
import subprocess
import time
import urllib.parse
import uuid
from pathlib import Path

import pyarrow as pa
import pytest
import yaml
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from pyiceberg.catalog.rest import RestCatalog

from tests.support.changes import SCHEMA, Changes, by_key, keyed
from tests.support.harness import FORMATS, as_totals, running_totals, table, totals, wait_until
from tests.support.lake import bag
from tests.support.ports import free_port
from tests.support.relay import Relay, lose_reply
from tests.support.store import LOGIN, Bucket

ROWS = [{"key": f"k{i % 3}", "amount": i} for i in range(10)]


@pytest.fixture(scope="session")
def server(store, tmp_path_factory):
    """Its port."""
    folder, port = tmp_path_factory.mktemp("catalog"), free_port()
    warehouse = Bucket(store)
    command = [f"{os.environ['JAVA_HOME']}/bin/java", "-cp", os.environ["TAILRACE_CATALOG_JARS"]]
    command += ["-XX:TieredStopAtLevel=1"]  # It lives too briefly to repay the optimizing compiler.
    command += [Path(__file__).with_name("CatalogServer.java"), str(port)]
    command += [warehouse.url("warehouse"), store.url]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            told = (folder / "log").read_text
            wait_until(
                lambda: "Started oejs.Server" in told() or process.poll(), "the catalog", 120
            )
            assert process.poll() is None, told()
            # Its first table loads the S3 client. On a busy machine that takes longer than the
            # daemon waits for a catalog.
            client = RestCatalog("test", uri=f"http://127.0.0.1:{port}", **store.iceberg)
            client.create_namespace("warm_up")
            client.create_table("warm_up.rows", pa.schema({"key": pa.string()}))
            yield port
        finally:
            process.kill()


@pytest.fixture
def catalog(server, store, project, bucket):
    """PyIceberg's client, with a new namespace, and the relay that the project goes through."""
    made = RestCatalog("test", uri=f"http://127.0.0.1:{server}", **store.iceberg)
    made.relay, made.space = Relay(server), f"db_{uuid.uuid4().hex[:8]}"
    made.rows = lambda name: made.load_table(name).scan().to_arrow().to_pylist()
    project.config["catalog"] = {"uri": made.relay.url}
    yield made
    project.close()
    made.relay.close()


def is_commit(request):
    return request.method == "POST" and b"add-snapshot" in request.body


@pytest.mark.short
def test_a_name_alone_lets_the_catalog_place_the_table(project, catalog):
    name = f"{catalog.space}.inner.totals"
    named = table("iceberg", partition_by=["key"], name=name, max_history=2)
    del named["path"]
    project.through(totals(), table=named)
    assert "will choose a place" in project.check("--connect").stdout
    assert not catalog.namespace_exists(catalog.space)
    for _ in range(4):
        project.add_file(ROWS)
        project.run()
    assert as_totals(catalog.rows(name)) == running_totals(ROWS * 4)
    listed = catalog.load_table(name)
    assert len(listed.snapshots()) == 2
    assert len(listed.scan("key = 'k1'").plan_files()) == 4
    for other in FORMATS:
        rows = project.bucket.store.read(other, listed.location())
        assert as_totals(rows) == running_totals(ROWS * 4)


@pytest.mark.parametrize("is_local", [False, True], ids=["s3", "local"])
@pytest.mark.parametrize("own", FORMATS)
def test_nested_and_new_columns(project, bucket, catalog, own, is_local):
    name, path = f"{catalog.space}.rows", "table" if is_local else bucket.url("table")
    place = {"type": "struct", "fields": {"names": "list<string>", "lat": "double"}}
    project.source["schema"] = {"place": place, "key": "string"}
    project.to(table=table(own, path, name=name, partition_by=["key"]))
    rows = [{"place": {"names": ["x"], "lat": 1.5}, "key": "a"}]
    project.add_file(rows)
    project.run()
    project.source["schema"]["amount"] = "int64"
    project.add_file(more := [rows[0] | {"amount": 1}])
    project.run()
    assert bag(catalog.rows(name)) == bag(rows + more)


@pytest.mark.parametrize(
    ("own", "version"),
    [
        pytest.param("iceberg", 2, marks=pytest.mark.short),
        ("iceberg", 3),
        ("delta", 3),
        ("hudi", 2),
    ],
)
def test_a_keyed_table(project, bucket, catalog, own, version):
    name, changes = f"{catalog.space}.keyed", Changes(keys=300)
    project.source["schema"] = SCHEMA
    options = {"iceberg_version": version, "partition_by": ["part"], "max_history": 3}
    project.to(table=keyed(own, path=bucket.url("table"), name=name, retention="0s", **options))
    for _ in range(13):
        project.add_file(changes.draw(100))
        project.run()
    assert catalog.load_table(name).format_version == version
    for rows in (catalog.rows(name), *map(project.read, FORMATS)):
        assert by_key(rows) == changes.rows


@pytest.mark.parametrize("own", ["iceberg", "delta"])
def test_a_table_that_is_there_is_registered(project, bucket, catalog, own):
    name = f"{catalog.space}.totals"
    project.through(totals(), table=table(own, bucket.url("table")))
    options = project.config["sinks"]["out"]["table"]
    for count in (1, 2, 3):
        project.add_file(ROWS)
        project.run()
        options["name"] = name
        project.assert_table_totals(ROWS * count)
    assert as_totals(catalog.rows(name)) == running_totals(ROWS * 3)
    del options["name"]
    assert "Give the table's `name`" in project.run(code=2 if own == "iceberg" else 1).error
    options |= {"name": name, "path": bucket.url("elsewhere")}
    assert f"is at {bucket.url('table')}" in project.run(code=2).error


@pytest.mark.short
@pytest.mark.parametrize("fate", ["lost", "gateway", "late", "rival"])
def test_a_commit_of_unknown_fate_lands_once(project, bucket, catalog, fate):
    name, struck = f"{catalog.space}.totals", []
    outside = {"key": "outside", "count": 0, "sum": 0}

    def meddle(request):
        if not is_commit(request) or struck:
            return request.send()
        struck.append(fate)
        if fate == "rival":
            theirs = catalog.load_table(name)
            theirs.append(pa.Table.from_pylist([outside], schema=theirs.schema().as_arrow()))
            return request.send()
        request.send_after(1) if fate == "late" else lose_reply(request)
        return (504, [], b"upstream timed out") if fate == "gateway" else None

    catalog.relay.meddle = meddle
    project.through(totals(), table=table("iceberg", bucket.url("table"), name=name, targets=[]))
    project.add_file(ROWS)
    project.run()
    time.sleep(1.5 if fate == "late" else 0)
    assert struck
    expected = running_totals(ROWS) + as_totals([outside] if fate == "rival" else [])
    assert as_totals(catalog.rows(name)) == expected


@pytest.mark.short
def test_sync_by_name_and_a_path_wins(project, bucket, catalog):
    catalog.create_namespace(catalog.space)
    written = {}
    for own, rows in {"first": ROWS[:1], "second": ROWS[1:]}.items():
        rows = pa.Table.from_pylist(rows)
        written[own] = catalog.create_table(f"{catalog.space}.{own}", rows.schema, bucket.url(own))
        written[own].append(rows)
    del project.config["sources"], project.config["sinks"]
    sync = {"name": f"{catalog.space}.first", "format": "iceberg", "targets": ["delta"]}
    project.config["sync"] = {"theirs": sync | {"path": bucket.url("second")}}
    project.run()
    assert (bag(project.read("delta", "second")), bucket.keys("first/_delta")) == (
        bag(ROWS[1:]),
        [],
    )
    project.config["sync"] = {"theirs": sync}
    project.run()
    assert project.read("delta", "first") == ROWS[:1]
    sync["name"] += "_absent"
    assert "the catalog has no table" in project.run(code=2).error


def test_xtables_catalog_file(project, bucket, catalog):
    project.to(table=table("hudi", bucket.url("table"), targets=[]))
    project.add_file(ROWS)
    project.run()
    dataset = {"tableBasePath": bucket.url("table"), "tableName": "t", "namespace": catalog.space}
    project.text = yaml.safe_dump(
        {"sourceFormat": "HUDI", "targetFormats": ["ICEBERG"], "datasets": [dataset]}
    )
    options = {"uri": catalog.relay.url, "io-impl": "any"}
    described = {"catalogImpl": "org.apache.iceberg.rest.RESTCatalog", "catalogOptions": options}
    (project.folder / "catalog.yaml").write_text(yaml.safe_dump(described | {"catalogName": "c"}))
    project.start("-i", project.folder / "catalog.yaml", command="sync").wait()
    assert bag(catalog.rows(f"{catalog.space}.t")) == bag(ROWS)


class Gate:
    """In front of the server, which checks nobody: tokens, a warehouse and its prefix."""

    def __init__(self, token):
        self.token, self.issued = token, 0

    def __call__(self, request):
        def reply(status, body):
            return status, [], json.dumps(body).encode()

        if request.path == "/v1/oauth/tokens":
            form = dict(urllib.parse.parse_qsl(request.body.decode()))
            login = {"client_id": "pipeline", "client_secret": "s3&cret word", "scope": "catalog"}
            if form != login | {"grant_type": "client_credentials"}:
                return reply(401, {"error": "invalid_client"})
            self.issued += 1
            return reply(
                200, {"access_token": self.token, "token_type": "bearer", "expires_in": 600}
            )
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return reply(401, {"error": {"message": "Not authorized", "code": 401}})
        if request.path == "/v1/config?warehouse=main%20house":
            return reply(200, {"defaults": {}, "overrides": {"prefix": "house"}})
        if not request.path.startswith("/v1/house/"):
            return reply(404, {})
        request.path = request.path.replace("/house", "", 1)
        return request.send()


@pytest.mark.short
@pytest.mark.parametrize("kind", ["token", "oauth2"])
def test_credentials(project, bucket, catalog, kind):
    catalog.relay.meddle = gate = Gate("first-token")
    name = f"{catalog.space}.totals"
    project.through(totals(), table=table("iceberg", bucket.url("table"), name=name))
    secret = gate.token if kind == "token" else "s3&cret word"
    login = (
        {"token": "${S}"} if kind == "token" else {"client_id": "pipeline", "client_secret": "${S}"}
    )
    project.config["catalog"] |= login | {"warehouse": "main house"}
    assert "Check the credentials under `catalog`" in project.run(code=1, S="wrong").error
    daemon = project.start("--log-level", "debug", S=secret)
    for count in (1, 2):
        project.add_file(ROWS)
        daemon.await_metric("sink_commits_total", count)
        if kind == "oauth2":
            gate.token = f"token-{count}"
    log = daemon.stop().log
    assert (secret in log, "first-token" in log) == (False, False)
    assert as_totals(catalog.rows(name)) == running_totals(ROWS * 2)


def refuse(status, message, *headers):
    return status, list(headers), json.dumps({"message": message}).encode()


@pytest.mark.short
@pytest.mark.parametrize("own", ["iceberg", "delta"])
def test_a_catalog_that_cannot_stage_and_words_its_own_404(project, bucket, catalog, own):
    def meddle(request):
        if b'"stage-create":true' in request.body:
            return refuse(400, "Stage create is not supported")
        reply = request.send()
        return refuse(404, "Entity not found") if reply[0] == 404 else reply

    catalog.relay.meddle = meddle
    name = f"{catalog.space}.rows"
    project.source["schema"] = {"tags": "list<string>", "key": "string", "place": "struct<x:int64>"}
    project.to(table=table(own, bucket.url("table"), name=name, partition_by=["key"]))
    project.add_file(rows := [{"tags": ["x"], "key": "a", "place": {"x": 1}}])
    project.run()
    assert catalog.rows(name) == rows


@pytest.mark.short
def test_retry_after_is_obeyed(project, bucket, catalog):
    asked = []

    def meddle(request):
        asked.append(time.monotonic())
        return refuse(429, "Slow down", ("Retry-After", "1")) if len(asked) == 1 else request.send()

    catalog.relay.meddle = meddle
    project.to(table=table("iceberg", bucket.url("table"), name=f"{catalog.space}.t", targets=[]))
    project.run()
    assert asked[1] - asked[0] >= 1


@pytest.mark.short
def test_an_overridden_uri_and_xtables_prefix_and_headers(project, bucket, catalog, server):
    def redirect(request):
        if not request.path.startswith("/v1/config"):
            return refuse(400, "Ask the other address")
        return 200, [], json.dumps({"defaults": {}, "overrides": {"uri": other.url}}).encode()

    def serve(request):
        if request.headers["X-Tenant"] != "blue" or not request.path.startswith("/v1/house/"):
            return refuse(403, "Who are you?")
        request.path = request.path.replace("/house", "", 1)
        return request.send()

    project.to(table=table("delta", bucket.url("table"), targets=[]))
    project.add_file(ROWS)
    project.run()
    dataset = {"tableBasePath": bucket.url("table"), "tableName": "t", "namespace": catalog.space}
    project.text = yaml.safe_dump(
        {"sourceFormat": "DELTA", "targetFormats": ["ICEBERG"], "datasets": [dataset]}
    )
    options = {
        "uri": catalog.relay.url,
        "prefix": "house",
        "header.X-Tenant": "blue",
        "token": None,
    }
    described = {"catalogImpl": "org.apache.iceberg.rest.RESTCatalog", "catalogOptions": options}
    (project.folder / "catalog.yaml").write_text(yaml.safe_dump(described))
    with contextlib.closing(Relay(server)) as other:
        catalog.relay.meddle, other.meddle = redirect, serve
        project.start("-i", project.folder / "catalog.yaml", command="sync").wait()
    assert bag(catalog.rows(f"{catalog.space}.t")) == bag(ROWS)


@pytest.mark.short
def test_requests_are_signed_as_botocore_would(project, catalog):
    arn = "arn:aws:s3tables:eu-west-1:111122223333:bucket/lake"
    prefix, signed = urllib.parse.quote(arn, safe=""), []

    def meddle(request):
        names = re.search("SignedHeaders=(.*?),", request.headers["Authorization"])[1].split(";")
        headers = {name: request.headers[name] for name in names}
        theirs = AWSRequest(request.method, catalog.relay.url + request.path, headers, request.body)
        theirs.context["timestamp"] = headers["x-amz-date"]
        signer = SigV4Auth(Credentials(*LOGIN.values()), "s3tables", "eu-west-1")
        signature = signer.signature(
            signer.string_to_sign(theirs, signer.canonical_request(theirs)), theirs
        )
        is_right = request.headers["Authorization"].endswith(signature)
        digest = hashlib.sha256(request.body).hexdigest()
        signed.append(
            (request.method, request.path, is_right and headers["x-amz-content-sha256"] == digest)
        )
        request.path = request.path.replace(f"/{prefix}/", "/")
        return request.send()

    catalog.relay.meddle = meddle
    signing = {"service": "s3tables", "region": "eu-west-1"}
    project.config["catalog"] |= {"warehouse": arn, "prefix": prefix, "sigv4": signing}
    name = f"{catalog.space}.inner.rows"
    project.to(table={"name": name, "format": "iceberg"})
    project.add_file(ROWS)
    project.run()
    assert bag(catalog.rows(name)) == bag(ROWS)
    assert {method for method, _, _ in signed} == {"GET", "POST"}
    assert [path for _, path, is_right in signed if not is_right] == []
