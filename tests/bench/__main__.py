"""Measures speed and memory, checks each answer, and fails if a target is missed."""

import argparse
import sqlite3  # noqa: F401  Before any wheel loads the older C++ library of the system.
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tests.bench import (
    committer,
    hot_key,
    large_state,
    recovery,
    reload,
    rescale,
    services,
    shards,
    shuffles,
    sync_backlog,
    tables,
    throughput,
    timers,
    wide_rows,
)
from tests.bench.tools import BUILD
from tests.bench.versus import ingest, keyed, nexmark, state_latency, windows
from tests.bench.versus import parts as versus
from tests.bench.versus.narrowing import ENGINES, WORKLOADS, Narrowing
from tools.release import BENCH_PARTS, MISSED_TARGET

PARTS: dict[str, Callable[[Path], bool]] = {
    "files": versus.files,
    "kafka": versus.kafka,
    "python": versus.python,
    "large": versus.large,
    "latency": versus.latencies,
    "keyed": keyed.measure,
    "ingest": ingest.measure,
    "services": services.measure,
    "reload": reload.measure,
    "throughput": throughput.measure,
    "timers": timers.measure,
    "state": large_state.measure,
    "recovery": recovery.measure,
    "hot-key": hot_key.measure,
    "tables": tables.measure,
    "backlog": sync_backlog.measure,
    "columns": wide_rows.measure,
    "shards": shards.measure,
    "committer": committer.measure,
    "shuffles": shuffles.measure,
    "rescale": rescale.measure,
}
NARROWABLE_PARTS: dict[str, Callable[[Narrowing, Path], bool]] = {
    "nexmark": nexmark.measure,
    "windows": windows.from_files,
    "windows-kafka": windows.from_kafka,
    "state-latency": state_latency.measure,
}


def chosen_parts() -> dict[str, Callable[[Path], bool]]:
    names = [*PARTS, *NARROWABLE_PARTS]
    assert sorted(names) == sorted(BENCH_PARTS), "`./dev release` must run each part"
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=names, help="all of them by default")
    narrowable = ", ".join(NARROWABLE_PARTS)
    quick = parser.add_argument_group(f"a quick look at {narrowable}, which writes no figures")
    again = "only this one; may be given again"
    quick.add_argument("--workload", action="append", default=[], choices=WORKLOADS, help=again)
    quick.add_argument("--engine", action="append", default=[], choices=list(ENGINES), help=again)
    quick.add_argument("--scale", type=float, default=1, help="the share of the usual rows")
    given = parser.parse_args()
    narrowing = Narrowing(tuple(given.workload), tuple(given.engine), given.scale)
    names = given.parts or names
    if not narrowing.is_whole and PARTS.keys() & names:
        parser.error(f"--workload, --engine and --scale are only for {narrowable}")
    parts = PARTS | {name: partial(part, narrowing) for name, part in NARROWABLE_PARTS.items()}
    return {name: parts[name] for name in names}


def main() -> int:
    all_met = True
    for name, part in chosen_parts().items():
        print(f"\n== {name}", flush=True)
        # Beside the build, since the system's temporary folder may be in memory.
        with tempfile.TemporaryDirectory(dir=BUILD, prefix="bench-") as scratch:
            all_met &= part(Path(scratch))
    return 0 if all_met else MISSED_TARGET


sys.exit(main())
