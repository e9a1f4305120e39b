"""The parts of a handler's life cycle that the extension module leaves to Python."""

import inspect
from collections.abc import Awaitable
from datetime import timedelta

from tailrace import _native
from tailrace._errors import summary_of, traceback_of
from tailrace._handler import Handler, Setup
from tailrace._native import HandlerError

# The product of two columns of 38 digits stays exact.
DECIMAL_DIGITS = 76


class Awaiter:
    """Runs the coroutines of one instance of an async operator's handler, all on one loop."""

    def __init__(self, timeout: timedelta) -> None:
        # It takes a while to import, and few pipelines need it.
        import asyncio

        self._timeout = timeout.total_seconds()
        self.runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def run(self, awaitable: Awaitable[object]) -> object:
        import asyncio

        return self.runner.run(asyncio.wait_for(awaitable, self._timeout))


def describe(error: BaseException) -> bytes:
    text = f"{summary_of(error)}\n{traceback_of(error)}"
    return text.replace("\0", "\\0").encode(errors="backslashreplace")


def create(handler: type[Handler], session: _native.Session) -> tuple[Handler, Awaiter | None]:
    setup = Setup(session)
    timeout = setup.async_timeout()
    if timeout is None and inspect.iscoroutinefunction(handler.on_row):
        raise HandlerError(
            "its on_row is `async def`. Give the operator `async: {concurrency: N}` and no `key`"
        )
    return handler(setup), Awaiter(timeout) if timeout else None


def settle(result: object, awaiter: Awaiter | None) -> None:
    """For what a callback has returned."""
    if awaiter and inspect.isawaitable(result):
        result = awaiter.run(result)
    if result is not None:
        raise HandlerError(
            "a callback returned, yielded or awaited something. Make it a plain method that returns"
            " None, and send rows with an output's emit() or emit_block()"
        )


def close(handler: Handler, awaiter: Awaiter | None) -> None:
    closing: object = handler.close()  # type: ignore[func-returns-value]
    if awaiter:
        try:
            settle(closing if inspect.isawaitable(closing) else None, awaiter)
        finally:
            awaiter.runner.close()
