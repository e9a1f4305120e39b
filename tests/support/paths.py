"""Where the source, the build under test and the public data are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("TAILRACE_BUILD", "build")
TAILRACE = BUILD / "bin/tailrace"
PUBLIC_DATA = Path(named) if (named := os.environ.get("TAILRACE_TEST_DATA")) else None
# A sanitized build gets this much less load, and this much more time.
SLOWDOWN = 3 if BUILD.name in ("address", "thread") else 1
