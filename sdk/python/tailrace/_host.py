"""Loads users' handlers. Only the daemon's own interpreter imports this."""

import decimal
import functools
import importlib.machinery
import importlib.util
import os
import re
import site
import sys
import traceback
from pathlib import Path
from types import ModuleType

from tailrace import _native
from tailrace._aggregate import Aggregate
from tailrace._handler import Handler, Setup
from tailrace._native import HandlerError

PACKAGE = Path(__file__).parent
VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
SITE_PACKAGES = f"lib/python{VERSION}/site-packages"
OWN_PYTHON = sys.executable

# Standard output carries rows.
sys.stdout = sys.stderr
# The product of two columns of 38 digits stays exact.
decimal.DefaultContext.prec = 76


def summary_of(error: BaseException) -> str:
    text = str(error).partition("\n")[0].rstrip(".")
    if isinstance(error, HandlerError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def traceback_of(error: BaseException) -> str:
    """With the user's frames alone."""
    shown = traceback.TracebackException.from_exception(error)
    ours = (f"{PACKAGE}/", "<frozen importlib")
    shown.stack[:] = (frame for frame in shown.stack if not frame.filename.startswith(ours))
    return "".join(shown.format()).rstrip()


def describe(error: BaseException) -> bytes:
    text = f"{summary_of(error)}\n{traceback_of(error)}"
    return text.replace("\0", "\\0").encode(errors="backslashreplace")


@functools.cache
def use_venv(venv: Path) -> None:
    remedy = f"`{OWN_PYTHON} -m venv --clear {venv}`, and install your packages there"
    try:
        settings = (venv / "pyvenv.cfg").read_text(errors="replace")
    except OSError as error:
        raise HandlerError(
            f"{venv} is no virtual environment: its pyvenv.cfg does not open ({error.strerror})."
            f" Correct `venv`, or make one with {remedy}"
        ) from error
    found = re.search(r"^version(?:_info)? *= *(\d+\.\d+)", settings, re.M)
    if (found and found[1] != VERSION) or not (venv / SITE_PACKAGES).is_dir():
        raise HandlerError(
            f"the virtual environment {venv} is for {f'Python {found[1]}' if found else 'another'},"
            f" and Tailrace's Python is {VERSION}. Make it again with {remedy}"
        )
    sys.prefix = sys.exec_prefix = str(venv)
    sys.executable = str(venv / "bin/python")
    site.addsitedir(str(venv / SITE_PACKAGES))


@functools.cache
def import_file(file: Path) -> ModuleType:
    if not file.is_file():
        raise HandlerError(f"there is no file {file}. Correct `handler.python`")
    is_taken = file.stem in sys.modules or file.stem in sys.stdlib_module_names
    name = f"{file.stem}_{len(sys.modules)}" if is_taken else file.stem
    loader = importlib.machinery.SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Last, so that a file named like a module of the standard library does not hide it.
    sys.path.append(str(file.parent))
    try:
        loader.exec_module(module)
    except BaseException as error:
        remedy = "Correct it"
        if isinstance(error, ModuleNotFoundError):
            remedy = f"Install that package with {sys.prefix}/bin/pip"
            if sys.prefix == sys.base_prefix:
                remedy = (
                    f"Run `{OWN_PYTHON} -m venv .venv` beside the pipeline file, and install that"
                    " package with .venv/bin/pip"
                )
        raise HandlerError(
            f"{file} does not load: {summary_of(error)}. {remedy}\n{traceback_of(error)}"
        ) from error
    return module


def load(file: bytes, name: bytes, venv: bytes) -> int:
    """Returns the address of the handler's description."""
    if venv:
        use_venv(Path(os.fsdecode(venv)))
    path, class_name = Path(os.fsdecode(file)), name.decode()
    handlers = {
        name: value
        for name, value in vars(import_file(path)).items()
        if isinstance(value, type)
        and issubclass(value, Handler | Aggregate)
        and value not in (Handler, Aggregate)
    }
    if class_name not in handlers:
        known = f"Choose from: {', '.join(handlers)}" if handlers else "Write one"
        raise HandlerError(f"{path} has no tailrace.Handler named '{class_name}'. {known}")
    handler = handlers[class_name]
    if issubclass(handler, Aggregate):
        return _native.aggregate_type(handler, class_name)
    optional = ("on_row", "on_rows", "on_initial_state", "on_broadcast")
    callbacks = {name for name in optional if getattr(handler, name) is not getattr(Handler, name)}
    if "on_row" not in callbacks:
        raise HandlerError(f"{class_name} has no method on_row(self, row, ctx). Add it")
    return _native.handler_type(handler, class_name, callbacks)


def create(handler: type[Handler], session: _native.Session) -> Handler:
    return handler(Setup(session))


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
