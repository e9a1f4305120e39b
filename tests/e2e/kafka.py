"""A real Apache Kafka broker, reached through Confluent's client."""

import json
import os
import socket
import subprocess
import uuid
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.e2e.harness import ROOT, wait_until

QUIET = {"log_level": 0, "enable.metrics.push": False}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Broker:
    def __init__(self, log):
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        self.settings = {"bootstrap.servers": self.address, **QUIET}
        with log.open("w") as output:
            command = [ROOT / "dev", "kafka", str(port)]
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        self.log = log
        self.admin = AdminClient(self.settings)

    def await_ready(self):
        def answers():
            assert self.process.poll() is None, self.log.read_text()
            try:
                return self.admin.list_topics(timeout=1).brokers
            except KafkaException:
                return False

        wait_until(answers, "the broker", timeout=240)

    def new_topic(self, partitions=1):
        name = f"topic-{uuid.uuid4().hex[:12]}"
        self.admin.create_topics([NewTopic(name, partitions, 1)])[name].result(30)
        return Topic(self, name, partitions)

    def signal(self, number):
        """Signals the JVM, which is the launcher's only child."""
        pid = self.process.pid
        os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()), number)

    def stop(self):
        self.process.terminate()
        self.process.wait(30)


class Topic:
    def __init__(self, broker, name, partitions):
        self.broker, self.brokers = broker, broker.address
        self.name, self.partitions = name, partitions
        settings = {"enable.idempotence": True, "linger.ms": 1, "retry.backoff.ms": 10}
        self.producer = Producer(broker.settings | settings | {"queue.buffering.max.messages": 0})

    def send(self, rows, partition=-1, key="key"):
        """Sends dicts as JSON, partitioned by their key, and anything else as it is."""
        failures = []
        for row in rows:
            is_dict = isinstance(row, dict)
            self.producer.produce(
                self.name,
                json.dumps(row) if is_dict else row,
                key=str(row.get(key)) if is_dict else None,
                partition=partition,
                on_delivery=lambda error, _: error and failures.append(error),
            )
        assert self.producer.flush(30) == 0
        assert not failures

    def messages(self):
        settings = {"group.id": "reader", "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        consumer = Consumer(self.broker.settings | settings | {"enable.auto.commit": False})
        consumer.assign([TopicPartition(self.name, p, 0) for p in range(self.partitions)])
        found, unfinished = [], set(range(self.partitions))
        while unfinished:
            message = consumer.poll(30)
            assert message is not None
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF
                unfinished.discard(message.partition())
            else:
                found.append(message)
        consumer.close()
        return found

    def rows(self):
        return [json.loads(message.value()) for message in self.messages()]
