"""The Delta and Hudi views in Glue, on moto. botocore judges each request's form and signature."""

import json
import re
import subprocess
import sys
import threading

import boto3
import pyarrow as pa
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.validate import ParamValidator
from deltalake import DeltaTable, write_deltalake

from tests.support.harness import table, totals, wait_until
from tests.support.ports import free_port, is_listening
from tests.support.relay import Relay, lose_reply

REGION, LOGIN = "eu-west-1", ("tailrace", "not-a-real-secret")
ROWS = [{"key": key, "amount": 1} for key in ("a", "b/c d", None)]
NULL = "__HIVE_DEFAULT_PARTITION__"
# botocore checks no upper bounds.
MOST_ITEMS = {"Entries": 100, "PartitionInputList": 100, "PartitionsToDelete": 25}


@pytest.fixture(scope="module")
def moto(tmp_path_factory):
    """Its port."""
    port, log = free_port(), tmp_path_factory.mktemp("moto") / "log"
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as server:
        try:
            wait_until(lambda: server.poll() is not None or is_listening(port), "moto", 60)
            assert server.poll() is None, log.read_text()
            yield port
        finally:
            server.kill()


class Glue:
    """boto3's client, and the relay that the project goes through."""

    def __init__(self, port, database):
        self.client = boto3.Session(*LOGIN, region_name=REGION).client(
            "glue", endpoint_url=f"http://127.0.0.1:{port}"
        )
        self.relay, self.database = Relay(port), database
        self.names = {name: f"{database}.{name}" for name in ("delta", "hudi")}
        self.actions, self.faults = [], []
        self.relay.meddle = self.judge

    def judge(self, request):
        action = request.headers["X-Amz-Target"].removeprefix("AWSGlue.")
        self.actions.append(action)
        body = json.loads(request.body)
        shape = self.client.meta.service_model.operation_model(action).input_shape
        if (report := ParamValidator().validate(body, shape)).has_errors():
            self.faults.append(report.generate_report())
        self.faults += [key for key, most in MOST_ITEMS.items() if len(body.get(key, [])) > most]
        names = re.search("SignedHeaders=(.*?),", request.headers["Authorization"])[1].split(";")
        headers = {name: request.headers[name] for name in {*names, "x-amz-target"}}
        theirs = AWSRequest("POST", self.relay.url + request.path, headers, request.body)
        theirs.context["timestamp"] = headers["x-amz-date"]
        signer = SigV4Auth(Credentials(*LOGIN), "glue", REGION)
        text = signer.string_to_sign(theirs, signer.canonical_request(theirs))
        if not request.headers["Authorization"].endswith(signer.signature(text, theirs)):
            self.faults.append(f"the signature of {action}")
        return request.send()

    def table(self, name):
        return self.client.get_table(DatabaseName=self.database, Name=name)["Table"]

    def partitions(self, name="hudi"):
        pages = self.client.get_paginator("get_partitions")
        found = pages.paginate(DatabaseName=self.database, TableName=name).search("Partitions")
        return {tuple(one["Values"]): one["StorageDescriptor"]["Location"] for one in found}


@pytest.fixture
def glue(moto, project, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", LOGIN[0])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", LOGIN[1])
    made = Glue(moto, project.folder.name.lower())
    project.config["glue"] = {"region": REGION, "uri": made.relay.url}
    yield made
    project.close()
    made.relay.close()
    assert made.faults == []


def types_of(columns):
    return [(column["Name"], column["Type"]) for column in columns]


def spark_schema(parameters):
    count = int(parameters["spark.sql.sources.schema.numParts"])
    return json.loads(
        "".join(parameters[f"spark.sql.sources.schema.part.{i}"] for i in range(count))
    )


@pytest.mark.parametrize("own", ["delta", "iceberg", "hudi"])
def test_both_views_are_listed_as_xtable_lists_them(project, glue, own):
    project.to(table=table(own, partition_by=["key"], glue_names=glue.names))
    assert "glue-hudi: Glue answers" in project.check("--connect").stdout
    assert set(glue.actions) == {"GetTable"}
    project.add_file(ROWS)
    project.run()
    path = project.place("table")
    delta, hudi = glue.table("delta"), glue.table("hudi")
    for listed in (delta, hudi):
        stored = listed["StorageDescriptor"]
        assert listed["TableType"] == "EXTERNAL_TABLE"
        assert stored["Location"] == stored["SerdeInfo"]["Parameters"]["path"] == path
        assert types_of(stored["Columns"]) == [("amount", "bigint")]
        assert types_of(listed["PartitionKeys"]) == [("key", "string")]
    assert delta["Parameters"] == {
        "EXTERNAL": "TRUE",
        "table_type": "DELTA",
        "spark.sql.sources.provider": "DELTA",
    }
    assert hudi["StorageDescriptor"]["InputFormat"].endswith("hadoop.HoodieParquetInputFormat")
    assert hudi["Parameters"]["spark.sql.sources.provider"] == "hudi"
    assert hudi["Parameters"]["spark.sql.sources.schema.partCol.0"] == "key"
    fields = spark_schema(hudi["Parameters"])["fields"]
    assert [(one["name"], one["type"]) for one in fields] == [("amount", "long"), ("key", "string")]
    folders = {("a",): "a", ("b/c d",): "b%2Fc d", (NULL,): NULL}
    assert glue.partitions() == {values: f"{path}/key={name}" for values, name in folders.items()}
    assert all((project.folder / f"table/key={name}").is_dir() for name in folders.values())
    assert glue.partitions("delta") == {}
    glue.actions.clear()
    project.run()
    assert set(glue.actions) == {"GetTable", "GetPartitions"}


def test_new_columns_arrive_and_what_users_have_set_stays(project, glue):
    project.to(table=table("delta", glue_names=glue.names))
    project.add_file(ROWS)
    project.run()
    keys = ("Name", "TableType", "Parameters", "StorageDescriptor")
    edited = {key: glue.table("hudi")[key] for key in keys} | {"Description": "Ours"}
    edited["Parameters"]["owner"] = "sales"
    edited["StorageDescriptor"]["Columns"][0]["Comment"] = "The key"
    glue.client.update_table(DatabaseName=glue.database, TableInput=edited)
    added = {"Tags": "map<string,list<int32>>", "at": "struct<day:date,price:decimal(9,2)>"}
    project.source["schema"] |= added | {f"wide_{i}": "timestamp" for i in range(80)}
    project.add_file(ROWS)
    project.run()
    for name in ("delta", "hudi"):
        assert types_of(glue.table(name)["StorageDescriptor"]["Columns"])[2:5] == [
            ("tags", "map<string,array<int>>"),
            ("at", "struct<day:date,price:decimal(9,2)>"),
            ("wide_0", "timestamp"),
        ]
    hudi = glue.table("hudi")
    assert (hudi["Description"], hudi["Parameters"]["owner"]) == ("Ours", "sales")
    assert hudi["StorageDescriptor"]["Columns"][0]["Comment"] == "The key"
    assert hudi["Parameters"]["spark.sql.sources.schema.numParts"] == "2"
    assert spark_schema(hudi["Parameters"])["fields"][2]["name"] == "Tags"


def test_old_partitions_get_new_columns(project, glue):
    project.to(table=table("hudi", targets=[], partition_by=["key"]))
    project.config["sinks"]["out"]["table"]["glue_names"] = {"hudi": glue.names["hudi"]}
    project.add_file([{"key": f"k{i}", "amount": i} for i in range(120)])
    project.run()
    folders = glue.partitions()
    project.source["schema"]["note"] = "string"
    project.add_file([{"key": "k0", "amount": 1, "note": "new"}])
    project.run()
    pages = glue.client.get_paginator("get_partitions")
    found = list(pages.paginate(DatabaseName=glue.database, TableName="hudi").search("Partitions"))
    assert {one["StorageDescriptor"]["Columns"][-1]["Name"] for one in found} == {"note"}
    assert (len(found), glue.partitions()) == (120, folders)


def test_two_sinks_cannot_have_one_name(project, glue):
    project.to(table=table("delta", glue_names=glue.names))
    first = project.config["sinks"]["out"]
    project.config["sinks"]["other"] = first | {"table": first["table"] | {"path": "other"}}
    assert "is given twice" in project.check(code=2).error


def test_a_keyed_table_is_read_with_its_logs(project, glue):
    names = {"hudi": glue.names["hudi"]}
    project.to(table=table("hudi", targets=[], primary_key="key", glue_names=names))
    project.add_file(ROWS[:2])
    project.run()
    assert "Realtime" in glue.table("hudi")["StorageDescriptor"]["InputFormat"]


def test_partitions_of_a_mirror_come_and_go(project, glue):
    def write(count, column, **options):
        rows = pa.table({"n": range(count), "m": [0] * count, "any": ["x"] * count})
        write_deltalake(project.place("theirs"), rows, partition_by=[column], **options)

    del project.config["sources"], project.config["sinks"]
    sync = {"path": "theirs", "format": "delta", "targets": ["hudi"], "glue_names": glue.names}
    project.config["sync"] = {"theirs": sync}
    write(130, "n")
    project.run()
    mirror = project.place("theirs/_hudi")
    assert glue.table("hudi")["StorageDescriptor"]["Location"] == mirror
    assert glue.table("delta")["StorageDescriptor"]["Location"] == project.place("theirs")
    assert len(glue.partitions()) == 130
    DeltaTable(project.place("theirs")).delete("n > 1")
    project.run()
    assert glue.partitions() == {(n,): f"{mirror}/n={n}" for n in "01"}
    write(2, "m", mode="overwrite", schema_mode="overwrite")
    project.run()
    assert glue.partitions() == {("0",): f"{mirror}/m=0"}


def test_a_failing_glue_delays_no_commit(project, glue):
    released, lost = threading.Event(), set()

    def stall(request):
        released.wait()
        action = request.headers["X-Amz-Target"]
        if (action, request.body) in lost:
            return glue.judge(request)
        lost.add((action, request.body))
        return lose_reply(request)

    glue.relay.meddle = stall
    project.through(totals(), table=table("iceberg", partition_by=["key"], glue_names=glue.names))
    daemon = project.start().await_ready()
    rows = [{"key": "a", "amount": 1}, {"key": "b", "amount": 1}]
    try:
        for count in (1, 2, 3):
            project.add_file(rows)
            daemon.await_metric("sink_commits_total", count)
        wait_until(lambda: daemon.metric("sync_lag_commits", target="hudi") == 0, "Hudi")
        wait_until(lambda: daemon.metric("sync_lag_commits", target="delta") == 0, "Delta")
        project.assert_table_totals(rows * 3)
        assert glue.actions == []
        assert daemon.metric("sync_lag_commits", target="glue-hudi") > 0
    finally:
        released.set()
    wait_until(lambda: daemon.metric("sync_lag_commits") == 0, "Glue", 60)
    assert "sync to glue-hudi: cannot reach Glue" in daemon.stop().log
    assert set(glue.partitions()) == {("a",), ("b",)}


def test_another_table_of_that_name_is_left_alone(project, glue):
    project.to(table=table("delta", targets=[], glue_names={"delta": glue.names["delta"]}))
    glue.client.create_database(DatabaseInput={"Name": glue.database})
    theirs = {"Name": "delta", "StorageDescriptor": {"Location": project.place("table")}}
    theirs["Parameters"] = {"table_type": "ICEBERG"}
    glue.client.create_table(DatabaseName=glue.database, TableInput=theirs)
    project.add_file(ROWS)
    assert "it names the iceberg table at" in project.run(code=1).error
    assert "it names the iceberg table at" in project.check("--connect", code=2).stdout
    assert set(glue.actions) == {"GetTable"}
    assert len(project.read("delta")) == len(ROWS)
    denial = json.dumps({"__type": "AccessDeniedException", "Message": "Not you."}).encode()
    glue.relay.meddle = lambda _: (400, [], denial)
    assert "Not you. Check the AWS credentials" in project.run(code=1).error


def test_each_topic_gets_its_name(project, broker, glue):
    topic = broker.new_topic()
    project.read_from(topic)
    names = {"delta": glue.database + ".{topic}"}
    project.to(table=table("delta", "lake/{topic}", targets=[], glue_names=names))
    topic.send(ROWS)
    project.run()
    (listed,) = glue.client.get_tables(DatabaseName=glue.database)["TableList"]
    assert listed["Name"] == re.sub(r"\W", "_", topic.name).lower()
    assert listed["StorageDescriptor"]["Location"] == project.place(f"lake/{topic.name}")


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"glue_names": {"delta": "rows"}}, "Write DATABASE.TABLE"),
        ({"glue_names": {"delta": "a.b", "hudi": "a.B"}}, "a name of its own"),
        ({"glue_names": {"hudi": "a.b"}, "targets": []}, "Add hudi to `targets`"),
        ({"glue_names": {"delta": "a.b"}, "path": "lake/{key}"}, "have no `glue_names`"),
    ],
)
def test_wrong_names_are_refused(project, glue, options, remedy):
    project.to(table=table("delta") | options)
    assert remedy in project.run(code=2).error
    del project.config["glue"]
    assert "Add `glue: {region: REGION}`" in project.run(code=2).error
