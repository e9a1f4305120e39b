import builtins
import itertools
from collections.abc import Callable
from datetime import timedelta
from typing import Any, overload

from tailrace import _native
from tailrace._native import (
    Clock,
    Codec,
    Context,
    HandlerError,
    Input,
    ListState,
    MapState,
    Output,
    Row,
    RowOutput,
    Timer,
    ValueState,
)
from tailrace._types import Declared, can_read, codec_of_column, struct_type

# In the order of the daemon's numbers for them.
PARAM_TYPES: dict[type, Callable[[Any], Any]] = {
    str: str,
    int: int,
    float: float,
    bool: bool,
    timedelta: lambda micros: timedelta(microseconds=micros),
}
REQUIRED = object()
STATE, OUTPUT = Declared(is_state=True), Declared(is_state=False)


def param_kind(kind: type) -> int:
    if kind not in PARAM_TYPES:
        raise HandlerError("a param is a str, an int, a float, a bool or a timedelta")
    return list(PARAM_TYPES).index(kind)


def micros(ttl: timedelta | None) -> int:
    if not isinstance(ttl, timedelta | None):
        raise HandlerError("a ttl is a timedelta, or None")
    return min((ttl or timedelta()) // timedelta(microseconds=1), 2**63 - 1)


class Setup:
    """What a handler's __init__ declares and looks up. It must do the same on every worker."""

    def __init__(self, session: _native.Session) -> None:
        self._session = session
        self._has_initial_state = session.has_initial_state()
        names = session.input_names() + ["initial_state"] * self._has_initial_state
        self._inputs = []
        for index, name in enumerate(names):
            columns = [codec_of_column(column, kind) for column, kind, _ in session.columns(index)]
            row = Codec(struct_type(columns), name, name, columns, None, None, False)
            self._inputs.append(session.add_input(name, row))
        key = sorted((index, name, kind) for name, kind, index in session.columns(0) if index >= 0)
        session.key = [codec_of_column(name, kind) for _, name, kind in key]

    @overload
    def param[T](self, name: str, type: type[T]) -> T: ...
    @overload
    def param[T, D](self, name: str, type: type[T], default: D) -> T | D: ...
    def param(self, name: str, type: type, default: object = REQUIRED) -> object:
        """A str, an int, a float, a bool or a timedelta. One that is never read is an error."""
        value = self._session.param(name, param_kind(type))
        if value is None and default is REQUIRED:
            raise HandlerError(f"the param '{name}' is missing. Add it under `params`")
        return default if value is None else PARAM_TYPES[type](value)

    def param_list[T](self, name: str, type: type[T]) -> builtins.list[T]:
        """Empty if it is absent. A single value counts as a list of one."""
        values = (self._session.param_at(name, i, param_kind(type)) for i in itertools.count())
        given = itertools.takewhile(lambda value: value is not None, values)
        return [PARAM_TYPES[type](value) for value in given]

    def async_timeout(self) -> timedelta | None:
        """How long a call may take. None unless the operator is `async`."""
        return timedelta(microseconds=self._session.async_timeout()) or None

    def input(self, name: str = "") -> Input:
        """By its name in the operator's `input`. Without a name, the only keyed one."""
        return self._inputs[self._session.input(name)]

    def input_names(self) -> builtins.list[str]:
        return self._session.input_names()

    def initial_state(self) -> Input | None:
        """The rows that on_initial_state gets, if the operator has `initial_state`."""
        return self._inputs[-1] if self._has_initial_state else None

    def column(self, name: str, type: type, input: Input | None = None) -> str:
        """Checks a column now, and not at the first row. Returns its name."""
        found = self._session.column_type((input or self.input())._index, name)
        if not can_read(type, found):
            raise HandlerError(
                f"the column '{name}' has the type {found}, but the handler reads it as"
                f" {type.__name__}. Change the column's type, or name another column"
            )
        return name

    def has_clock(self, clock: Clock) -> bool:
        """Whether the operator's `time` allows timers on the clock."""
        try:
            self.require_clock(clock)
        except HandlerError:
            return False
        return True

    def require_clock(self, clock: Clock) -> None:
        self._session.require_clock(clock)

    def value[T](self, name: str, type: type[T], ttl: timedelta | None = None) -> ValueState[T]:
        """`ttl` counts on the wall clock, from each write."""
        return self._session.value(name, STATE.codec(type, name), micros(ttl))

    def list[T](self, name: str, type: type[T], ttl: timedelta | None = None) -> ListState[T]:
        return self._session.list(name, STATE.codec(type, name), micros(ttl))

    def map[K, V](
        self, name: str, key: type[K], value: type[V], ttl: timedelta | None = None
    ) -> MapState[K, V]:
        """The key is a simple type, or a dataclass of simple types."""
        key_codec = STATE.codec(key, f"the key of {name}")
        return self._session.map(name, key_codec, STATE.codec(value, name), micros(ttl), False)

    def broadcast_map[K, V](self, name: str, key: type[K], value: type[V]) -> MapState[K, V]:
        """One map that the calls for all keys read. Only on_broadcast may write it."""
        key_codec = STATE.codec(key, f"the key of {name}")
        return self._session.map(name, key_codec, STATE.codec(value, name), 0, True)

    def output[T](self, type: type[T], name: str = "") -> Output[T]:
        """A pipeline reads the one without a name as `OPERATOR`, and others as `OPERATOR.NAME`."""
        return self._session.output(name, OUTPUT.codec(type, name or "output"))

    def output_like(self, input: Input, name: str = "") -> RowOutput:
        """Passes the rows of an input on whole."""
        return self._session.output_like(name, input._index)


class Handler:
    """Each worker has its own instance. Attributes are not checkpointed: use state variables.

    A callback that raises leaves no trace: its state changes, timers and output are undone.
    """

    def __init__(self, setup: Setup) -> None:
        pass

    def on_row(self, row: Row, ctx: Context) -> None:
        raise NotImplementedError

    def on_rows(self, rows: list[Row], ctx: Context) -> None:
        """In micro-batch mode, all of a key's rows of the batch."""
        for row in rows:
            self.on_row(row, ctx)

    def on_block(self, block: Any, ctx: Context) -> None:
        """In place of on_row, without a key: the rows that wait, as a pyarrow.RecordBatch."""

    def on_timer(self, timer: Timer, ctx: Context) -> None:
        pass

    def on_initial_state(self, row: Row, ctx: Context) -> None:
        """Each row of the operator's `initial_state`, before any input. It may not emit."""

    def on_broadcast(self, row: Row, ctx: Context) -> None:
        """Each row of a broadcast input, on one worker. It may use only broadcast maps."""

    def close(self) -> None:
        """At the end of a run. There is no current key."""
