"""Whether an engine that has read all of its input computed the right answer."""

import re
import time
from collections.abc import Callable

import duckdb
from deltalake import DeltaTable
from hudi import HudiTableBuilder
from pyarrow import Table
from pyiceberg.table import StaticTable

from tests.bench.tools import TAILRACE, run_process
from tests.bench.versus.engines import Job
from tests.bench.versus.inputs import Answer, Topics, add_up_output
from tests.bench.versus.ready_jobs import READY_JOBS
from tests.bench.versus.running import Running

PATIENCE_SECONDS = 30


def answers_in_table(running: Running) -> list[Answer]:
    """One from each format's own reader."""
    path = str(running.work / "table")
    readers: list[Callable[[], Table]] = [
        lambda: DeltaTable(path).to_pyarrow_table(columns=["count", "sum"])
    ]
    if running.is_ours:
        readers += [
            lambda: (
                StaticTable.from_metadata(path).scan(selected_fields=("count", "sum")).to_arrow()
            ),
            lambda: Table.from_batches(HudiTableBuilder.from_base_uri(path).build().read()),
        ]
    totals = 'count(*), sum("count"), sum("sum")'
    return [Answer(*duckdb.from_arrow(read()).aggregate(totals).fetchall()[0]) for read in readers]


def answer_in_folder(running: Running, job: Job) -> Answer:
    columns = READY_JOBS[job.handler].output_columns
    return add_up_output(f"select {columns} from '{running.work}/output/*.jsonl'")


def answer_in_topic(topics: Topics, topic: str, rows: int) -> Answer:
    give_up = time.monotonic() + PATIENCE_SECONDS
    while (found := topics.add_up(topic)).rows < rows and time.monotonic() < give_up:
        time.sleep(0.5)
    return found


def answer_in_state(running: Running) -> Answer:
    """What `totals` must have emitted to leave this checkpoint."""
    file = running.work / "state.parquet"
    options = ["--operator", "op", "--variable", "total", "--format", "parquet"]
    run_process([TAILRACE, "state", running.work / "checkpoint", *options, "--output", file])
    query = f"""select sum(n), sum(n * (n + 1) // 2), sum((n + 1) * total // 2)
                from (select value.count as n, value.sum as total from '{file}')"""
    return Answer(*duckdb.execute(query).fetchall()[0])


def found_answers(running: Running, job: Job, topics: Topics | None, right: Answer) -> list[Answer]:
    if job.sink == "table":
        return answers_in_table(running)
    if job.sink == "folder":
        return [answer_in_folder(running, job)]
    if topics and job.sink != "discard":
        return [answer_in_topic(topics, job.sink, right.rows)]
    if not running.is_ours:
        return [running.emitted]
    # A discarded row is only counted, and these handlers keep no trace of it.
    if job.handler == "sessions" or job.is_ready_made:
        return [right._replace(rows=int(re.findall(r"emitted (\d+)", running.log())[0]))]
    if job.handler == "dedupe":
        return [right._replace(rows=running.emitted.rows)]
    running.process.terminate()
    running.wait()
    return [answer_in_state(running), right._replace(rows=running.emitted.rows)]


def check(running: Running, job: Job, topics: Topics | None, right: Answer) -> None:
    for found in found_answers(running, job, topics, right):
        if found != right:
            running.fail(f"computed {found}, and the right answer is {right}")
