"""Random upserts and deletes, and the keyed table that they should give."""

import random
from collections import defaultdict

from tests.support.harness import table

SCHEMA = {"key": "string", "part": "string", "n": "int64", "gone": "bool"}
ROW_ID = "_tailrace_row"


def keyed(own="delta", **options):
    return table(own, **{"primary_key": "key", "delete_when": "gone"} | options)


def without_ids(rows):
    return [{name: value for name, value in row.items() if name != ROW_ID} for row in rows]


def by_key(rows):
    found = {row["key"]: (row["part"], row["n"]) for row in rows}
    assert len(found) == len(rows), "a key has two rows"
    return found


class Changes:
    """Each key belongs to one lane, whose changes keep their order, as a partition's do."""

    def __init__(self, keys, lanes=1, seed=1):
        self.keys, self.lanes, self.rng = keys, lanes, random.Random(seed)
        self.count = 0
        self.rows = {}
        self.digests = [0] * lanes
        self.past = [{0} for _ in range(lanes)]

    def lane_of(self, key):
        return int(key[1:]) % self.lanes

    def draw(self, count):
        return [self.draw_one() for _ in range(count)]

    def draw_one(self):
        self.count += 1
        key, part = f"k{self.rng.randrange(self.keys)}", self.rng.choice(["a", "b", "c/d e", None])
        gone, lane = self.rng.random() < 0.2, self.lane_of(key)
        if key in self.rows:
            self.digests[lane] ^= hash((key, self.rows.pop(key)))
        if not gone:
            self.rows[key] = (part, self.count)
            self.digests[lane] ^= hash((key, self.rows[key]))
        self.past[lane].add(self.digests[lane])
        return {"key": key, "part": part, "n": self.count, "gone": gone}

    def send(self, topic, count):
        by_lane = defaultdict(list)
        for row in self.draw(count):
            by_lane[self.lane_of(row["key"])].append(row)
        for lane, rows in by_lane.items():
            topic.send(rows, partition=lane)

    def is_whole(self, rows):
        """Whether the rows are what each lane's changes gave at some moment."""
        digests = [0] * self.lanes
        for key, row in by_key(rows).items():
            digests[self.lane_of(key)] ^= hash((key, row))
        return all(digest in past for digest, past in zip(digests, self.past, strict=True))
