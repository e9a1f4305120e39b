"""The rows that go in, what a simple model makes of them, and a reader of what comes out."""

import contextlib
import json
import random
import threading
from collections import Counter, defaultdict

from confluent_kafka import Consumer, TopicPartition

from tests.support.paths import SLOWDOWN

COLUMNS = ("key", "amount", "count", "sum")
KEYS = 300
ROWS_A_TICK = 8 // SLOWDOWN


class Background:
    def __init__(self):
        self.done = threading.Event()
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()

    def stop(self):
        self.done.set()
        self.thread.join()


class Traffic(Background):
    """Sends without pause. Each row's amount is its number, and each key has one partition."""

    def __init__(self, topic, seed):
        self.topic, self.rng = topic, random.Random(seed)
        self.lock = threading.Lock()
        self.sent = self.newest_acknowledged = 0
        self.failures = []
        # By partition and offset: the topic's records, and before them those of deleted topics.
        self.log, self.earlier = defaultdict(dict), []
        self.next_offsets = Counter()
        super().__init__()

    def run(self):
        while not self.done.wait(0.01):
            with self.lock:
                for _ in range(ROWS_A_TICK):
                    self.produce(lambda key, number: json.dumps({"key": key, "amount": number}))
                self.topic.producer.poll(0)

    def produce(self, make):
        self.sent += 1
        number, key = self.sent, self.rng.randrange(KEYS)

        def acknowledged(error, message):
            if error:
                self.failures.append(error)
            # A resent batch may be acknowledged without offsets. Batches keep their order.
            offset = message.offset()
            if offset is None:
                offset = self.next_offsets[partition]
            self.log[partition][offset] = message.value()
            self.next_offsets[partition] = offset + 1
            self.newest_acknowledged = max(self.newest_acknowledged, number)

        partition = key % self.topic.partitions
        value = make(f"k{key}", number)
        self.topic.producer.produce(
            self.topic.name, value, partition=partition, on_delivery=acknowledged
        )

    @contextlib.contextmanager
    def paused(self):
        with self.lock:
            assert self.topic.producer.flush(60) == 0
            assert not self.failures
            yield

    def forget(self, partition, offsets):
        """These records were deleted before the pipeline could commit them."""
        for offset in offsets:
            del self.log[partition][offset]

    def move_to(self, topic):
        self.earlier = self.records()
        self.topic, self.log, self.next_offsets = topic, defaultdict(dict), Counter()

    def records(self):
        return self.earlier + [log[offset] for log in self.log.values() for offset in sorted(log)]


class Model:
    def __init__(self, records):
        self.rows, self.rejected, self.failed = Counter(), Counter(), Counter()
        self.state = {}
        for record in records:
            try:
                key, amount = json.loads(record).values()
            except ValueError:
                self.rejected[record.decode(errors="backslashreplace").replace("xff", "xFF")] += 1
                continue
            if amount < 0:
                self.failed[amount] += 1
                continue
            count, total = self.state.get(key, (0, 0))
            self.state[key] = count + 1, total + amount
            self.rows[key, amount, *self.state[key]] += 1


class Tail(Background):
    """Follows the committed records of the output topic."""

    def __init__(self, topic):
        settings = {"group.id": "tail", "fetch.wait.max.ms": 20, "enable.auto.commit": False}
        self.consumer = Consumer(topic.broker.settings | settings)
        self.consumer.assign([TopicPartition(topic.name, p, 0) for p in range(topic.partitions)])
        self.newest = 0
        super().__init__()

    def run(self):
        while not self.done.is_set():
            for message in self.consumer.consume(500, 0.01):
                if not message.error():
                    self.newest = max(self.newest, json.loads(message.value())["amount"])
        self.consumer.close()
