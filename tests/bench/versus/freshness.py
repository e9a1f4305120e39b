"""From a change's sending until each format of a keyed table shows it, at a fixed rate."""

import bisect
import json
import random
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import pyarrow.parquet as pq
from confluent_kafka import Producer
from deltalake import DeltaTable
from hudi import HudiTableBuilder
from pyiceberg.table import StaticTable

from tests.bench.tools import client_settings
from tests.bench.versus.engines import Job

RATE = 5000
SECONDS = 180
CHANGES = RATE * SECONDS
LONGEST_WAIT_SECONDS = 120
TICKS_A_SECOND = 50


def iceberg_files(table: Path) -> Iterable[str]:
    tasks = StaticTable.from_metadata(str(table)).scan().plan_files()
    return (task.file.file_path.removeprefix("file://") for task in tasks)


def hudi_files(table: Path) -> Iterable[str]:
    slices = HudiTableBuilder.from_base_uri(str(table)).build().get_file_slices()
    return (str(table / piece.base_file_relative_path()) for piece in slices)


LISTERS: dict[str, Callable[[Path], Iterable[str]]] = {
    "delta": lambda table: DeltaTable(table).file_uris(),
    "iceberg": iceberg_files,
    "hudi": hudi_files,
}


@cache
def last_id_in(file: str) -> int:
    footer = pq.read_metadata(file)
    groups = map(footer.row_group, range(footer.num_row_groups))
    return int(max(group.column(0).statistics.max for group in groups))


def send(job: Job, keys: int, first_id: int, start: float) -> None:
    """Upserts of evenly drawn keys, which are spelt as in `Rows`."""
    # The partitioner of the rows that are in the topic already.
    producer = Producer(client_settings(job.brokers) | {"partitioner": "murmur2_random"})
    rng = random.Random(1)
    constant = {"country": "DE", "device": "android", "page": "/cart/checkout", "ok": True}
    for number in range(CHANGES):
        if number % (RATE // TICKS_A_SECOND) == 0:
            time.sleep(max(0, start + number / RATE - time.time()))
            producer.poll(0)
        user = f"user-{rng.randrange(keys) * 2654435761 % 2**32:08x}"
        row = {"id": first_id + number, "user": user, "amount": rng.randrange(1000, 10_000)}
        row["time"] = 1700000000000 + first_id + number
        producer.produce(job.source, json.dumps(row | constant), user)
    producer.flush()


def delays(job: Job, table: Path, keys: int, first_id: int) -> dict[str, list[float]]:
    """In seconds, for each change. It counts as shown once the format's own reader lists a file
    with its id or a later one."""
    sightings: dict[str, list[tuple[int, float]]] = {name: [(-1, 0)] for name in LISTERS}
    start = time.time() + 5
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        sending = pool.submit(send, job, keys, first_id, start)
        while any(seen[-1][0] < CHANGES - 1 for seen in sightings.values()):
            if time.time() > start + SECONDS + LONGEST_WAIT_SECONDS:
                sending.result()
                raise TimeoutError(f"{table} does not show the last change")
            for name, files_of in LISTERS.items():
                sightings[name].append(
                    (max(map(last_id_in, files_of(table))) - first_id, time.time())
                )
            time.sleep(0.25)
    return {
        name: [seen[bisect.bisect(seen, (n, 0))][1] - start - n / RATE for n in range(CHANGES)]
        for name, seen in sightings.items()
    }
