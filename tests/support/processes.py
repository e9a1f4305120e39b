"""Runs the binary, as a command or as a daemon."""

import json
import os
import re
import signal
import subprocess
import time
import urllib.error
import urllib.request

from tests.support.paths import SLOWDOWN, TAILRACE


def wait_until(condition, what, timeout=30):
    deadline = time.monotonic() + timeout * SLOWDOWN
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


def tailrace(*arguments, cwd, code=0):
    line = [TAILRACE, *map(str, arguments)]
    done = subprocess.run(line, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return Outcome(code, done.stdout, done.stderr)


def shell(script, cwd, code=0, tools=()):
    """As a user has it: the system's programs, `tailrace`, and nothing of the project's tools."""
    path = ":".join(map(str, [TAILRACE.parent, "/usr/bin", "/bin", *tools]))
    env = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    env |= {"PATH": path, "HOME": str(cwd), "AWS_EC2_METADATA_DISABLED": "true"}
    done = subprocess.run(
        ["/bin/sh", "-ec", script], cwd=cwd, env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode == code, done.stdout + done.stderr
    return Outcome(code, done.stdout, done.stderr)


class Outcome:
    def __init__(self, code, stdout, stderr):
        self.code, self.stdout, self.log = code, stdout, stderr

    @property
    def rows(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def error(self):
        """The one error that it logged."""
        errors = re.findall(r"^\S+ error (.*)", self.log, re.MULTILINE)
        assert len(errors) == 1, self.log
        return errors[0]


class Daemon:
    def __init__(self, command, env, files):
        self.stdout, self.stderr = files.with_suffix(".out"), files.with_suffix(".log")
        with self.stdout.open("w") as stdout, self.stderr.open("w") as stderr:
            self.process = subprocess.Popen(command, stdout=stdout, stderr=stderr, env=env)

    @property
    def log(self):
        return self.stderr.read_text()

    @property
    def rows(self):
        return [json.loads(line) for line in self.stdout.read_text().split("\n")[:-1]]

    @property
    def running(self):
        return self.process.poll() is None

    def until(self, condition, what, timeout=30):
        def checked():
            result = condition()
            assert result or self.running, f"it ended before {what}:\n{self.log}"
            return result

        return wait_until(checked, what, timeout)

    def await_log(self, pattern):
        return self.until(lambda: re.search(pattern, self.log), f"the log line {pattern}")

    def await_rows(self, count):
        self.until(lambda: len(self.rows) >= count, f"{count} rows")
        return self.rows

    @property
    def address(self):
        return self.await_log(r"(http://\S+)/metrics")[1]

    def get(self, path, method="GET", **headers):
        request = urllib.request.Request(self.address + path, headers=headers, method=method)
        with urllib.request.urlopen(request, timeout=40) as reply:
            return reply.read().decode()

    def api(self, route, status=200, **options):
        try:
            answer, found = self.get(f"/api/v1/{route}", **options), 200
        except urllib.error.HTTPError as refusal:
            answer, found = refusal.read(), refusal.code
        assert found == status, answer
        return json.loads(answer)

    def metric(self, name, **labels):
        samples = re.findall(
            rf"^tailrace_{name}({{.*}})? (\S+)$", self.get("/metrics"), re.MULTILINE
        )
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for found, value in samples if all(w in found for w in wanted))

    def await_metric(self, name, least, **labels):
        self.until(lambda: self.metric(name, **labels) >= least, f"{name} to reach {least}")

    def await_ready(self):
        self.await_metric("checkpoint_timestamp_seconds", 1)
        return self

    def shards(self):
        """Those that it runs."""
        listed = self.api("status")["shards"]
        return {shard["shard"] for shard in listed if shard["phase"] == "running"}

    def await_commit(self):
        """Until all that it has read so far is committed."""
        for _ in range(2):
            self.await_metric("checkpoint_timestamp_seconds", time.time())

    def wait(self, code=0, timeout=60):
        self.process.wait(timeout * SLOWDOWN)
        assert self.process.returncode == code, self.log
        return Outcome(code, self.stdout.read_text(), self.log)

    def stop(self):
        self.process.terminate()
        return self.wait()

    def kill(self):
        self.process.kill()
        return self.wait(-signal.SIGKILL)


def await_shares(daemons, shards, timeout=60):
    def are_even():
        assert all(daemon.running for daemon in daemons), [daemon.log for daemon in daemons]
        shares = [daemon.shards() for daemon in daemons]
        time.sleep(0.2)
        dealt = sorted(shard for share in shares for shard in share)
        return dealt == list(range(shards)) and max(map(len, shares)) - min(map(len, shares)) <= 1

    wait_until(are_even, "even shares", timeout)
