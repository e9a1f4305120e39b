"""How much of the changelog a start needs after a kill."""

from tests.support.harness import scripts


def test_state_that_is_rewritten_often_is_not_replayed_from_the_start(project):
    project.with_scripts(params={"text": True})
    daemon = project.start().await_ready()
    keys = [f"k{number}" for number in range(30)]
    for size in range(100_000, 100_012):
        project.add_file([row for key in keys for row in scripts(f"long-value {size}", key=key)])
        daemon.await_metric("operator_rows_total", (size - 99_999) * len(keys))
        daemon.await_commit()
    daemon.kill()

    first = min(project.folder.glob("checkpoint/*/changelog/*"))
    saved = first.read_bytes()
    first.unlink()
    project.run()
    first.write_bytes(saved)
    rows = project.tool("state", "--operator", "op", "--variable", "text").rows
    assert [len(row["value"]) for row in rows] == [100_011] * len(keys)
