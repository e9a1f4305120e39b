"""The keyed total on Quix Streams, in a process for each partition."""

import ctypes
import multiprocessing
import signal
import sys
import time
from typing import Any

from quixstreams import Application

PROCESSES = 2
PR_SET_PDEATHSIG = 1
brokers, source, sink, interval_ms = sys.argv[1:]
handled = multiprocessing.RawArray("q", PROCESSES)


def work(index: int) -> None:
    # The benchmark ends only the first process.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

    def add(row: dict[str, Any], state: Any) -> dict[str, Any]:
        count, total = state.get("total", (0, 0))
        count, total = count + 1, total + row["amount"]
        state.set("total", (count, total))
        handled[index] += 1
        return {"user": row["user"], "count": count, "sum": total}

    quiet = {"enable.metrics.push": False}
    app = Application(
        broker_address=brokers,
        consumer_group=f"quix-{sink}",
        auto_offset_reset="earliest",
        commit_interval=int(interval_ms) / 1000,
        state_dir=f"state-{index}",
        consumer_extra_config=quiet,
        producer_extra_config=quiet | {"linger.ms": 20},
        loglevel="WARNING",
    )
    app.dataframe(app.topic(source)).apply(add, stateful=True).to_topic(app.topic(sink))
    app.run()


workers = [multiprocessing.Process(target=work, args=(i,), daemon=True) for i in range(PROCESSES)]
for worker in workers:
    worker.start()
while all(worker.is_alive() for worker in workers):
    rows = sum(handled)
    print("progress", rows, rows, 0, 0, flush=True)
    time.sleep(0.1 if rows else 0.01)
