"""Writes an auction site's events in Nexmark's proportions: `python generate.py EVENTS`."""

import argparse
import json
import random
import string
from collections.abc import Container, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, cycle
from pathlib import Path
from typing import Any

type Event = dict[str, Any]

# Of every fifty events.
KINDS = ["person", *["auction"] * 3, *["bid"] * 46]
START_MS = 1_700_006_360_000
FIRST_ID = 1000
OPEN_AUCTIONS = 100
ACTIVE_PEOPLE = 1000
SIDE_ROWS = 10_000
# The pipelines' `delay` covers this.
MOST_DISORDER_MS = 4000
STATES = ["AZ", "CA", "ID", "OR", "WA", "WY"]
HOT_CHANNELS = ["Google", "Facebook", "Baidu", "Apple"]


class Site:
    def __init__(self, events_a_second: int, disorder_ms: int = MOST_DISORDER_MS) -> None:
        self.draw = random.Random(0)
        self.disorder_ms = disorder_ms
        self.step_ms = 1000 / events_a_second
        self.people = self.auctions = 0
        self.letters = "".join(self.draw.choices(string.ascii_lowercase, k=1 << 16))

    def text(self, length: int) -> str:
        start = self.draw.randrange(len(self.letters) - length)
        return self.letters[start : start + length]

    def price(self) -> int:
        return round(100 * 10 ** (6 * self.draw.random()))

    def pick(self, count: int, recent: int, hot_share: float) -> int:
        """A recent id or one that is about to come. The first of the last hundred is hot."""
        if self.draw.random() < hot_share:
            return FIRST_ID + (count - 1) // 100 * 100
        return FIRST_ID + self.draw.randrange(max(count - recent, 0), count + 10)

    def person(self, _time: int) -> Event:
        self.people += 1
        return {
            "id": FIRST_ID + self.people - 1,
            "name": self.text(12),
            "email": f"{self.text(7)}@example.org",
            "card": " ".join(f"{self.draw.randrange(10_000):04}" for _ in range(4)),
            "city": self.text(8),
            "state": self.draw.choice(STATES),
            "extra": self.text(130),
        }

    def auction(self, time: int) -> Event:
        self.auctions += 1
        mean_length = OPEN_AUCTIONS * len(KINDS) / KINDS.count("auction") * self.step_ms
        first_bid = self.price()
        return {
            "id": FIRST_ID + self.auctions - 1,
            "item": self.text(12),
            "description": self.text(50),
            "first_bid": first_bid,
            "reserve": first_bid + self.price(),
            "expires": time + 1 + int(2 * mean_length * self.draw.random()),
            "seller": self.pick(self.people, ACTIVE_PEOPLE, 0.75),
            "category": 10 + self.draw.randrange(5),
            "extra": self.text(390),
        }

    def bid(self, _time: int) -> Event:
        number = self.draw.randrange(10_000)
        is_hot = self.draw.random() < 0.5
        url = f"https://example.org/{self.text(4)}/{self.text(4)}/{self.text(4)}/item.htm?query=1"
        return {
            "auction": self.pick(self.auctions, OPEN_AUCTIONS, 0.5),
            "bidder": self.pick(self.people, ACTIVE_PEOPLE, 0.75),
            "price": self.price(),
            "channel": HOT_CHANNELS[number % 4] if is_hot else f"channel-{number}",
            "url": url if is_hot or number % 10 == 0 else f"{url}&channel_id={number}",
            "extra": self.text(68),
        }

    def events(self, count: int, kinds: Container[str] = KINDS) -> Iterator[tuple[str, Event]]:
        for number in range(count):
            if (kind := KINDS[number % len(KINDS)]) in kinds:
                delay = int(self.draw.random() * self.disorder_ms)
                time = START_MS + int(number * self.step_ms) - delay
                yield kind, getattr(self, kind)(time) | {"time": time}


def write_events(folder: Path, events: Iterable[tuple[str, Event]], parts: int = 1) -> None:
    """Each kind has a folder, whose files take its events in turn."""
    side = (("side", {"key": key, "value": str(key)}) for key in range(SIDE_ROWS))
    encode = json.JSONEncoder(separators=(",", ":")).encode
    with ExitStack() as stack:
        turns = {}
        for kind in {*KINDS, "side"}:
            (folder / kind).mkdir(parents=True, exist_ok=True)
            paths = (folder / kind / f"{part}.jsonl" for part in range(parts))
            turns[kind] = cycle([stack.enter_context(path.open("w")) for path in paths])
        for kind, event in chain(events, side):
            next(turns[kind]).write(encode(event) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=int)
    parser.add_argument("--rate", type=int, default=10_000, help="events a second, in event time")
    given = parser.parse_args()
    write_events(Path(__file__).with_name("events"), Site(given.rate).events(given.events))
