"""Finds users' handlers in their files."""

import importlib.machinery
import importlib.util
import os
import re
import site
import sys
from pathlib import Path
from types import ModuleType

from tailrace import _native
from tailrace._aggregate import Aggregate
from tailrace._errors import summary_of, traceback_of
from tailrace._handler import Handler
from tailrace._native import HandlerError

VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
SITE_PACKAGES = f"lib/python{VERSION}/site-packages"
OWN_PYTHON = sys.executable
CALLBACKS = ("on_row", "on_rows", "on_block", "on_initial_state", "on_broadcast")


def add_packages_of(venv: Path) -> None:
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
    if str(venv / SITE_PACKAGES) not in sys.path:
        site.addsitedir(str(venv / SITE_PACKAGES))


def how_to_install() -> str:
    if sys.prefix != sys.base_prefix:
        return f"Install that package with {sys.prefix}/bin/pip"
    return (
        f"Run `{OWN_PYTHON} -m venv .venv` beside the pipeline file, and install that package with"
        " .venv/bin/pip"
    )


def file_of(module: object) -> Path | None:
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return Path(file) if isinstance(file, str) else None


def find_imported(file: Path) -> ModuleType | None:
    for module in list(sys.modules.values()):
        found = file_of(module)
        if found and found.name == file.name and found.resolve() == file.resolve():
            return module
    return None


def import_file(file: Path) -> ModuleType:
    if not file.is_file():
        raise HandlerError(f"there is no file {file}. Correct `handler.python`")
    if imported := find_imported(file):
        return imported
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
        del sys.modules[name]
        remedy = how_to_install() if isinstance(error, ModuleNotFoundError) else "Correct it"
        raise HandlerError(
            f"{file} does not load: {summary_of(error)}. {remedy}\n{traceback_of(error)}"
        ) from error
    return module


def load(file: bytes, name: bytes, venv: bytes) -> int:
    """Returns the address of the handler's description."""
    if venv:
        add_packages_of(Path(os.fsdecode(venv)))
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
    callbacks = {name for name in CALLBACKS if getattr(handler, name) is not getattr(Handler, name)}
    if not callbacks & {"on_row", "on_block"}:
        raise HandlerError(f"{class_name} has no method on_row(self, row, ctx). Add it")
    if "on_block" in callbacks:
        if callbacks & {"on_row", "on_rows"}:
            raise HandlerError(f"{class_name} has on_block, which gets all rows. Remove on_row")
        if importlib.util.find_spec("pyarrow") is None:
            raise HandlerError(f"{class_name}.on_block needs pyarrow. {how_to_install()}")
    return _native.handler_type(handler, class_name, callbacks)
