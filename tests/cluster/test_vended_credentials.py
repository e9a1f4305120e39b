"""Credentials that a catalog hands out. tests/clouds runs the first three on the other stores."""

import time

import pyarrow as pa
import pytest
import yaml
from pyiceberg.catalog.rest import RestCatalog

from tests.chaos.disk import Disk
from tests.support.harness import table, totals, wait_until
from tests.support.lake import bag
from tests.support.lending_catalog import LendingCatalog
from tests.support.web_server import serving

ROWS = [{"key": f"k{i % 3}", "amount": i} for i in range(10)]
WRONG_LOGIN = {
    "AWS_SECRET_ACCESS_KEY": "wrong",
    "AZURE_STORAGE_ACCOUNT_KEY": "d3Jvbmc=",
    "GOOGLE_OAUTH_ACCESS_TOKEN": "wrong",
}


@pytest.fixture
def catalog(project, bucket):
    made = LendingCatalog(bucket)
    with serving(made) as made.url:
        project.config["catalog"] = {"uri": made.url, "vended_credentials": True}
        yield made
        project.close()


def named(own="iceberg", **options):
    """At `table`, where the catalog places it."""
    return {key: value for key, value in table(own, **options).items() if key != "path"} | {
        "name": "db.table"
    }


def marks_in(catalog, folder):
    return {mark for key, mark in catalog.uses if key.startswith(folder)}


@pytest.mark.parametrize(
    ("own", "in_config"), [pytest.param("iceberg", False, marks=pytest.mark.short), ("delta", True)]
)
def test_a_sink_renews_them_and_the_checkpoint_keeps_its_own(
    project, bucket, catalog, own, in_config
):
    catalog.lifetime, catalog.in_config = 4, in_config
    path = {} if own == "iceberg" else {"path": bucket.url("table")}
    project.through(totals(), table=named(own) | path)
    daemon, files = project.start("--log-level", "debug").await_ready(), 0
    while not catalog.expiries or time.time() < min(catalog.expiries.values()):
        project.add_file(ROWS)
        daemon.await_metric("sink_commits_total", files := files + 1)
        time.sleep(0.2)
    log = daemon.stop().log
    project.assert_table_totals(ROWS * files)
    assert marks_in(catalog, "checkpoint") == {None}
    assert marks_in(catalog, "table") == set(catalog.expiries)
    assert (len(catalog.expiries) > 1, catalog.refusals) == (True, [])
    assert [mark for mark in catalog.expiries if mark in log] == []


def test_a_source_and_a_sync_need_no_credentials_of_their_own(project, catalog):
    project.config["checkpoint"] = "checkpoint"
    project.to(table=named(targets=[]))
    project.add_file(ROWS)
    project.run(**WRONG_LOGIN)
    del project.source["file"]
    project.source["table"] = {"name": "db.table"}
    project.to(console={})
    project.config |= {
        "checkpoint": "reader",
        "sync": {"t": {"name": "db.table", "format": "iceberg", "targets": ["delta"]}},
    }
    assert bag(project.run(**WRONG_LOGIN).rows) == bag(ROWS)

    options = {"uri": catalog.url, "header.X-Iceberg-Access-Delegation": "vended-credentials"}
    described = {"catalogImpl": "org.apache.iceberg.rest.RESTCatalog", "catalogOptions": options}
    (project.folder / "catalog.yaml").write_text(yaml.safe_dump(described))
    dataset = {"tableBasePath": project.place("table"), "tableName": "table", "namespace": "db"}
    project.text = yaml.safe_dump(
        {"sourceFormat": "ICEBERG", "targetFormats": ["HUDI"], "datasets": [dataset]}
    )
    project.start("-i", project.folder / "catalog.yaml", command="sync", **WRONG_LOGIN).wait()
    assert bag(project.read("delta")) == bag(project.read("hudi")) == bag(ROWS)
    assert None not in marks_in(catalog, "")


def test_revoked_ones_are_replaced(project, catalog):
    project.through(totals(), table=named())
    daemon = project.start().await_ready()
    for count in (1, 2):
        catalog.revoked |= set(catalog.expiries)
        project.add_file(ROWS)
        daemon.await_metric("sink_commits_total", count)
    assert daemon.metric("sink_failures_total") == 0
    daemon.stop()
    assert catalog.refusals
    project.assert_table_totals(ROWS * 2)


def test_a_wrong_clock_is_not_blamed_on_them(project, catalog):
    disk = Disk(project.folder)
    disk.control.clock_shift = -3600
    project.through(totals(), table=named())
    project.add_file(ROWS)
    assert ": 403 " not in project.run(**disk.env).log
    project.assert_table_totals(ROWS)


def test_they_serve_until_they_expire_while_the_catalog_gives_no_more(project, catalog):
    catalog.lifetime = 8
    project.through(totals(), table=named(targets=[]))
    daemon = project.start().await_ready()
    catalog.lends, expiry = False, max(catalog.expiries.values())
    time.sleep(expiry - 3.8 - time.time())
    project.add_file(ROWS)
    daemon.await_metric("sink_commits_total", 1)
    assert "serve meanwhile" in daemon.log
    time.sleep(expiry - time.time())
    project.add_file(ROWS)
    wait_until(lambda: daemon.metric("sink_failing") == 1, "the sink to fail")
    catalog.lends = True
    daemon.await_metric("sink_commits_total", 2)
    assert "cannot get credentials for the table db.table" in daemon.stop().log
    assert (None in marks_in(catalog, "table"), catalog.refusals) == (False, [])


def test_data_files_in_another_folder_have_other_credentials(project, bucket, catalog):
    project.config["checkpoint"] = "checkpoint"
    project.to(table=named(targets=[]))
    project.run()
    unasked = {"header.X-Iceberg-Access-Delegation": "none"}
    client = RestCatalog("test", uri=catalog.url, **bucket.store.iceberg, **unasked)
    with client.load_table("db.table").transaction() as change:
        change.set_properties({"write.data.path": bucket.url("elsewhere")})
        change.append(pa.Table.from_pylist(ROWS))
    assert bucket.keys("elsewhere/")
    catalog.other_folders = ["elsewhere"]
    del project.source["file"]
    project.source["table"] = {"name": "db.table"}
    project.config["checkpoint"] = "reader"
    project.to(console={})
    assert bag(project.run(**WRONG_LOGIN).rows) == bag(ROWS)


def test_the_catalog_says_where_the_store_is(project, bucket, catalog):
    catalog.config = {"s3.endpoint": bucket.relay.url, "s3.path-style-access": "true"}
    project.config["checkpoint"] = "checkpoint"
    project.to(table=named())
    project.add_file(ROWS)
    # That address has no store.
    project.run(AWS_ENDPOINT_URL=catalog.url)
    assert bag(project.read("iceberg")) == bag(ROWS)


def test_they_are_asked_for_only_when_wanted_and_faults_are_named(project, bucket, catalog):
    project.to(table=named(targets=[]) | {"path": bucket.url("table")})
    assert "since it has no namespace" in project.check("--connect", code=1).stdout
    assert not catalog.has_namespace
    project.config["catalog"]["vended_credentials"] = False
    project.run()
    assert catalog.expiries == {}
    project.config["catalog"]["vended_credentials"] = True
    # MinIO refuses them: they are for another folder.
    lend = bucket.lend
    bucket.lend = lambda _, expires_ms: lend("other", expires_ms)
    assert "the credentials that the catalog hands out" in project.run(code=1).error
