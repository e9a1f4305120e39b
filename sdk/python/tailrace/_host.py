"""The parts of a handler's life cycle that the extension module leaves to Python."""

import inspect
from collections.abc import Awaitable, Callable
from contextvars import ContextVar, copy_context
from datetime import timedelta

from tailrace import _native
from tailrace._errors import summary_of, traceback_of
from tailrace._handler import Handler, Setup
from tailrace._native import HandlerError

# The product of two columns of 38 digits stays exact.
DECIMAL_DIGITS = 76


# The call that a task was started in, which the tasks that it starts inherit.
CALL: ContextVar[object] = ContextVar("call", default=None)
# Told of each exception that a callback raises.
FAILURE_LISTENER: ContextVar[Callable[[BaseException], None]] = ContextVar(
    "failure_listener", default=lambda _: None
)


class Awaiter:
    """Runs the coroutines of one instance of an async operator's handler, all on one loop."""

    def __init__(self, timeout: timedelta) -> None:
        # It takes a while to import, and few pipelines need it.
        import asyncio

        self.timeout = timeout.total_seconds()
        self.runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._call: object = None

    def run[T](self, awaitable: Awaitable[T], timeout: float | None) -> T:
        import asyncio

        self._call, context = object(), copy_context()
        context.run(CALL.set, self._call)
        try:
            return self.runner.run(asyncio.wait_for(awaitable, timeout), context=context)
        finally:
            self._call = None

    def check_task(self) -> None:
        """A task cannot just be cancelled with its call, since it may be a client's own."""
        if CALL.get() is not self._call:
            raise HandlerError("this task has outlived its call. Await it before on_row returns")


def describe(error: BaseException) -> bytes:
    FAILURE_LISTENER.get()(error)
    text = f"{summary_of(error)}\n{traceback_of(error)}"
    return text.replace("\0", "\\0").encode(errors="backslashreplace")


def create(handler: type[Handler], session: _native.Session) -> tuple[Handler, Awaiter | None]:
    setup = Setup(session)
    timeout, awaits = setup.async_timeout(), inspect.iscoroutinefunction(handler.on_row)
    if timeout is None:
        if awaits:
            raise HandlerError("its on_row is `async def`. Give the operator `async` and no `key`")
        return handler(setup), None

    # Clients for asyncio want a running loop when they are made.
    async def construct() -> Handler:
        return handler(setup)

    awaiter = Awaiter(timeout)
    if not awaits:
        return handler(setup), awaiter
    session.check_tasks_with(awaiter.check_task)
    return awaiter.run(construct(), None), awaiter


def settle(result: object, awaiter: Awaiter | None) -> None:
    """For what a callback has returned."""
    if awaiter and inspect.isawaitable(result):
        result = awaiter.run(result, awaiter.timeout)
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
