"""Copies of today's build with a promise broken on purpose, to show that the checks can fail."""

import shutil

from tests.support.paths import BUILD

DAEMON = "lib/libtailrace_daemon.so"
# All else is the same as in the build, and only linked to.
COPIED = ("bin/tailrace", "lib/libtailrace_python.so", "lib/python", "include")


def stand_in(folder, changes):
    """`changes` maps a file of the build to its {old text: new text}."""
    for part in ("bin", "lib"):
        (folder / part).mkdir(parents=True)
    for name in {*COPIED, *(name for name in changes if not name.startswith(COPIED))}:
        (shutil.copytree if (BUILD / name).is_dir() else shutil.copy)(BUILD / name, folder / name)
    for path in [BUILD / "share", *(BUILD / "lib").iterdir()]:
        if not (link := folder / path.relative_to(BUILD)).exists():
            link.symlink_to(path)
    for name, replacements in changes.items():
        content = (folder / name).read_bytes()
        for old, new in replacements.items():
            # Not an assertion, which a test would take for the failure that it expects.
            if old.encode() not in content:
                raise LookupError(f"{name} no longer has {old!r}. Choose another text to break")
            content = content.replace(old.encode(), new.encode())
        (folder / name).write_bytes(content)
    return folder


def misspelling(folder, *texts, file=DAEMON):
    """A build in which each text has another last letter.

    Choose long ones: a compiler spreads a short text over the instructions that copy it.
    """
    return stand_in(folder, {file: {text: text[:-1] + "Q" for text in texts}})
