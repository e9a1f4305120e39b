"""`tailrace rollback` and `tailrace erase` with the checkpoint and the tables on S3."""

from tests.support.byte_search import places_of
from tests.support.undo import (
    SECRET_KEY,
    SECRET_VALUE,
    Deployment,
    Secrets,
    kill_at,
    without_secret,
)


def test_rollback(project, broker, bucket):
    deployment = Deployment(project, broker, "iceberg", shards=2, routed=True)
    deployment.send()
    project.run()
    pinned = deployment.pin()
    deployment.deploy(is_bad=True)
    deployment.send()
    project.run()
    deployment.deploy(is_bad=False)
    for point in ("rollback-committed", "file-placed"):
        kill_at(project, point, "rollback", "--to", "good")
    deployment.roll_back()
    deployment.assert_has(pinned)
    project.run()
    deployment.assert_has(deployment.rows)
    assert bucket.keys("latest/_tailrace/savepoints/")


def test_erase_running_and_then_stopped(project, broker, bucket):
    secrets = Secrets(project, broker, shards=2)
    secrets.make_history()
    expected = without_secret(secrets.states())
    secrets.assert_found()
    daemon = project.start()
    daemon.until(lambda: daemon.metric("shards_running") == 2, "both shards")
    secrets.erase()
    secrets.assert_gone()
    assert secrets.states() == expected
    assert "taken it over" not in daemon.log

    secrets.send(f"put {SECRET_VALUE} 1", [SECRET_KEY])
    # A stop begins no snapshot.
    daemon.until(lambda: "snapshot-files" in places_of(SECRET_VALUE, project), "a snapshot")
    daemon.stop()
    secrets.assert_found()
    kill_at(project, "snapshot-rewritten", "erase", *secrets.FLAGS, "--take-over")
    secrets.erase()
    secrets.assert_gone()
    assert secrets.states() == expected
