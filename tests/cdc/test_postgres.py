"""From PostgreSQL through Debezium to a keyed table, while the daemon is killed."""

import random
import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from tests.cdc.database import running_debezium, running_postgres
from tests.spark.other_readers import with_duckdb
from tests.spark.tables import rows_in
from tests.support.changes import without_ids
from tests.support.harness import FORMATS, wait_until
from tests.support.lake import bag, read_target

PIPELINE = """\
name: shop
checkpoint: checkpoint
state_dir: state
batch_interval: 100ms
sources:
  changes:
    kafka: {{brokers: "{brokers}", topic: shop.public.{name}}}
    envelope: debezium
    schema: {{{columns}}}
sinks:
  current:
    input: changes
    table: {{path: table, format: {own}, targets: [delta, iceberg, hudi], primary_key: id,
      partition_by: [state], commit_interval: 200ms}}
"""
COLUMNS = (
    'id: int64, state: string, total: "decimal(10,2)", rate: "decimal(20,6)", due: date, '
    "made: {type: timestamp, unit: us}, seen: timestamp, tags: list<string>, photo: binary"
)
DEFINITION = """(id bigint primary key, state text not null default 'new',
    total numeric(10,2) default 5, rate numeric, due date, made timestamp, seen timestamptz,
    tags text[], photo bytea)"""


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    with running_postgres(tmp_path_factory.mktemp("postgres") / "postgres.log") as connection:
        yield connection


class Workload:
    def __init__(self, database, name):
        self.database, self.name, self.rng = database, name, random.Random(name)
        self.ids, self.next_id, self.has_note = [], 0, False
        database.execute(f"create table {name} {DEFINITION}")

    def values(self):
        rng = self.rng
        moment = datetime(1960, 1, 1, tzinfo=UTC) + timedelta(
            microseconds=rng.randrange(3 * 10**15)
        )
        drawn = {
            "total": Decimal(rng.randrange(-(10**9), 10**9)).scaleb(-2),
            "rate": Decimal(rng.randrange(-(10**12), 10**12)).scaleb(-rng.randrange(7)),
            "due": date(1950, 1, 1) + timedelta(rng.randrange(40_000)),
            "made": moment.replace(tzinfo=None),
            "seen": moment,
            "tags": rng.sample(["a", "é", 'say "hi"', None], rng.randrange(4)),
            "photo": rng.randbytes(rng.randrange(20)),
        } | ({"note": f"note {rng.random()}"} if self.has_note else {})
        values = {name: value if rng.random() < 0.8 else None for name, value in drawn.items()}
        return values | {"state": rng.choice(["new", "paid", "sent back"])}

    def new_id(self):
        self.next_id += 1
        self.ids.append(self.next_id)
        return self.next_id

    def take_id(self):
        return self.ids.pop(self.rng.randrange(len(self.ids)))

    def insert(self):
        row = self.values() | {"id": self.new_id()}
        marks = ", ".join(["%s"] * len(row))
        self.database.execute(
            f"insert into {self.name} ({', '.join(row)}) values ({marks})", [*row.values()]
        )

    def assign(self, old_id, values):
        assignments = ", ".join(f"{name} = %s" for name in values)
        self.database.execute(
            f"update {self.name} set {assignments} where id = %s", [*values.values(), old_id]
        )

    def update(self):
        self.assign(self.rng.choice(self.ids), dict(self.rng.sample([*self.values().items()], 3)))

    def change_key(self):
        self.assign(self.take_id(), {"id": self.new_id()})

    def delete(self):
        self.database.execute(f"delete from {self.name} where id = %s", [self.take_id()])

    def run(self, count):
        kinds = [self.insert, self.update, self.change_key, self.delete]
        with self.database.transaction():
            for change in self.rng.choices(kinds, [2, 5, 1, 2], k=count):
                change()

    def rows(self):
        return self.database.execute(f"select * from {self.name}").fetchall()


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("own", "with_schemas"), list(zip(FORMATS, [True, False, True], strict=True))
)
def test_table_equals_the_databases(project, broker, database, spark, own, with_schemas):
    name, path = f"orders_{own}", project.folder / "table"
    broker.new_topic(partitions=3, name=f"shop.public.{name}")
    workload = Workload(database, name)
    for _ in range(2000):
        workload.insert()
    project.text = PIPELINE.format(brokers=broker.address, name=name, own=own, columns=COLUMNS)
    assert len(project.text.splitlines()) <= 15

    def has_caught_up():
        project.run()
        return bag(without_ids(read_target(path, own))) == bag(workload.rows())

    with running_debezium(database, broker.address, project.folder, name, with_schemas):
        for kill in range(16):
            if kill == 8:
                project.run()
                project.text = project.text.replace("binary", "binary, note: string")
                database.execute(f"alter table {name} add column note text")
                workload.has_note = True
            daemon = project.start()
            for _ in range(workload.rng.randrange(5, 25)):
                workload.run(50)
                time.sleep(0.03)
            daemon.kill()
        wait_until(has_caught_up, "the last change", timeout=60)

    expected = bag(workload.rows())
    assert list(path.rglob("*_1-0-0_*")), "nothing was compacted"
    for view in FORMATS:
        assert bag(without_ids(read_target(path, view))) == expected, view
        assert bag(without_ids(rows_in(spark, path, view))) == expected, f"Spark, {view}"
        if view != "hudi":
            assert bag(without_ids(with_duckdb(path, view, None))) == expected, f"DuckDB, {view}"


@pytest.mark.parametrize(
    ("name", "command", "message"),
    [
        ("toasted", "update toasted set state = 'paid'", "REPLICA IDENTITY FULL"),
        ("truncated", "truncate truncated", "on_truncate"),
    ],
)
def test_what_it_cannot_follow_stops_it(project, broker, database, name, command, message):
    broker.new_topic(name=f"shop.public.{name}")
    workload = Workload(database, name)
    workload.insert()
    workload.assign(1, {"photo": workload.rng.randbytes(100_000)})
    before = bag(workload.rows())
    project.text = PIPELINE.format(brokers=broker.address, name=name, own="delta", columns=COLUMNS)
    with running_debezium(database, broker.address, project.folder, name, True):
        wait_until(lambda: project.run() and project.read("delta"), "the snapshot")
        database.execute(command)
        assert message in project.start().wait(1).error
    assert bag(without_ids(project.read("delta"))) == before
