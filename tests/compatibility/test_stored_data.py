"""Today's build opens what each release stored, and goes on from it."""

import json
import re
import struct

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.chaos.disk import Disk
from tests.compatibility.fixture import FIXED_PREFIX, opened, script_of
from tests.compatibility.release import RELEASES, unpack
from tests.compatibility.stand_in import DAEMON, misspelling
from tests.compatibility.traces import HOST, foreign_traces, traces_in
from tests.support.byte_search import forms_of
from tests.support.paths import BUILD

FIRST = RELEASES[0]
FIXTURES = [(release, name) for release in RELEASES for name in release.fixtures]
REFUSALS = [
    (release, name, change)
    for release, name in FIXTURES
    for change in script_of(release.fixture(name))["refusals"]
]


@pytest.fixture
def open_fixture(request, tmp_path, compiled):
    def get_broker():
        return request.getfixturevalue("broker")

    def open_it(release, name, build=BUILD, **env):
        folder, programs = tmp_path / "fixture", compiled(release)
        return opened(release.fixture(name), folder, build, programs, get_broker, **env)

    return open_it


@pytest.fixture
def unpacked(release, tmp_path):
    for name in release.fixtures:
        unpack(release.fixture(name), tmp_path / name)
    return tmp_path


@pytest.mark.parametrize(("release", "name"), FIXTURES, ids=str)
def test_it_goes_on_with_each_row_once(open_fixture, release, name):
    with open_fixture(release, name) as fixture:
        fixture.go_on()


def test_a_key_is_erased_from_what_it_stored(open_fixture, release):
    with open_fixture(release, "state") as fixture:
        last = str(json.loads(fixture.tailrace("checkpoint", "checkpoint"))["batch"])
        for op in ("cpp", "python"):
            assert any(b"idle" in form for form in state_files(fixture.folder))
            fixture.tailrace("erase", "pipeline.yaml", "--operator", op, "--key", "idle")
        assert not any(b"idle" in form for form in state_files(fixture.folder))
        looks = [
            look for look in fixture.script["stored"] if look.get("command", [""])[0] == "state"
        ]
        for look in looks:
            rows = [row for row in look["rows"] if row["key"] != {"key": "idle"}]
            # As of the release's last batch, since values have expired by the erasure's.
            flags = [] if {"--batch", "--changes"} & set(look["command"]) else ["--batch", last]
            fixture.look({"command": look["command"] + flags, "rows": rows})
        assert looks
        fixture.tailrace("checkpoint", "checkpoint", "--verify")


def state_files(folder):
    for kind in ("changelog", "snapshot-files"):
        for file in folder.glob(f"checkpoint/*/{kind}/*"):
            yield from forms_of(file.read_bytes())


@pytest.mark.parametrize("name", ["state", "ready-handlers", "hudi", "synced", "shards"])
def test_it_does_so_in_thirty_years_too(open_fixture, tmp_path, release, name):
    disk = Disk(tmp_path)
    disk.control.clock_shift = 30 * 365 * 86_400
    with open_fixture(release, name, **disk.env) as fixture:
        fixture.go_on()
        report = json.loads(fixture.tailrace("checkpoint", "checkpoint", "--shard", "0"))
    assert report["time"] > "2050"


@pytest.mark.parametrize(("release", "name", "change"), REFUSALS, ids=str)
def test_a_change_that_would_misplace_state_is_refused(open_fixture, release, name, change):
    with open_fixture(release, name) as fixture:
        fixture.assert_refused(change)


@pytest.mark.parametrize(
    ("name", "text", "file", "failure"),
    [
        ("state", "unpublished_from", DAEMON, "damaged|lacks"),
        ("ready-handlers", "silent_since", "lib/libtailrace_builtin.so", "silent_since"),
        ("topic-unsent", "tailrace kafka-records 1", DAEMON, "staged"),
    ],
)
def test_a_renamed_stored_name_is_noticed(open_fixture, tmp_path, name, text, file, failure):
    broken = misspelling(tmp_path / "build", text, file=file)
    with open_fixture(FIRST, name, broken) as fixture, pytest.raises(AssertionError, match=failure):
        fixture.go_on()


@pytest.mark.parametrize(
    ("name", "text", "failure"),
    [
        ("markers-alone", "tailrace.marker.", "lacks 16 rows"),
        ("synced", "XTABLE_METADATA", "'mode': 'snapshot'"),
    ],
)
def test_a_table_property_that_is_not_found_is_noticed(open_fixture, name, text, failure):
    """It is renamed in the table, since the build compares these without keeping their text."""
    with open_fixture(FIRST, name) as fixture:
        for file in fixture.folder.glob("table/metadata/*.json"):
            file.write_text(file.read_text().replace(text, "renamed"))
        with pytest.raises(AssertionError, match=failure):
            fixture.go_on()


def test_a_topics_marker_that_is_not_found_is_noticed(open_fixture):
    with open_fixture(FIRST, "topic-sent") as fixture:
        (markers,) = (topic for name, topic in fixture.topics.items() if name.startswith("_"))
        markers.producer.produce(markers.name, None, markers.messages()[-1].key())
        markers.producer.flush()
        with pytest.raises(AssertionError, match=r"lacks 0 rows.* has 12 too many"):
            fixture.go_on()


def change_kinds(changelog):
    body, place = changelog.read_bytes().partition(b"\n")[2], 0
    while place < len(body):
        kind, key_size, value_size = struct.unpack_from("<BII", body, place)
        place += 9 + key_size + value_size
        yield kind


def is_open(plan):
    files = json.loads(plan.read_text().partition("\n")[2])["delivery"]["files"]
    return files and not plan.with_suffix(".done").exists()


def test_the_fixtures_have_every_kind_of_file(release, unpacked):
    files = [path for path in unpacked.rglob("*") if path.is_file()]
    titles = [re.match(rb"tailrace ([\w-]+) \d", path.read_bytes()) for path in files]
    kinds = {title[1].decode() for title in titles if title}
    assert kinds == release.names("file-kinds") | {"kafka-records"}
    for pattern in ("locks/*", "snapshot-files/*.sst", "staged/*/*"):
        assert list(unpacked.glob(f"*/checkpoint/shard-0/{pattern}")), pattern

    changelogs = unpacked.glob("state/checkpoint/shard-0/changelog/*")
    assert {kind for changelog in changelogs for kind in change_kinds(changelog)} >= {1, 2, 3}
    plans = unpacked.glob("*/checkpoint/shard-0/plans/*/*[0-9]")
    with_open_plan = {plan.parents[4].name for plan in plans if is_open(plan)}
    assert with_open_plan >= {"state", "delta", "iceberg", "hudi", "topic-unsent", "topic-sent"}
    assert list(unpacked.glob("shards/checkpoint/shard-1/output/*/*"))


def test_the_fixtures_tell_nothing_of_the_machine_that_made_them(unpacked):
    assert foreign_traces(unpacked) == set()
    paths, hosts = traces_in(unpacked)
    assert f"{FIXED_PREFIX}iceberg/table" in paths
    assert hosts == {HOST}


def test_a_path_or_host_is_found_in_each_kind_of_file(tmp_path):
    folder = tmp_path / "planted"
    folder.mkdir()
    with (folder / "manifest").open("wb") as file:
        fastavro.writer(file, "string", ["file:///home/a/" + "a" * 99], codec="deflate")
    pq.write_table(pa.table({"path": ["/var/b/" + "b" * 99]}), folder / "data", compression="zstd")
    epoch = unpack(FIRST.fixture("state"), tmp_path / "stored") / "checkpoint/shard-0"
    for kind in ("epochs/*", "snapshot-files/*.sst"):
        content = next(epoch.glob(kind)).read_bytes()
        (folder / kind[:5]).write_bytes(content.replace(HOST.encode(), kind[:5].encode()))
    assert {trace[:7] for trace in foreign_traces(folder)} == {
        "/home/a",
        "/var/b/",
        "epoch",
        "snaps",
    }
