"""What the daemon calls in its own interpreter. Nothing else imports this."""

import decimal
import os
import sys
from pathlib import Path

from tailrace import _loading
from tailrace._errors import PACKAGE
from tailrace._host import DECIMAL_DIGITS
from tailrace._loading import OWN_PYTHON, SITE_PACKAGES
from tailrace._native import HandlerError

# Standard output carries rows.
sys.stdout = sys.stderr
decimal.DefaultContext.prec = DECIMAL_DIGITS


def load(file: bytes, name: bytes, venv: bytes) -> int:
    if venv:
        sys.prefix = sys.exec_prefix = os.fsdecode(venv)
        sys.executable = f"{sys.prefix}/bin/python"
    return _loading.load(file, name, venv)


def create_venv(folder: bytes) -> bool:
    import subprocess

    venv = Path(os.fsdecode(folder))
    command = [OWN_PYTHON, "-I", "-m", "venv", str(venv)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise HandlerError(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
    # So that editors, type checkers and pytest find this package.
    (venv / SITE_PACKAGES / "tailrace.pth").write_text(f"{PACKAGE.parent}\n")
    return True
