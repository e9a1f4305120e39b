"""A real PostgreSQL, and a real Debezium that reads its log."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
from psycopg.rows import dict_row

from tests.support.harness import wait_until
from tests.support.ports import free_port

PROGRAMS = Path(os.environ["TAILRACE_POSTGRES"])
JARS = os.environ["TAILRACE_DEBEZIUM_JARS"]


@contextmanager
def running_postgres(log):
    """Gives a connection."""
    with tempfile.TemporaryDirectory() as scratch, log.open("w") as output:
        options = {"cwd": scratch, "stdout": output, "stderr": output}
        # It refuses to run as root.
        if os.geteuid() == 0:
            shutil.chown(scratch, "nobody")
            options["user"] = "nobody"
        initdb = [
            PROGRAMS / "initdb",
            "-D",
            "data",
            "-U",
            "test",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
        ]
        subprocess.run(initdb, check=True, **options)
        port = free_port()
        settings = ["wal_level=logical", "listen_addresses=127.0.0.1", f"port={port}", "fsync=off"]
        flags = [f"-c{setting}" for setting in settings]
        server = subprocess.Popen(
            [PROGRAMS / "postgres", "-D", "data", "-k", "", *flags], **options
        )

        def connect():
            assert server.poll() is None, log.read_text()
            with suppress(psycopg.OperationalError):
                address = f"host=127.0.0.1 port={port} user=test dbname=postgres"
                return psycopg.connect(address, autocommit=True, row_factory=dict_row)
            return None

        try:
            with wait_until(connect, "PostgreSQL") as connection:
                yield connection
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait(30)


@contextmanager
def running_debezium(connection, brokers, folder, name, with_schemas):
    """Sends the changes of the table `name` to the topic `shop.public.NAME`."""
    settings = {
        "name": name,
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "offset.storage.file.filename": folder / "offsets",
        "database.hostname": "127.0.0.1",
        "database.port": connection.info.port,
        "database.user": "test",
        "database.password": "",
        "database.dbname": "postgres",
        "plugin.name": "pgoutput",
        "slot.name": name,
        "topic.prefix": "shop",
        "table.include.list": f"public.{name}",
        "skipped.operations": "none",
        "poll.interval.ms": 20,
        "converter.schemas.enable": str(with_schemas).lower(),
        "converter.replace.null.with.default": "false",
    }
    file = folder / "debezium.properties"
    file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    java = [
        f"{os.environ['JAVA_HOME']}/bin/java",
        "-XX:TieredStopAtLevel=1",
        "-cp",
        f"{JARS}/*",
    ]
    log = folder / "debezium.log"
    with log.open("w") as output:
        source = Path(__file__).with_name("Capture.java")
        process = subprocess.Popen([*java, source, brokers, file], stdout=output, stderr=output)

    def is_streaming():
        assert process.poll() is None, log.read_text()
        query = "select from pg_replication_slots where slot_name = %s and active"
        return connection.execute(query, [name]).rowcount

    try:
        wait_until(is_streaming, "Debezium's snapshot", timeout=120)
        yield
    finally:
        process.kill()
        process.wait()
