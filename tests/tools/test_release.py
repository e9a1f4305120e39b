"""`./dev release`, in a checkout whose suites only note that they ran."""

import shutil
import subprocess
import sys

import pytest

from tests.support.paths import ROOT
from tools.release import SUITES

DEV = """#!/bin/sh
echo "$*" >> build/ran
echo figures >> docs/performance.md
[ ! -e "build/kill-at-$1" ] || kill -9 $PPID
[ ! -e "build/miss-$*" ] || exit 3
[ ! -e "build/fail-$1" ]
"""
EVERYTHING = [suite.arguments for suite in SUITES.values()]
READ_ALL_FILES = ["lint", "test", "operations"]


@pytest.fixture
def release(tmp_path):
    def run():
        (tmp_path / "build/ran").write_text("")
        command = [sys.executable, ROOT / "tools/release.py"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        return done, (tmp_path / "build/ran").read_text().splitlines()

    for folder in ("build", "docs", "tests/cdc", "tests/spark", "tests/support"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "tests/cdc/conftest.py").write_text("from tests.spark.conftest import spark\n")
    (tmp_path / ".gitignore").write_text("build/\n")
    (tmp_path / "dev").write_text(DEV)
    (tmp_path / "dev").chmod(0o755)
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    return run


def test_it_goes_on_where_it_stopped(tmp_path, release):
    soak = EVERYTHING.index("soak")
    (tmp_path / "build/fail-cdc").touch()
    (tmp_path / "build/kill-at-soak").touch()
    assert release()[1] == EVERYTHING[: soak + 1]
    (tmp_path / "build/kill-at-soak").unlink()
    done, ran = release()
    assert (done.returncode, ran) == (1, ["cdc", *EVERYTHING[soak:]])
    assert (done.stdout.count("FAILED"), done.stdout.count("passed")) == (1, len(SUITES) - 1)
    (tmp_path / "build/fail-cdc").unlink()
    done, ran = release()
    assert (done.returncode, ran) == (0, ["cdc"])


def test_another_checkout_goes_on_from_the_committed_results(tmp_path, release):
    (tmp_path / "build/fail-cdc").touch()
    release()
    shutil.rmtree(tmp_path / "build")
    (tmp_path / "build").mkdir()
    assert release()[1] == ["cdc"]


def test_a_missed_target_is_shown_and_not_measured_again(tmp_path, release):
    (tmp_path / "build/miss-bench timers").touch()
    (tmp_path / "build/miss-cdc").touch()
    done, _ = release()
    assert "| `./dev bench timers` | ran, and missed a target |" in done.stdout
    assert "| `./dev cdc` | FAILED |" in done.stdout
    (tmp_path / "build/miss-cdc").unlink()
    done, ran = release()
    assert (done.returncode, ran) == (0, ["cdc"])


@pytest.mark.parametrize(
    ("changed", "again"),
    [
        ("new.cc", EVERYTHING),
        ("tests/support/new.py", EVERYTHING),
        ("tests/cdc/new.py", ["cdc", *READ_ALL_FILES]),
        ("tests/spark/new.py", ["cdc", "spark", *READ_ALL_FILES]),
        ("tests/thread_suppressions.txt", ["sanitize thread", "sanitize address", *READ_ALL_FILES]),
        ("README.md", READ_ALL_FILES),
    ],
)
def test_a_change_undoes_the_results_that_depend_on_it(tmp_path, release, changed, again):
    assert release()[1] == EVERYTHING
    (tmp_path / changed).touch()
    assert release()[1] == again
