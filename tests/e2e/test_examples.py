"""The worked examples on a real broker, each across a kill and a changed handler."""

import random
import shutil
import signal
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import groupby, product

import pytest
import yaml

from tests.support.harness import BUILD, FORMATS, ROOT, shell

START = datetime(2024, 5, 1, 23, tzinfo=UTC)


@pytest.fixture
def install(project, broker):
    def copy_example(name):
        """Returns the topics, by the names that it has for them."""
        shutil.copytree(ROOT / "examples" / name, project.folder, dirs_exist_ok=True)
        config = yaml.safe_load((project.folder / "pipeline.yaml").read_text())
        project.config = config | {key: project.config[key] for key in ("state_dir", "http")}
        topics = {}
        for part in (*config["sources"].values(), *config["sinks"].values()):
            if kafka := part.get("kafka"):
                compacts = {"cleanup.policy": "compact"} if "tombstones" in kafka else None
                topic = topics[kafka["topic"]] = broker.new_topic(2, config=compacts)
                kafka |= {"brokers": topic.brokers, "topic": topic.name}
        return topics

    return copy_example


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def kill_with_rows_in_flight(daemon, topic, rows, key):
    """After committing the first half of them."""
    half = len(rows) // 2
    before = daemon.await_ready().metric("source_records_total", source="limits")
    topic.send(rows[:half], key=key)
    daemon.await_metric("source_records_total", before + half)
    daemon.await_commit()
    topic.send(rows[half:], key=key)
    daemon.await_metric("source_records_total", before + half + 1)
    daemon.kill()


def test_card_velocity(project, install):
    topics, rng = install("cards"), random.Random(1)
    limits = topics["card-limits"]
    for card, limit in [("c0", 1), ("c0", 300), ("c1", 600), ("c2", 5), ("c2", None)]:
        limits.producer.produce(limits.name, limit and f'{{"limit": {limit}}}', key=card)
    assert limits.producer.flush(30) == 0
    payments = [
        {
            "card": f"c{rng.randrange(8)}",
            "payment_id": f"p{i}",
            "amount": f"{rng.randrange(1, 18_000) / 100:.2f}",
            "paid_at": str(START + timedelta(seconds=7 * i)),
        }
        for i in range(1500)
    ]
    expected, earlier = {}, defaultdict(list)
    for i, payment in enumerate(payments):
        earlier[payment["card"]].append((i, Decimal(payment["amount"])))
        spent = sum(amount for j, amount in earlier[payment["card"]] if 7 * (i - j) < 600)
        limit = {"c0": 300, "c1": 600}.get(payment["card"], 1000)
        expected[payment["payment_id"]] = (spent, spent > limit * (2 if i >= 1000 else 1))

    daemon = project.start()
    daemon.await_metric("source_tombstones_total", 1)
    kill_with_rows_in_flight(daemon, topics["payments"], payments[:1000], "card")
    project.run()
    edit(project.folder / "velocity.py", "spent > limit", "spent > 2 * limit")
    topics["payments"].send(payments[1000:], key="card")
    project.run()

    for name in FORMATS:
        audit = project.read(name, "warehouse/card_audit")
        assert {row["payment_id"]: (row["spent"], row["is_over"]) for row in audit} == expected
        assert len(audit) == len(payments)
    alerts = sorted(row["payment_id"] for row in topics["card-alerts"].rows())
    assert alerts == sorted(payment for payment, (_, is_over) in expected.items() if is_over)
    assert 100 < len(alerts) < 1400


def test_silent_devices_and_trips(project, install):
    topics = install("devices")
    op = project.config["operators"]["fleet"]
    op["params"]["silent_after"] = "4s"
    # Each trip has ten pings a minute apart, of which each two have swapped places.
    pings = [
        {
            "device": f"d{device}",
            "sent_at": str(START + timedelta(hours=trip, minutes=ping ^ 1)),
            "odometer_km": 100 * trip + (ping ^ 1),
        }
        for trip in range(5)
        for ping in range(10)
        for device in range(8)
    ]
    kill_with_rows_in_flight(project.start(), topics["pings"], pings[:300], "device")
    # A table's columns may change only once its committed rows are published.
    project.run()

    source = project.folder / "devices.cc"
    edit(source, "  int64_t pings = 0;\n", "  int64_t pings = 0;\n  int64_t version = 2;\n")
    edit(source, "to_km, pings)", "to_km, pings, version)")
    edit(source, "trips_.Emit(*trip);", "trip->version = 2;\n trips_.Emit(*trip);")
    shell(
        f"g++ -std=c++20 -shared -fPIC -I {BUILD}/include devices.cc -o libnew.so", project.folder
    )
    op["handler"]["library"] = "libnew.so"
    daemon = project.start()
    topics["pings"].send(pings[300:], key="device")
    sent_at, devices = datetime.now(UTC), {ping["device"] for ping in pings}

    def silent():
        alerts = topics["silent-devices"].rows()
        heard = ((row["device"], datetime.fromisoformat(row["last_heard_at"])) for row in alerts)
        return {device for device, at in heard if at > sent_at - timedelta(seconds=1)}

    daemon.until(lambda: silent() == devices, "an alert for each device")
    assert datetime.now(UTC) - sent_at > timedelta(seconds=3)
    daemon.stop()
    project.run("--drain")

    expected = Counter(
        (device, START + timedelta(hours=trip), 100 * trip, 100 * trip + 9, 10)
        for device in devices
        for trip in range(5)
    )
    for name in FORMATS:
        trips = project.read(name, "warehouse/trips")
        columns = ("device", "started_at", "from_km", "to_km", "pings")
        assert Counter(tuple(row[column] for column in columns) for row in trips) == expected
        assert {row["version"] for row in trips} == {None, 2}


def test_orders(project, install):
    topic, rng = install("orders")["order-events"], random.Random(3)
    events = [
        {
            "event_id": f"e{i}",
            "order_id": f"{'test-' if i % 50 == 0 else 'o'}{i // 3}",
            "status": "PAID",
            "price": "9.99",
            "quantity": i % 4,
            "occurred_at": str(START + timedelta(minutes=i)),
        }
        for i in range(3000)
    ]
    repeated = [event for i in range(3000) for event in (events[i], events[rng.randrange(i + 1)])]
    kill_with_rows_in_flight(project.start(), topic, repeated[:4000], "event_id")
    project.run()
    project.config["operators"]["priced"]["params"]["columns"].append("quantity > 1 AS is_bulk")
    topic.send([*repeated[4000:], "broken"], key="event_id")
    project.run()

    expected = {
        (f"e{i}", "paid", Decimal("9.99") * (i % 4), i % 4 > 1 if i >= 2000 else None)
        for i in range(3000)
        if i % 50 != 0
    }
    for name in FORMATS:
        rows = project.read(name, "warehouse/orders")
        assert {(r["event_id"], r["status"], r["total"], r["is_bulk"]) for r in rows} == expected
        assert len(rows) == len(expected)
        assert all(row["day"] == row["occurred_at"].date() for row in rows)
    assert len(list(project.folder.glob("warehouse/orders/day=*"))) == 4
    assert [row["raw"] for row in project.collected("rejected")] == ["broken"]


def test_postgres(project, install):
    topic, rng = install("postgres")["shop.public.orders"], random.Random(4)
    current, events = {}, []
    for number in range(3000):
        row = {"id": rng.randrange(200), "status": f"step {number}"}
        if current.pop(row["id"], None) and rng.random() < 0.3:
            events.append({"id": row["id"], "op": "d", "before": row})
        else:
            events.append({"id": row["id"], "op": "u", "after": row})
            current[row["id"]] = row["status"]
    kill_with_rows_in_flight(project.start(), topic, events, "id")
    project.run()
    for name in FORMATS:
        assert len(project.read(name, "warehouse/order_changes")) == len(events)
        rows = project.read(name, "warehouse/orders")
        assert sorted((row["id"], row["status"]) for row in rows) == sorted(current.items())


def test_attribution(project, install):
    topics, rng = install("attribution"), random.Random(4)
    views, clicks = [], []
    for second in range(0, 3 * 3600, 4):
        view = {"ad": f"a{rng.randrange(60)}", "user": f"u{rng.randrange(40)}", "at": second}
        views.append(view | {"campaign": f"c{int(view['ad'][1:]) % 15:02}"})
        clicks.append(view | {"at": second + rng.randrange(2400)})
    clicks.sort(key=lambda click: click["at"])
    credits = defaultdict(list)
    for view, click in product(views, clicks):
        seconds = click["at"] - view["at"]
        if 0 <= seconds <= 1800 and view["ad"] == click["ad"] and view["user"] == click["user"]:
            credits[click["at"] // 3600, view["campaign"]].append((seconds, click["user"]))

    for name, rows in (("ad-views", views), ("ad-clicks", clicks)):
        dated = [row | {"at": str(START + timedelta(seconds=row["at"]))} for row in rows]
        topics[name].send(dated, key="user")
    project.run("--drain", code=-signal.SIGKILL, TAILRACE_CRASH_AT="batch-committed:1")
    project.run("--drain")

    def hour_of(row):
        return (row["window_start"].replace(tzinfo=UTC) - START) // timedelta(hours=1)

    users = {group: len({user for _, user in found}) for group, found in credits.items()}
    report = {(hour_of(r), r["campaign"]): r for r in project.read("delta", "warehouse/hourly")}
    assert {group: row["users"] for group, row in report.items()} == users
    for group, found in credits.items():
        seconds, _ = sorted(found)[-1 - len(found) // 20]
        assert report[group]["p95_seconds"] == pytest.approx(seconds, rel=0.0101)
    ranked = sorted(users, key=lambda group: (group[0], -users[group], group[1]))
    best = [g for _, groups in groupby(ranked, lambda group: group[0]) for g in list(groups)[:10]]
    top = sorted(
        project.read("iceberg", "warehouse/top_ten"), key=lambda r: (hour_of(r), r["rank"])
    )
    assert [(hour_of(row), row["campaign"]) for row in top] == best
