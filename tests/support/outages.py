"""Makes a table's commits fail for a while."""

from contextlib import contextmanager

from deltalake import DeltaTable


@contextmanager
def blocked_delta(path):
    blocker = path / f"_delta_log/{DeltaTable(path).version() + 1:020}.json"
    blocker.mkdir()
    yield
    blocker.rmdir()


@contextmanager
def blocked_iceberg(path):
    metadata, aside = path / "metadata", path.with_name("metadata-aside")
    metadata.rename(aside)
    metadata.write_text("in the way")
    yield
    metadata.unlink()
    aside.rename(metadata)


def lengthen_back_off(daemon, failures, attempts=9):
    """Each commit on request brings an attempt. From the eighth on, the pause is 30 seconds."""

    def has_failed_enough():
        daemon.api("commit", method="POST")
        return daemon.metric(failures) >= attempts

    daemon.until(has_failed_enough, f"{attempts} failures")
    daemon.await_commit()
