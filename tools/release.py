"""Runs all that a release must pass, and prints one table. It goes on where it last stopped."""

import argparse
import hashlib
import json
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Suite:
    arguments: str
    # Its folder in tests/. Without one, it depends on every file, and on the manual too.
    folder: str | None = None


# Each is a suite of its own, since together they take hours. The quickest come first.
BENCH_PARTS = (
    *("columns", "hot-key", "backlog", "throughput", "timers", "rescale", "recovery", "state"),
    *("reload", "services", "committer", "shuffles", "tables", "shards", "latency", "python"),
    *("ingest", "files", "kafka", "state-latency", "windows-kafka", "windows", "large"),
    *("keyed", "nexmark"),
)
# The benchmark's exit code when its answers were right, and it has published a target as missed.
MISSED_TARGET = 3
OUTCOMES = {0: "passed", MISSED_TARGET: "ran, and missed a target"}

# The benchmark comes before those that read the manual, since the README repeats its figures.
SUITES = {
    "thread": Suite("sanitize thread", "e2e"),
    "address": Suite("sanitize address", "e2e"),
    "clouds": Suite("clouds", "clouds"),
    "cdc": Suite("cdc", "cdc"),
    "upgrade": Suite("upgrade", "upgrade"),
    "cluster": Suite("cluster", "cluster"),
    "spark": Suite("spark", "spark"),
    "memory": Suite("memory", "memory"),
    "chaos": Suite("chaos", "chaos"),
    "chaos-s3": Suite("chaos --s3", "chaos"),
    "chaos-azure": Suite("chaos --azure --faults 50", "chaos"),
    "chaos-gcs": Suite("chaos --gcs --faults 50", "chaos"),
    "chaos-shards": Suite("chaos --shards --faults 100", "chaos"),
    "soak": Suite("soak", "soak"),
    "fuzz": Suite("fuzz", "fuzz"),
    **{f"bench-{part}": Suite(f"bench {part}", "bench") for part in BENCH_PARTS},
    "lint": Suite("lint"),
    "test": Suite("test"),
    "operations": Suite("operations"),
}
# Committed, so that a release can go on from another machine.
RESULTS = Path("tests/release.json")
LOGS = Path("build/release")
# A release writes these, which must not undo the suites' results.
WRITTEN_BY_SUITES = (":!docs/performance.md", ":!docs/charts", f":!{RESULTS}")
# What a suite uses of these shows in its imports. Any other folder of tests/ counts for all.
SEPARATE_FOLDERS = {"operations", "tools"} | {s.folder for s in SUITES.values() if s.folder}
# Only a sanitizer reads its suppressions, and this file gives a suite nothing but its arguments.
UNREAD_WITHOUT_SANITIZER = (":!tests/*_suppressions.txt", ":!tools/release.py")


def imported_folders(first: str) -> set[str]:
    found: set[str] = set()
    unread = {first, "support"}
    while unread:
        found.add(folder := unread.pop())
        for source in Path("tests", folder).rglob("*.py"):
            unread |= set(re.findall(r"\btests\.(\w+)", source.read_text())) - found
    return found


def digest_of_inputs(suite: Suite) -> str:
    ignored = list(WRITTEN_BY_SUITES)
    if suite.folder:
        unused = SEPARATE_FOLDERS - imported_folders(suite.folder)
        ignored += [":!docs", ":!README.md", *(f":!tests/{folder}" for folder in unused)]
        if not suite.arguments.startswith("sanitize"):
            ignored += UNREAD_WITHOUT_SANITIZER
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output([*command, "--", ".", *ignored], text=True)
    digest = hashlib.sha256(suite.arguments.encode())
    for path in filter(Path.is_file, map(Path, sorted(names.split("\0")))):
        digest.update(bytes(path) + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:12]


def read_results() -> dict[str, dict[str, str]]:
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def read_result(name: str) -> tuple[str, str]:
    """The outcome on today's code, and its minutes."""
    result = read_results().get(name)
    if not result or result["code"] != digest_of_inputs(SUITES[name]):
        return "not run", ""
    return result["outcome"], result["minutes"]


def run(name: str) -> None:
    suite, log_file = SUITES[name], LOGS / f"{name}.log"
    code, started = digest_of_inputs(suite), time.monotonic()
    print(f"==> ./dev {suite.arguments}, into {log_file}", file=sys.stderr)
    with log_file.open("w") as log:
        status = subprocess.call(["./dev", *suite.arguments.split()], stdout=log, stderr=log)
    if digest_of_inputs(suite) != code:
        sys.exit(f"the code changed while {name} ran. Run this again, to start over on it")
    # To pytest, that code means an error of its own.
    is_known = status == 0 or suite.folder == "bench"
    outcome = OUTCOMES.get(status, "FAILED") if is_known else "FAILED"
    minutes = f"{(time.monotonic() - started) / 60:.0f}"
    results = read_results() | {name: {"code": code, "outcome": outcome, "minutes": minutes}}
    draft = log_file.with_suffix(".draft")
    draft.write_text(json.dumps(results, indent=2, sort_keys=True) + "\n")
    draft.rename(RESULTS)


def main() -> int:
    parser = argparse.ArgumentParser("./dev release", description=__doc__)
    parser.add_argument("suites", nargs="*", choices=list(SUITES), help="all of them by default")
    parser.add_argument("--show", action="store_true", help="only print the table")
    given = parser.parse_args()
    LOGS.mkdir(parents=True, exist_ok=True)
    wanted = given.suites or list(SUITES)
    for name in [] if given.show else wanted:
        if read_result(name)[0] not in OUTCOMES.values():
            run(name)
    results = {name: read_result(name) for name in SUITES}
    print("| Suite | Command | Result | Minutes |\n|---|---|---|---|")
    for name, (outcome, minutes) in results.items():
        print(f"| {name} | `./dev {SUITES[name].arguments}` | {outcome} | {minutes} |")
    return 0 if all(results[name][0] in OUTCOMES.values() for name in wanted) else 1


if __name__ == "__main__":
    sys.exit(main())
