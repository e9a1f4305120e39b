"""`./dev release`, in a checkout whose suites only note that they ran."""

import subprocess
import sys

from tests.support.paths import ROOT
from tools.release import SUITES

DEV = """#!/bin/sh
echo "$*" >> build/ran
echo figures >> docs/performance.md
[ ! -e "build/kill-at-$1" ] || kill -9 $PPID
[ ! -e "build/fail-$1" ]
"""


def test_it_goes_on_where_it_stopped_until_the_code_changes(tmp_path):
    def release():
        (tmp_path / "build/ran").write_text("")
        command = [sys.executable, ROOT / "tools/release.py"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        return done, (tmp_path / "build/ran").read_text().splitlines()

    for folder in ("build", "docs"):
        (tmp_path / folder).mkdir()
    (tmp_path / ".gitignore").write_text("build/\n")
    (tmp_path / "dev").write_text(DEV)
    (tmp_path / "dev").chmod(0o755)
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    everything = list(SUITES.values())
    soak = everything.index("soak")

    (tmp_path / "build/fail-cdc").touch()
    (tmp_path / "build/kill-at-soak").touch()
    assert release()[1] == everything[: soak + 1]
    (tmp_path / "build/kill-at-soak").unlink()
    done, ran = release()
    assert (done.returncode, ran) == (1, ["cdc", *everything[soak:]])
    assert (done.stdout.count("FAILED"), done.stdout.count("passed")) == (1, len(SUITES) - 1)
    (tmp_path / "build/fail-cdc").unlink()
    done, ran = release()
    assert (done.returncode, ran) == (0, ["cdc"])
    (tmp_path / "new.cc").touch()
    assert release()[1] == everything
