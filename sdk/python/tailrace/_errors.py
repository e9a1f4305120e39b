"""How an exception in a user's code is reported."""

import traceback
from pathlib import Path

from tailrace._native import HandlerError

PACKAGE = Path(__file__).parent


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
