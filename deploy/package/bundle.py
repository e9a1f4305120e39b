"""Makes an installation stand alone: bundle.py PREFIX STRIP.

Run by the Python of the conda environment that Tailrace was built with, it adds that Python, the
environment's libraries that are linked, and their licences.
"""

import compileall
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from py_compile import PycInvalidationMode

ENVIRONMENT = Path(sys.prefix)
PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
# Tests and what needs a screen. Readline is under the GPL.
UNUSED_PYTHON = (
    *("__pycache__", "site-packages", "config-*", "test", "lib2to3", "idlelib", "turtle*"),
    *("tkinter", "_tkinter.*", "curses", "_curses*", "readline.*", "nis.*", "_test*", "xx*"),
)
# Loaded by name, so no binary lists them.
PLUGINS = ("lib/sasl2/libgssapiv2.so",)
# No shared library shows these: they are compiled into our binaries, or copied as a folder.
OTHER_PACKAGES = ("cli11", "libboost-headers", "nanobind", "nlohmann_json", "python", "xxhash")
# Libraries name the environment for their settings and certificates. On another machine, anyone
# might be able to create that folder.
NEW_PLACES = {
    "/ssl/certs": "/etc/ssl/certs",
    "/ssl/cert.pem": "/etc/ssl/cert.pem",
    "/ssl/cacert.pem": "/etc/ssl/certs/ca-certificates.crt",
}
NEW_HOME = "/opt/tailrace"


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def copy_python(prefix: Path) -> None:
    library = Path("lib", PYTHON)
    ignore = shutil.ignore_patterns(*UNUSED_PYTHON)
    shutil.copytree(ENVIRONMENT / library, prefix / library, ignore=ignore, dirs_exist_ok=True)
    shutil.copy(ENVIRONMENT / "bin" / PYTHON, prefix / "bin")


def copy_libraries(prefix: Path) -> list[Path]:
    """Returns where they were."""
    found = {ENVIRONMENT / name for name in PLUGINS}
    binaries = [*filter(is_binary, files_in(prefix)), *found]
    search = os.environ | {"LD_LIBRARY_PATH": str(ENVIRONMENT / "lib")}
    listing = subprocess.run(
        ["ldd", *binaries], env=search, capture_output=True, text=True, check=True
    ).stdout
    for name in set(re.findall(r"^\s+(\S+) => ", listing, re.MULTILINE)):
        if (ENVIRONMENT / "lib" / name).exists():
            found.add(ENVIRONMENT / "lib" / name)
    for library in found:
        copy = prefix / library.relative_to(ENVIRONMENT)
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(library, copy)
    return sorted(found)


def copy_licences(prefix: Path, libraries: list[Path]) -> None:
    shipped = {str(library.resolve().relative_to(ENVIRONMENT.resolve())) for library in libraries}
    folder = prefix / "share/doc/tailrace/licenses"
    folder.mkdir(parents=True, exist_ok=True)
    lines = ["Tailrace ships these conda-forge packages. The folders have their licence files.", ""]
    for record in sorted((ENVIRONMENT / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text())
        if package["name"] not in OTHER_PACKAGES and shipped.isdisjoint(package["files"]):
            continue
        unpacked = Path(package["extracted_package_dir"])
        if not unpacked.exists():
            sys.exit(
                f"{unpacked} is gone, and its licence with it. Delete {ENVIRONMENT}, and build"
            )
        target = folder / package["name"]
        if (unpacked / "info/licenses").exists():
            shutil.copytree(unpacked / "info/licenses", target, dirs_exist_ok=True)
        for name in package["files"]:
            if name.startswith("share/licenses/"):
                target.mkdir(exist_ok=True)
                shutil.copy(ENVIRONMENT / name, target)
        lines.append(f"{package['name']} {package['version']}: {package['license']}")
    (folder / "README").write_text("\n".join(lines) + "\n")


def forget_environment(path: Path) -> None:
    old, content = os.fsencode(ENVIRONMENT), path.read_bytes()
    if old not in content:
        return

    def same_length(match: re.Match[bytes]) -> bytes:
        place = NEW_PLACES.get(os.fsdecode(match[0].removeprefix(old)))
        new = place.encode() if place else match[0].replace(old, NEW_HOME.encode())
        if len(new) > len(match[0]):
            sys.exit(
                f"{ENVIRONMENT} is too short a path to replace. Set a longer TAILRACE_DEV_HOME"
            )
        return new.ljust(len(match[0]), b"\0")

    if is_binary(path):
        path.write_bytes(re.sub(re.escape(old) + rb"[^\0]*", same_length, content))
    else:
        path.write_bytes(content.replace(old, NEW_HOME.encode()))


def bundle(prefix: Path, strip: str) -> None:
    copy_python(prefix)
    copy_licences(prefix, copy_libraries(prefix))
    for path in files_in(prefix):
        path.chmod(0o755 if os.access(path, os.X_OK) else 0o644)
        # Symbols stay, for profiles and backtraces.
        if is_binary(path):
            subprocess.run([strip, "--strip-debug", path], check=True)
        forget_environment(path)
    # An installation is read-only, and an archive does not keep the times that Python would check.
    compileall.compile_dir(
        prefix / "lib",
        force=True,
        quiet=1,
        stripdir=str(prefix),
        invalidation_mode=PycInvalidationMode.CHECKED_HASH,
    )


if __name__ == "__main__":
    if (ENVIRONMENT / "conda-meta").exists():
        bundle(Path(sys.argv[1]), sys.argv[2])
    else:
        print("-- Built without conda: the installation uses this system's libraries")
