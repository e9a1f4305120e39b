"""Follows a page of the manual as its reader would, and compares what happens with what it shows.

A `console` block is run: each line that starts with `$ ` is a command, and the lines below it are
all that it prints. A command that fails must be followed by `echo $?`. A `tailrace run` that does
not end by itself goes on in a terminal of its own, and a later block without a command shows what
that terminal prints next. There, `^C` stops it.

For any other block, the end of the sentence above it says what to do:

    ... as `FILE`:                           write the file
    ... to the end of `FILE`:                append to it
    ... `FILE` holds:                        compare the file
    ... to the topic `NAME`:                 send the lines; or `NAME`, keyed by `COLUMN`:
    ... topic `NAME` holds:                  compare the topic's committed records
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from tests.support.harness import BUILD, ROOT, TAILRACE

PAGES = sorted(
    str(path.relative_to(ROOT))
    for pattern in ("*.md", "docs/**/*.md", "examples/*.md")
    for path in ROOT.glob(pattern)
)
# What the pages call the reader's folder, the installation, the broker and the status page.
HOME, INSTALLATION, BROKERS, HTTP = "/home/me", "/opt/tailrace", "localhost:9092", "127.0.0.1:9464"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)
PATIENCE_SECONDS = 60

# Times and ids, which differ between two runs. The clock also decides where batches end.
# Times in rows do not differ, and are compared.
VARYING = {
    r"^\S+Z (?=info|warning|error)": "LOG ",
    r'"seconds":[\d.e-]+': "SECONDS",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "ID",
    r"_\d{17}\.parquet": "_INSTANT.parquet",
    r"(committed )\d+( batches in )[\d.]+": r"\1BATCHES\2SECONDS",
    r'(batch"?[ :]+)\d+': r"\1BATCH",
}


@dataclass(frozen=True)
class Block:
    place: str
    lead: str
    language: str
    text: str


def blocks_of(page):
    text = page.read_text()
    blocks = []
    for match in FENCE.finditer(text):
        above = text[: match.start()]
        place = f"{page.name}:{above.count('\n') + 1}"
        lead = " ".join(above.rstrip().rpartition("\n\n")[2].split())
        blocks.append(Block(place, lead, match[1], match[2]))
    assert text.count("```") == 2 * len(blocks), f"{page} has an indented or unclosed block"
    return blocks


def comparable(printed):
    """Its output and its log, masked, and in an order that does not depend on threads.

    Rows are sorted by their first column alone, which is the key. So the rows of one key must
    still come in the order that the page shows.
    """
    for pattern, mask in VARYING.items():
        printed = re.sub(pattern, mask, printed, flags=re.M)
    lines = [line.rstrip() for line in printed.strip("\n").splitlines()]
    log = sorted(line for line in lines if line.startswith("LOG "))
    output = []
    for are_rows, group in groupby((line for line in lines if line not in log), is_row):
        run = list(group)
        output += sorted(run, key=lambda row: row.partition(",")[0]) if are_rows else run
    return output, log


def is_row(line):
    return line.startswith('{"')


def two_cores():
    """The pages show a machine with two."""
    return ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))


class Reader:
    """Someone with an empty folder, the system's programs, `tailrace` and the tests' Python."""

    def __init__(self, home, get_broker):
        self.home = self.folder = home
        self.get_broker = get_broker
        self.topics = {}
        self.daemon = None
        self.terminal = home.with_name(home.name + ".terminal")
        self.seen = 0
        self.address = HTTP
        self.exit_code = 0
        # No page reaches a store. If one tried, it would get no further than this closed port.
        self.no_store = socket.socket()
        self.no_store.bind(("127.0.0.1", 0))
        self.env = {name: value for name, value in os.environ.items() if "SAN_OPTIONS" in name}
        self.env |= {
            "PATH": f"{TAILRACE.parent}:/usr/bin:/bin",
            "HOME": str(home),
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.no_store.getsockname()[1]}",
            "AWS_ACCESS_KEY_ID": "unused",
            "AWS_SECRET_ACCESS_KEY": "unused",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def close(self):
        self.no_store.close()
        if self.daemon:
            self.daemon.kill()
            self.daemon.wait()

    def follow(self, block):
        if block.language == "console":
            self.type_in(block)
        elif found := re.search(r"to the topic `(\S+)`(?:, keyed by `(\w+)`)?:$", block.lead):
            self.send(block, *found.groups())
        elif found := re.search(r"topic `(\S+)` holds:$", block.lead):
            records = [message.value().decode() for message in self.topics[found[1]].messages()]
            self.compare(block, block.text, "\n".join(records))
        elif found := re.search(r"`(\S+)` holds:$", block.lead):
            self.compare(block, block.text, (self.folder / found[1]).read_text())
        elif found := re.search(r"(as|to the end of) `(\S+)`:$", block.lead):
            path = self.folder / found[2]
            path.parent.mkdir(parents=True, exist_ok=True)
            before = "" if found[1] == "as" else path.read_text()
            path.write_text(before + self.localized(block.text))
        else:
            raise AssertionError(f"{block.place}: nothing says what to do with this block")

    def send(self, block, name, key):
        topic = self.topic(name)
        for line in block.text.splitlines():
            topic.producer.produce(topic.name, line, key=key and json.loads(line)[key])
        assert topic.producer.flush(PATIENCE_SECONDS) == 0

    def topic(self, name, partitions=1):
        if name not in self.topics:
            self.topics[name] = self.get_broker().new_topic(partitions)
        return self.topics[name]

    def localized(self, text):
        """A file as it must be here: on the tests' broker, with topics of its own, on any port."""
        if BROKERS in text:
            shards = re.search(r"^shards: (\d+)", text, re.M)
            partitions = int(shards[1]) if shards else 1
            text = re.sub(
                r"(?<=\btopic: )[\w.-]+", lambda name: self.topic(name[0], partitions).name, text
            )
            text = text.replace(BROKERS, self.get_broker().address)
        return text.replace(HTTP, "127.0.0.1:0")

    def as_shown(self, printed):
        """With the pages' names for this machine's paths, ports and topics."""
        names = {str(self.home): HOME, str(BUILD): INSTALLATION, self.address: HTTP}
        for name, topic in self.topics.items():
            names |= {topic.name: name, topic.brokers: BROKERS}
        for here, shown in names.items():
            printed = printed.replace(here, shown)
        return printed

    def matches(self, shown, printed):
        return comparable(self.as_shown(printed)) == comparable(shown)

    def compare(self, block, shown, printed):
        assert self.matches(shown, printed), (
            f"{block.place} shows:\n{shown}\nBut it was:\n{self.as_shown(printed)}"
        )

    def type_in(self, block):
        more, *steps = re.split(r"^\$ ((?:.*\\\n)*.*)\n", block.text, flags=re.M)
        if more:
            self.watch_daemon(block, more)
        for command, shown in zip(steps[::2], steps[1::2], strict=True):
            assert self.exit_code == 0 or command == "echo $?", f"{block.place}: a command failed"
            if command.startswith("cd "):
                self.folder /= command.removeprefix("cd ")
            elif re.fullmatch(r"tailrace run \S+", command):
                self.start_daemon(command)
                self.watch_daemon(block, shown)
            else:
                self.compare(block, shown, self.run_until(command, shown))
        assert self.exit_code == 0, f"{block.place}: its last command failed"

    def command_line(self, command):
        command = command.replace(HTTP, self.address).replace(INSTALLATION, str(BUILD))
        command = re.sub(r"^python ", f"{sys.executable} ", command)
        if command.startswith("cmake "):
            tools = Path(shutil.which("cmake")).parents[1]
            exports = f"PATH={tools}/bin:$PATH CMAKE_PREFIX_PATH={tools} CMAKE_GENERATOR=Ninja"
            command = f"export {exports}; {command}"
        script = f"(exit {self.exit_code}); {command}"
        return ["taskset", "-c", two_cores(), "bash", "-o", "pipefail", "-c", script]

    def run(self, command):
        done = subprocess.run(
            self.command_line(command),
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        self.exit_code = done.returncode
        return done.stdout

    def run_until(self, command, shown):
        """A person types slower than a daemon commits, so a question to it is asked again."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        printed = self.run(command)
        asks = command.startswith("curl") and "POST" not in command
        while asks and not self.matches(shown, printed) and time.monotonic() < deadline:
            time.sleep(0.2)
            printed = self.run(command)
        return printed

    def start_daemon(self, command):
        assert self.daemon is None
        self.seen = 0
        with self.terminal.open("w") as terminal:
            self.daemon = subprocess.Popen(
                self.command_line(f"exec {command}"),
                cwd=self.folder,
                env=self.env,
                stdout=terminal,
                stderr=terminal,
            )

    def read_terminal(self):
        printed = self.terminal.read_text()
        if found := re.search(r"http://(\S+)/metrics", printed):
            self.address = found[1]
        return printed[self.seen :]

    def watch_daemon(self, block, shown):
        if shown.startswith("^C\n"):
            shown = shown.removeprefix("^C\n")
            self.daemon.send_signal(signal.SIGINT)
            assert self.daemon.wait(PATIENCE_SECONDS) == 0
            self.daemon = None
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (printed := self.read_terminal()).count("\n") < shown.count("\n"):
            if not self.daemon or self.daemon.poll() is not None or time.monotonic() > deadline:
                break
            time.sleep(0.05)
        self.seen += len(printed)
        self.compare(block, shown, printed)
