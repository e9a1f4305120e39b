"""The other writers of the table `crowded`: a second pipeline, and another engine whose
transactions stay open while both pipelines commit."""

import logging
import random
from collections import Counter

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from pyiceberg.exceptions import CommitFailedException, ValidationException

from tests.chaos.traffic import COLUMNS, Background
from tests.support.folder_catalog import FolderCatalog
from tests.support.harness import table
from tests.support.table_writers import second_pipeline

# It warns of each retry.
logging.getLogger("pyiceberg").setLevel(logging.ERROR)

SCHEMA = pa.schema({"key": pa.string()} | dict.fromkeys(COLUMNS[1:], pa.int64()))


def crowded_sink(path, own):
    (target,) = {"delta", "iceberg"} - {own}
    settings = table(own, str(path), targets=[target], commit_interval="300ms", max_history=20)
    return {"table": settings, "on_other_checkpoint": "append"}


class Crowd(Background):
    def __init__(self, folder, own, binary, seed):
        self.path, self.own, self.rng = folder / "crowded", own, random.Random(seed)
        self.rows, self.overlaps, self.error = Counter(), 0, None
        self.project = second_pipeline(folder)
        self.project.binary = binary
        self.project.config |= {"memory": "64MiB", "workers": 1, "batch_interval": "200ms"}
        self.project.source["schema"] = {"key": "string"} | dict.fromkeys(COLUMNS[1:], "int64")
        self.project.to(**crowded_sink(self.path, own))
        self.daemon = self.project.start().await_ready()
        super().__init__()

    def new_row(self, key):
        return dict(zip(COLUMNS, (key, self.rows.total(), 0, 0), strict=True))

    def run(self):
        transact = self.in_delta if self.own == "delta" else self.in_iceberg
        try:
            while not self.done.is_set():
                row = self.new_row("engine")
                if transact(pa.Table.from_pylist([row], SCHEMA)):
                    self.rows[tuple(row.values())] += 1
        except Exception as error:
            self.error = error

    def meanwhile(self):
        row = self.new_row("second")
        self.project.add_file([row])
        self.rows[tuple(row.values())] += 1
        self.done.wait(self.rng.uniform(0.2, 1))

    def in_delta(self, data):
        """It must never fail, since an append conflicts with nothing that a pipeline does."""
        opened = DeltaTable(self.path)
        read = opened.version()
        self.meanwhile()
        write_deltalake(opened, data, mode="append")
        self.overlaps += opened.version() > read + 1
        return True

    def in_iceberg(self, data):
        """PyIceberg may give up a transaction that another commit has overtaken."""
        catalog = FolderCatalog(self.path)
        transaction = catalog.load_table().transaction()
        read, _ = catalog.head()
        transaction.append(data)
        self.meanwhile()
        self.overlaps += catalog.head()[0] > read
        try:
            transaction.commit_transaction()
        # The second is for a transaction that has outlasted the table's history.
        except (CommitFailedException, ValidationException):
            return False
        return True

    def restart(self):
        self.daemon.kill()
        self.daemon = self.project.start().await_ready()

    def finish(self):
        self.stop()
        if self.error:
            raise self.error
        assert self.overlaps, "no transaction was open during a commit"
        self.daemon.stop()
        self.project.run()
