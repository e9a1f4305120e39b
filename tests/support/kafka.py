"""A real Apache Kafka broker, reached through Confluent's client."""

import json
import os
import signal
import subprocess
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from tests.support.certificates import Authority
from tests.support.harness import ROOT, wait_until
from tests.support.ports import free_port
from tests.support.proxy import Proxy

QUIET = {"log_level": 0, "enable.metrics.push": False}


PASSWORD = "correct-horse-battery"
MODULES = "org.apache.kafka.common.security"


def listener_settings(ports, advertised, authority):
    """Beside the plain one: TLS, mutual TLS, SASL over TLS, and one behind the proxy."""
    certificate, key = authority.issue("broker")
    store = authority.folder / "broker-store.pem"
    store.write_text(key.read_text() + certificate.read_text())
    protocols = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL", "PROXIED": "PLAINTEXT"}
    listeners = [f"{name}://127.0.0.1:{ports[name]}" for name in protocols]
    protocols |= {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"}
    logins = {
        "plain": f'{MODULES}.plain.PlainLoginModule required user_pipeline="{PASSWORD}";',
        "scram-sha-256": f"{MODULES}.scram.ScramLoginModule required;",
        "scram-sha-512": f"{MODULES}.scram.ScramLoginModule required;",
        "oauthbearer": f"{MODULES}.oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker";',
    }
    return {
        "listeners": ",".join(["@LISTENERS@", *listeners]),
        "advertised.listeners": ",".join(f"{name}://{at}" for name, at in advertised.items()),
        "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": store,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": authority.certificate,
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.sasl.sasl.enabled.mechanisms": ",".join(logins).upper(),
        # A connection ends with its token, unless it shows a new one.
        "listener.name.sasl.oauthbearer.connections.max.reauth.ms": 60_000,
    } | {f"listener.name.sasl.{name}.sasl.jaas.config": login for name, login in logins.items()}


class Broker:
    def __init__(self, log, more_settings=None):
        self.proxy, self.authority = Proxy(), Authority(log.parent, "authority")
        ports = {name: free_port() for name in ("PLAINTEXT", "TLS", "MUTUAL", "SASL", "PROXIED")}
        self.addresses = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
        self.addresses["PROXIED"] = self.proxy.address
        self.proxy.forward_to(ports["PROXIED"])
        self.address = self.addresses["PLAINTEXT"]
        self.settings = {
            "bootstrap.servers": self.address,
            "reconnect.backoff.max.ms": 200,
            **QUIET,
        }
        settings = listener_settings(ports, self.addresses, self.authority) | {
            "auto.create.topics.enable": "false",
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 200,
            # After a kill, the controller takes the broker back once its old session has run out.
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
            "log.cleaner.backoff.ms": 200,
        }
        settings |= more_settings or {}
        lines = "\n".join(f"{name}={value}" for name, value in settings.items())
        env = os.environ | {"TAILRACE_KAFKA_SETTINGS": lines}
        env["TAILRACE_KAFKA_CONTROLLER_PORT"] = str(free_port())
        with log.open("w") as output:
            command = [ROOT / "dev", "kafka", str(ports["PLAINTEXT"])]
            self.process = subprocess.Popen(command, stdout=output, stderr=output, env=env)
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

    def new_topic(self, partitions=1, name=None, config=None):
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        self.admin.create_topics([NewTopic(name, partitions, 1, config=config or {})])[name].result(
            30
        )
        return Topic(self, name, partitions)

    def shuffle_topics(self, pipeline):
        listed = self.admin.list_topics(timeout=30).topics
        return [
            Topic(self, name, len(topic.partitions))
            for name, topic in sorted(listed.items())
            if name.startswith(f"_tailrace.{pipeline}.") and ".shuffle" in name
        ]

    def add_scram_user(self):
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            user = UserScramCredentialUpsertion(
                "pipeline", ScramCredentialInfo(mechanism, 4096), PASSWORD.encode()
            )
            self.admin.alter_user_scram_credentials([user])["pipeline"].result(30)

    def delete_topic(self, name):
        self.admin.delete_topics([name])[name].result(30)

    def recreate(self, topic):
        self.delete_topic(topic.name)
        return self.new_topic(topic.partitions, topic.name)

    @property
    def jvm(self):
        """The launcher's only child, or 0 between two."""
        pid = self.process.pid
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text() or 0)

    def signal(self, number):
        os.kill(self.jvm, number)

    def segment_of(self, topic):
        """The file with the first records of a topic's partition 0."""
        settings = Path(f"/proc/{self.jvm}/cmdline").read_text().split("\0")[-2]
        return Path(settings).parent / "log" / f"{topic.name}-0" / f"{0:020}.log"

    def configure(self, topic, name, value):
        entry = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", topic.name, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource])[resource].result(30)

        def is_applied():
            config = self.admin.describe_configs([resource])[resource].result(30)
            return config[name].value == str(value)

        wait_until(is_applied, f"{name} to change")

    def kill_and_restart(self):
        killed = self.jvm
        self.process.send_signal(signal.SIGUSR1)
        wait_until(lambda: self.jvm not in (0, killed), "the broker's new process")
        self.await_ready()

    def stop(self):
        self.proxy.close()
        self.process.terminate()
        self.process.wait(30)


@contextmanager
def running_broker(log, more_settings=None):
    broker = Broker(log, more_settings)
    try:
        broker.await_ready()
        yield broker
    finally:
        broker.stop()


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

    def send_record(self, value, **parts):
        """With a `key` or `headers` of its own."""
        self.producer.produce(self.name, value, **parts)
        assert self.producer.flush(30) == 0

    def add_partitions(self, total):
        self.broker.admin.create_partitions([NewPartitions(self.name, total)])[self.name].result(30)
        self.partitions = total

        def is_known():
            return (
                len(self.producer.list_topics(self.name, 30).topics[self.name].partitions) == total
            )

        wait_until(is_known, "the new partitions")

    def bounds(self):
        """Each partition's first offset and its end."""
        consumer = Consumer(self.broker.settings | {"group.id": "reader"})

        def ask():
            partitions = (TopicPartition(self.name, number) for number in range(self.partitions))
            # A new partition has a leader before that broker knows of it.
            with suppress(KafkaException):
                return [consumer.get_watermark_offsets(one, 30) for one in partitions]

        found = wait_until(ask, "the partitions' leaders")
        consumer.close()
        return found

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
